package topology

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"slipway/internal/record"
)

// assignPodRanges gives each new node the lowest range that the record does not hold.
// A leaving host's range stays there until its Node is deleted.
func (c *Cluster) assignPodRanges(recorded map[string]record.Host) error {
	k := c.Spec.Kubernetes
	taken := map[netip.Prefix]bool{}
	for _, h := range recorded {
		taken[h.PodCIDR] = true
	}
	total, next := 1<<(k.NodePrefix-k.PodCIDR.Bits()), 0
	nodes := c.Nodes()
	for _, h := range nodes {
		for ; !h.PodCIDR.IsValid(); next++ {
			if next == total {
				return fmt.Errorf("kubernetes.podCIDR %s has room for %d nodes of /%d, too few for %d and any that are leaving: a new cluster can take a wider podCIDR or a longer nodePrefix",
					k.PodCIDR, total, k.NodePrefix, len(nodes))
			}
			if r := netip.PrefixFrom(offset(k.PodCIDR.Addr(), next<<(32-k.NodePrefix)), k.NodePrefix); !taken[r] {
				h.PodCIDR = r
			}
		}
	}
	return nil
}

func offset(addr netip.Addr, n int) netip.Addr {
	b := addr.As4()
	binary.BigEndian.PutUint32(b[:], binary.BigEndian.Uint32(b[:])+uint32(n))
	return netip.AddrFrom4(b)
}

// PodRanges returns a node's ranges. In a dual-stack cluster, the nth IPv4 range goes with the nth /64.
func (c *Cluster) PodRanges(h *Host) []netip.Prefix {
	k := c.Spec.Kubernetes
	if !k.DualStack() {
		return []netip.Prefix{h.PodCIDR}
	}
	n := binary.BigEndian.Uint32(h.PodCIDR.Addr().AsSlice()) - binary.BigEndian.Uint32(k.PodCIDR.Addr().AsSlice())
	b := k.PodIPv6CIDR.Addr().As16()
	binary.BigEndian.PutUint64(b[:], binary.BigEndian.Uint64(b[:])+uint64(n>>(32-k.NodePrefix)))
	return []netip.Prefix{h.PodCIDR, netip.PrefixFrom(netip.AddrFrom16(b), 64)}
}
