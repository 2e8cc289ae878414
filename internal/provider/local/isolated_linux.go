package local

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"slipway/internal/provider"
	"slipway/internal/spec"
)

// maxIsolated is what one hex digit in a link's name can count.
const maxIsolated = 15

// An isolated network is a bridge of its own.
type isolated struct {
	Name string       `json:"name"`
	CIDR netip.Prefix `json:"cidr"`
	// Reached gives the machine the first address. Without it the range means nothing to the machine, and so may overlap anything.
	Reached bool `json:"reached,omitempty"`
}

func (c *cluster) isolatedBridge(i int) string { return fmt.Sprintf("%s-%x", c.bridge(), i+1) }

func (n isolated) machineAddress() netip.Prefix {
	return netip.PrefixFrom(n.CIDR.Addr().Next(), n.CIDR.Bits())
}

// join adds the spec's networks, and gives each machine an address on those of its pool. It takes none away.
func (c *cluster) join(cfg *spec.Cluster) (changed bool, err error) {
	for _, name := range cfg.Isolated() {
		want := isolated{name, cfg.Networks[name].CIDR, name == cfg.ServiceNetworks.SSH || name == cfg.ServiceNetworks.Ingress}
		switch i := slices.IndexFunc(c.Networks, func(n isolated) bool { return n.Name == name }); {
		case want.CIDR.Overlaps(c.Subnet):
			return false, fmt.Errorf("network %s, %s, overlaps the cluster's own subnet %s: choose another range", name, want.CIDR, c.Subnet)
		case i < 0 && len(c.Networks) == maxIsolated:
			return false, fmt.Errorf("this cluster has had %d isolated networks, which is the limit: make a new one", maxIsolated)
		case i < 0:
			c.Networks, changed = append(c.Networks, want), true
		case c.Networks[i].CIDR != want.CIDR:
			return false, fmt.Errorf("network %s is %s and cannot become %s: change it back, and add the new range under another name", name, c.Networks[i].CIDR, want.CIDR)
		case want.Reached && !c.Networks[i].Reached:
			c.Networks[i], changed = want, true
		}
	}
	for i := range c.Machines {
		m := &c.Machines[i]
		for _, name := range cfg.Joined(m.Pool) {
			if m.Addresses[name].IsValid() {
				continue
			}
			address, ok := provider.FreeAddress(cfg.Networks[name].CIDR, func(a netip.Addr) bool {
				return slices.ContainsFunc(c.Machines, func(other machine) bool { return other.Addresses[name] == a })
			})
			if !ok {
				return false, fmt.Errorf("network %s has no address left for %s: ask for fewer hosts, or use a wider network", name, m.Name)
			}
			if m.Addresses == nil {
				m.Addresses = map[string]netip.Addr{}
			}
			m.Addresses[name], changed = address, true
		}
	}
	return changed, nil
}

func (n isolated) works(name string) bool {
	bridge, _ := findLink(name) // On failure, mending does no harm.
	if !isUp(bridge) || !n.Reached {
		return isUp(bridge)
	}
	addresses, _ := netlink.AddrList(bridge, netlink.FAMILY_ALL)
	return slices.ContainsFunc(addresses, func(a netlink.Addr) bool { return toPrefix(a.IPNet) == n.machineAddress() })
}

func (c *cluster) makeIsolated(i int) error {
	n, name := c.Networks[i], c.isolatedBridge(i)
	bridge, err := findLink(name)
	if err != nil {
		return err
	}
	if bridge == nil {
		bridge = &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
		bridge.Attrs().Name, bridge.Attrs().HardwareAddr = name, hardwareAddress(n.machineAddress().Addr())
		if err := netlink.LinkAdd(bridge); err != nil {
			return err
		}
	}
	ipv6, off := "net/ipv6/conf/"+name, "1"
	if n.Reached && n.CIDR.Addr().Is6() {
		off = "0"
	}
	// A host must not be able to advertise routes to the machine.
	err = errors.Join(forwarding(name).set("0"), ignoreAbsent(sysctl(ipv6+"/accept_ra").set("0")), ignoreAbsent(sysctl(ipv6+"/disable_ipv6").set(off)))
	if err == nil && n.Reached {
		err = n.giveMachineAddress(bridge)
	}
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(bridge)
}

func (n isolated) giveMachineAddress(bridge netlink.Link) error {
	family := netlink.FAMILY_V4
	if n.CIDR.Addr().Is6() {
		family = netlink.FAMILY_V6
	}
	uses, err := machineUses(family, bridge.Attrs().Index)
	if err != nil {
		return err
	}
	if u, ok := overlap(n.CIDR, uses); ok {
		return fmt.Errorf("this machine must reach network %s for SSH or ingress, but %s overlaps %s (%s): take the cluster down, and choose another range", n.Name, n.CIDR, u.prefix, u.by)
	}
	return netlink.AddrReplace(bridge, linkAddress(n.machineAddress()))
}
