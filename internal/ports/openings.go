package ports

import (
	"cmp"
	"net/netip"
	"slices"

	"slipway/internal/spec"
)

// ICMP has no ports.
const ICMP Protocol = "icmp"

// The groups that are no role: every machine, and those that run a kubelet.
const (
	Common = "common"
	Nodes  = "node"
)

// A Member is a machine, as a cloud's firewall sees it.
type Member struct {
	Roles []spec.Role
	// Networks are the isolated ones that it is on.
	Networks []string
}

// Groups returns the names of the groups that a member is in.
func (m Member) Groups() []string {
	groups := []string{Common}
	for _, role := range m.Roles {
		groups = append(groups, string(role))
	}
	if slices.ContainsFunc(m.Roles, func(r spec.Role) bool { return slices.Contains(NodeRoles(), r) }) {
		groups = append(groups, Nodes)
	}
	return groups
}

// An Opening lets one kind of packet in to a group, from either another group or a range.
type Opening struct {
	Name        string
	Protocol    Protocol
	First, Last int
	// Network is empty for ctlplane.
	Network       string
	IPv6          bool
	To, FromGroup string
	FromRange     netip.Prefix
}

// Openings returns all that a cloud's firewall must let in to these machines, and nothing more.
// With strict, NodePorts are closed unless the spec lists who may reach them.
func Openings(c *spec.Cluster, members []Member, strict bool) []Opening {
	w := wall{Cluster: c, members: members}
	world := func(ranges []netip.Prefix) []netip.Prefix {
		if ranges == nil {
			return []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
		}
		return ranges
	}
	f, ssh := c.Firewall, Rule{Name: "SSH", Protocol: TCP, First: SSH, Last: SSH}
	door := Common
	if w.has(string(spec.Bastion), "") {
		door = string(spec.Bastion)
		w.open(ssh, Common, "", []string{door}, nil)
		w.open(ssh, Common, c.ServiceNetworks.SSH, []string{door}, nil)
	} else {
		w.open(ssh, Common, c.ServiceNetworks.SSH, nil, world(f.SSHFrom))
	}
	w.open(ssh, door, "", nil, world(f.SSHFrom))
	w.open(Rule{Name: "ping", Protocol: ICMP}, door, "", nil, world(f.SSHFrom))
	w.open(Rule{Name: "ping", Protocol: ICMP}, Common, "", []string{Common}, nil)

	outside := map[string][]netip.Prefix{APIServer: f.APIFrom, NodePorts: f.NodePortsFrom, NameServer: f.NodePortsFrom, Router: f.RouterFrom}
	if strict && f.NodePortsFrom == nil {
		outside[NodePorts] = []netip.Prefix{}
	}
	for _, rule := range Table(c) {
		from, ranges := groups(rule.From), w.ownHosts(rule.From)
		if rule.Public {
			from, ranges = []string{Common}, slices.Concat(world(outside[rule.Name]), w.ownHosts(NodeRoles()))
		}
		if rule.Name == Overlay && c.Kubernetes.DualStack() {
			// flannel falls back to link-local addresses, which are in no group.
			ranges = append(ranges, netip.MustParsePrefix("fe80::/64"))
		}
		for _, to := range groups(rule.To) {
			w.open(rule, to, rule.Network, from, ranges)
			if rule.Name == APIServer {
				w.open(rule, to, c.ServiceNetworks.API, from, nil)
			}
		}
	}
	for _, extra := range f.ExtraPorts {
		rule := Rule{Name: "extra", Protocol: Protocol(cmp.Or(extra.Protocol, "tcp")), First: extra.Port, Last: cmp.Or(extra.LastPort, extra.Port)}
		to := groups(extra.Roles)
		if len(to) == 0 {
			to = []string{Common}
		}
		for _, group := range to {
			w.open(rule, group, "", nil, world(extra.From))
		}
	}
	return w.openings
}

func groups(roles []spec.Role) (names []string) {
	if slices.Equal(roles, NodeRoles()) {
		return []string{Nodes}
	}
	for _, role := range roles {
		names = append(names, string(role))
	}
	return names
}

type wall struct {
	*spec.Cluster
	members  []Member
	openings []Opening
}

// has reports whether a group has a member on a network.
func (w *wall) has(group, network string) bool {
	return slices.ContainsFunc(w.members, func(m Member) bool {
		return slices.Contains(m.Groups(), group) && (network == "" || slices.Contains(m.Networks, network))
	})
}

// open follows the listeners: on the network for members that are on it, and on ctlplane for those that are not.
func (w *wall) open(rule Rule, to, network string, from []string, ranges []netip.Prefix) {
	var networks []string
	for _, m := range w.members {
		switch {
		case !slices.Contains(m.Groups(), to):
		case slices.Contains(m.Networks, network):
			networks = append(networks, network)
		default:
			networks = append(networks, "")
		}
	}
	slices.Sort(networks)
	for _, network := range slices.Compact(networks) {
		o := Opening{Name: rule.Name, Protocol: rule.Protocol, First: rule.First, Last: rule.Last, Network: network, To: to}
		o.IPv6 = w.Networks[network].CIDR.Addr().Is6()
		for _, o.FromGroup = range from {
			if w.has(o.FromGroup, network) {
				w.add(o)
			}
		}
		o.FromGroup = ""
		for _, o.FromRange = range ranges {
			o.IPv6 = o.FromRange.Addr().Is6()
			w.add(o)
		}
	}
}

func (w *wall) add(o Opening) {
	if !slices.Contains(w.openings, o) {
		w.openings = append(w.openings, o)
	}
}

// ownHosts returns the addresses of the user's own machines that have joined with any of the roles.
func (w *wall) ownHosts(roles []spec.Role) (ranges []netip.Prefix) {
	for _, host := range w.Hosts {
		address, _ := netip.ParseAddr(host.Address)
		if address = cmp.Or(host.InternalAddress, address); host.Address != "" && address.Is4() &&
			slices.ContainsFunc(w.Pools[host.Pool].Roles, func(r spec.Role) bool { return slices.Contains(roles, r) }) {
			ranges = append(ranges, netip.PrefixFrom(address, 32))
		}
	}
	slices.SortFunc(ranges, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	return ranges
}
