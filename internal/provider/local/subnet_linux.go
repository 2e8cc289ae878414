package local

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/vishvananda/netlink"
)

// A use is a range of addresses and what has it.
type use struct {
	prefix netip.Prefix
	by     string
}

func checkSubnet(subnet netip.Prefix) error {
	switch {
	case !subnet.IsValid():
		return nil
	case !subnet.Addr().Is4() || !subnet.Addr().IsGlobalUnicast() || subnet.Bits() < 16 || subnet.Bits() > 29:
		return fmt.Errorf("provider.local.subnet is %s: give an IPv4 unicast subnet from /16 to /29", subnet)
	case subnet != subnet.Masked():
		return fmt.Errorf("provider.local.subnet is %s, an address inside a subnet: write %s", subnet, subnet.Masked())
	}
	return nil
}

func overlap(subnet netip.Prefix, uses []use) (use, bool) {
	i := slices.IndexFunc(uses, func(u use) bool { return u.prefix.Overlaps(subnet) })
	if i < 0 {
		return use{}, false
	}
	return uses[i], true
}

// pickSubnet checks the subnet asked for or, with none, takes the lowest free /24 of 198.18.0.0/15.
func pickSubnet(asked netip.Prefix, uses []use) (netip.Prefix, error) {
	if asked.IsValid() {
		if u, ok := overlap(asked, uses); ok {
			return netip.Prefix{}, fmt.Errorf("provider.local.subnet %s overlaps %s (%s): choose another, or leave it unset", asked, u.prefix, u.by)
		}
		return asked, nil
	}
	for n := range 512 {
		subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18 + byte(n>>8), byte(n), 0}), 24)
		if _, ok := overlap(subnet, uses); !ok {
			return subnet, nil
		}
	}
	return netip.Prefix{}, errors.New("this machine's routes leave no /24 of 198.18.0.0/15 free: set provider.local.subnet")
}

func (l *local) freeSubnet() (netip.Prefix, error) {
	uses, err := machineUses(netlink.FAMILY_V4, 0)
	if err != nil {
		return netip.Prefix{}, err
	}
	names, err := Clusters(l.opts.Dir)
	if err != nil {
		return netip.Prefix{}, err
	}
	for _, name := range names {
		other, err := loadCluster(filepath.Join(l.opts.Dir, name))
		if err != nil {
			return netip.Prefix{}, err
		}
		if other != nil {
			uses = slices.Insert(uses, 0, use{other.Subnet, "local cluster " + name})
		}
	}
	return pickSubnet(l.subnet, uses)
}

// machineUses lists the machine's addresses and its routes in every table, but for one link's.
func machineUses(family, exceptLink int) ([]use, error) {
	routes, err := allRoutes(family)
	if err != nil {
		return nil, err
	}
	addresses, err := whole(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, family) })
	if err != nil {
		return nil, fmt.Errorf("read this machine's addresses: %w", err)
	}
	var uses []use
	for _, r := range routes {
		if !isDefault(r) && (exceptLink == 0 || r.LinkIndex != exceptLink) {
			uses = append(uses, use{toPrefix(r.Dst), "a route of this machine"})
		}
	}
	for _, a := range addresses {
		if a.LinkIndex != exceptLink {
			uses = append(uses, use{toPrefix(a.IPNet), "an address of this machine"})
		}
	}
	return uses, nil
}

func allRoutes(family int) ([]netlink.Route, error) {
	routes, err := whole(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(family, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	})
	if err != nil {
		return nil, fmt.Errorf("read this machine's routes: %w", err)
	}
	return routes, nil
}

// isDefault also covers the two halves that VPNs put in front of the default route.
func isDefault(r netlink.Route) bool { return r.Dst == nil || toPrefix(r.Dst).Bits() <= 1 }

func toPrefix(n *net.IPNet) netip.Prefix {
	address, _ := netip.AddrFromSlice(n.IP)
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(address.Unmap(), bits)
}
