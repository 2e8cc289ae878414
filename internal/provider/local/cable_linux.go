package local

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// A cable joins a container to a bridge.
type cable struct {
	// link is the machine's end, and inside the container's.
	bridge, link, inside string
	address              netip.Prefix
	// gateway is set on the one that has the default route.
	gateway netip.Addr
}

func (ct container) cables() []cable {
	c, a := ct.cluster, ct.address.As4()
	cables := []cable{{c.bridge(), fmt.Sprintf("sl%s-%x", c.ID, a[2:]), "eth0", netip.PrefixFrom(ct.address, c.Subnet.Bits()), c.gateway()}}
	for i, n := range c.Networks {
		if address, ok := ct.addresses[n.Name]; ok {
			cables = append(cables, cable{bridge: c.isolatedBridge(i), link: fmt.Sprintf("s%x%s-%x", i+1, c.ID, a[2:]),
				inside: fmt.Sprintf("eth%d", i+1), address: netip.PrefixFrom(address, n.CIDR.Bits())})
		}
	}
	return cables
}

// plugged takes a link that cannot be looked up for missing, since plugging again does no harm.
func (c cable) plugged() bool {
	bridge, _ := findLink(c.bridge)
	link, _ := findLink(c.link)
	return bridge != nil && isUp(link) && link.Attrs().MasterIndex == bridge.Attrs().Index
}

// plug joins the container whose first process is pid.
func (c cable) plug(pid int) error {
	bridge, err := netlink.LinkByName(c.bridge)
	if err != nil {
		return err
	}
	link, err := findLink(c.link)
	if err != nil {
		return err
	}
	if link == nil {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.MTU = c.link, bridge.Attrs().MTU
		veth := netlink.NewVeth(attrs)
		veth.PeerName, veth.PeerNamespace, veth.PeerHardwareAddr = c.inside, netlink.NsPid(pid), hardwareAddress(c.address.Addr())
		if err := netlink.LinkAdd(veth); err != nil {
			return fmt.Errorf("add link %s: %w", c.link, err)
		}
		link = veth
	}
	if err := c.configureInside(pid); err != nil {
		return fmt.Errorf("configure %s: %w", c.inside, err)
	}
	return errors.Join(netlink.LinkSetMaster(link, bridge), netlink.LinkSetUp(link))
}

func (c cable) configureInside(pid int) error {
	ns, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer func() { _ = ns.Close() }()
	inside, err := netlink.NewHandleAt(ns, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer inside.Close()
	eth, err := inside.LinkByName(c.inside)
	if err != nil {
		return err
	}
	if err := errors.Join(inside.AddrReplace(eth, linkAddress(c.address)), inside.LinkSetUp(eth)); err != nil || !c.gateway.IsValid() {
		return err
	}
	return inside.RouteReplace(&netlink.Route{LinkIndex: eth.Attrs().Index, Gw: c.gateway.AsSlice()})
}
