package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

var bridgeName = regexp.MustCompile(`^slip[0-9a-f]{8}$`)

func (c *cluster) bridge() string { return "slip" + c.ID }

// A repair is something missing around the machines, and the way to mend it.
type repair struct {
	name string
	mend func() error
}

// lockNetwork keeps out every other run in this network namespace, whatever its Dir.
func lockNetwork(ctx context.Context) (func(), error) { return lock(ctx, "/proc/thread-self/ns/net") }

// networkRepairs is the one comparison behind both List and Apply.
func (c *cluster) networkRepairs(ctx context.Context) ([]repair, error) {
	ups, err := uplinks()
	if err != nil {
		return nil, err
	}
	repairs, err := c.firewallRepairs(ctx, ups)
	if err != nil {
		return nil, err
	}
	bridge, err := findLink(c.bridge())
	if err != nil {
		return nil, err
	}
	if !c.bridgeWorks(bridge) {
		repairs = append(repairs, repair{"bridge " + c.bridge(), func() error { return c.makeBridge(ctx, ups) }})
	}
	for i, n := range c.Networks {
		if !n.works(c.isolatedBridge(i)) {
			repairs = append(repairs, repair{"bridge of network " + n.Name, func() error { return c.makeIsolated(i) }})
		}
	}
	for _, ct := range c.containers() {
		pid := ct.pid()
		for _, cable := range ct.cables() {
			if pid != 0 && !cable.plugged() {
				repairs = append(repairs, repair{"link of " + ct.name, func() error { return cable.plug(pid) }})
			}
		}
	}
	return repairs, nil
}

func (c *cluster) mendNetwork(ctx context.Context) error {
	repairs, err := c.networkRepairs(ctx)
	if err != nil {
		return err
	}
	for _, r := range repairs {
		if err := r.mend(); err != nil {
			return fmt.Errorf("make the %s: %w", r.name, err)
		}
	}
	return nil
}

func (c *cluster) removeNetwork(ctx context.Context) error {
	unlock, err := lockNetwork(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for i := range c.Networks {
		if err := removeLink(c.isolatedBridge(i)); err != nil {
			return err
		}
	}
	if err := removeLink(c.bridge()); err != nil {
		return err
	}
	return c.removeFirewall(ctx)
}

func (c *cluster) bridgeWorks(bridge netlink.Link) bool {
	if !isUp(bridge) || !forwarding(c.bridge()).on() {
		return false
	}
	addresses, _ := netlink.AddrList(bridge, netlink.FAMILY_V4) // On failure, mending does no harm.
	return slices.ContainsFunc(addresses, func(a netlink.Addr) bool { return toPrefix(a.IPNet).Addr() == c.gateway() })
}

func (c *cluster) makeBridge(ctx context.Context, ups []netlink.Link) error {
	bridge, err := findLink(c.bridge())
	if err != nil {
		return err
	}
	own := 0
	if bridge != nil {
		own = bridge.Attrs().Index
	}
	// The machine may have joined another network since the subnet was chosen.
	uses, err := machineUses(netlink.FAMILY_V4, own)
	if err != nil {
		return err
	}
	if u, ok := overlap(c.Subnet, uses); ok {
		return fmt.Errorf("the cluster's subnet %s now overlaps %s (%s): remove that, or take the cluster down and make it again", c.Subnet, u.prefix, u.by)
	}
	if bridge == nil {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.HardwareAddr, attrs.MTU = c.bridge(), hardwareAddress(c.gateway()), 1500
		for _, up := range ups {
			attrs.MTU = min(attrs.MTU, up.Attrs().MTU)
		}
		bridge = &netlink.Bridge{LinkAttrs: attrs}
		if err := netlink.LinkAdd(bridge); err != nil {
			return err
		}
	}
	return errors.Join(
		loadBridgeFilter(ctx),
		// A host must not be able to advertise routes to the machine.
		ignoreAbsent(sysctl("net/ipv6/conf/"+c.bridge()+"/disable_ipv6").set("1")),
		forwarding(c.bridge()).set("1"),
		netlink.AddrReplace(bridge, linkAddress(netip.PrefixFrom(c.gateway(), c.Subnet.Bits()))),
		netlink.LinkSetUp(bridge),
	)
}

func linkAddress(prefix netip.Prefix) *netlink.Addr {
	a := &netlink.Addr{IPNet: &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}}
	if prefix.Addr().Is6() {
		a.Flags = unix.IFA_F_NODAD // nothing could listen on it meanwhile
	}
	return a
}

// hardwareAddress follows the IP address, so that neighbours' ARP caches stay true when a host restarts.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	bytes := address.AsSlice()
	return append(net.HardwareAddr{0x02, 0x53}, bytes[len(bytes)-4:]...)
}

// uplinks returns the links that carry a default route.
func uplinks() ([]netlink.Link, error) {
	routes, err := allRoutes(netlink.FAMILY_V4)
	if err != nil {
		return nil, err
	}
	var indexes []int
	for _, r := range routes {
		if isDefault(r) && r.Type == unix.RTN_UNICAST {
			indexes = append(indexes, r.LinkIndex)
			for _, hop := range r.MultiPath {
				indexes = append(indexes, hop.LinkIndex)
			}
		}
	}
	slices.Sort(indexes)
	var links []netlink.Link
	// A route with several hops has no link of its own.
	for _, index := range slices.DeleteFunc(slices.Compact(indexes), func(i int) bool { return i == 0 }) {
		link, err := netlink.LinkByIndex(index)
		if err != nil {
			return nil, fmt.Errorf("read the link of this machine's default route: %w", err)
		}
		links = append(links, link)
	}
	return links, nil
}

// whole repeats a listing that the kernel cut short because links came or went meanwhile, as they do while hosts start.
func whole[T any](list func() ([]T, error)) (items []T, err error) {
	for range 100 {
		if items, err = list(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return items, err
}

// findLink returns nil if there is no such link.
func findLink(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		return nil, nil
	}
	return link, err
}

func isUp(link netlink.Link) bool { return link != nil && link.Attrs().Flags&net.FlagUp != 0 }

func removeLink(name string) error {
	link, err := findLink(name)
	if link == nil {
		return err
	}
	// A veth goes by itself with its peer's namespace.
	if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("remove link %s: %w", name, err)
	}
	return nil
}
