package topology

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/facts"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// A Machine is a provider's machine with what it reported.
type Machine struct {
	provider.Machine
	// UserProvided is how a machine that no provider made is reached.
	UserProvided *record.Login
	// Facts is nil while they are unknown.
	Facts *facts.Host
	// Leaving is set when the spec no longer wants it.
	Leaving bool
}

// Input is all that a topology follows from.
type Input struct {
	Spec     *spec.Config
	Machines []Machine
	// Balancer is the address of the provider's load balancer, if it has one.
	Balancer string
	Cloud    provider.Cloud
	// Recorded are the hosts in the record; none for a new cluster.
	Recorded map[string]record.Host
}

// Build places every machine. With problems it returns them all, beside the hosts that it could place.
func Build(in Input) (*Cluster, error) {
	c := &Cluster{Spec: in.Spec, Cloud: in.Cloud, byRole: map[spec.Role][]*Host{}}
	var problems []error
	machines := slices.SortedFunc(slices.Values(in.Machines), func(a, b Machine) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range machines {
		was, known := in.Recorded[m.Name]
		switch {
		case m.Leaving:
			h := leaving(m, was)
			// Its hooks still get the variables and the proxy of its pool, or of the cluster if that has gone too.
			h.Layer = in.Spec.Layer
			if config, err := in.Spec.Host(m.Name, m.Pool, ""); err == nil {
				h.Layer = config.Layer
			}
			c.Leaving = append(c.Leaving, h)
		case m.Facts != nil || known:
			h, err := place(in.Spec, m, was)
			if err == nil && known {
				err = checkChange(h, was)
			}
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", m.Name, err))
				continue
			}
			c.Hosts = append(c.Hosts, h)
			for _, role := range h.Roles {
				c.byRole[role] = append(c.byRole[role], h)
			}
		}
	}
	problems = append(problems, c.checkUnique()...)
	problems = append(problems, c.assignPodRanges(in.Recorded))
	c.chooseEndpoint(in.Balancer)
	c.noteFallbacks()
	return c, errors.Join(problems...)
}

func leaving(m Machine, was record.Host) *Host {
	h := &Host{Node: was.NodeName, Internal: was.Internal, Public: was.Public, PodCIDR: was.PodCIDR,
		Login: m.UserProvided, Facts: m.Facts, Addresses: was.Addresses, Peer: was.Peer}
	h.Name, h.Pool, h.Roles, h.Preemptible = m.Name, m.Pool, was.Roles, was.Preemptible
	h.Vanished = m.State == ""
	return h
}

func place(cfg *spec.Config, m Machine, was record.Host) (*Host, error) {
	var family spec.OSFamily
	if m.Facts != nil {
		family = m.Facts.OS.Family
	}
	config, err := cfg.Host(m.Name, m.Pool, family)
	if err != nil {
		return nil, err
	}
	h := &Host{HostConfig: config, Login: m.UserProvided, Facts: m.Facts, PodCIDR: was.PodCIDR, DataDisk: m.DataDisk}
	if m.ID != "" {
		h.Instance = &m.Machine
	}
	if m.Facts == nil {
		h.Node, h.Internal, h.Public, h.Addresses, h.Peer = was.NodeName, was.Internal, was.Public, was.Addresses, was.Peer
		return h, nil
	}
	// The recorded name outlives a change of host name: a Node cannot be renamed.
	h.Node = strings.ToLower(cmp.Or(config.NodeName, was.NodeName, m.Facts.Hostname))
	if len(validation.IsDNS1123Subdomain(h.Node))+len(validation.IsValidLabelValue(h.Node)) > 0 {
		return nil, fmt.Errorf("%q cannot name a Node, which takes a DNS name of at most 63 characters: change the host name, or set its nodeName", h.Node)
	}
	chosen := cmp.Or(config.InternalAddress, m.InternalAddress)
	if own, declared := cfg.Networks[spec.CtlPlane]; declared && !chosen.IsValid() {
		if chosen = within(m.Facts, own.CIDR, was.Internal).Addr(); !chosen.IsValid() {
			return nil, fmt.Errorf("it has no address in networks.ctlplane, %s: give it one, or set its internalAddress", own.CIDR)
		}
	}
	if h.Link, err = internalAddress(m, chosen, was.Internal); err != nil {
		return nil, err
	}
	h.Internal = h.Link.Prefix.Addr()
	h.Public = cmp.Or(config.PublicAddress, addressForKubeconfigs(m, h.Internal, was))
	return h, h.findNetworks(cfg, was)
}

// addressForKubeconfigs replaces a name that perhaps only ssh knows, such as an alias or an instance's ID.
// A name that the cluster has handed out already stays.
func addressForKubeconfigs(m Machine, internal netip.Addr, was record.Host) string {
	isBareName := m.Address != "" && !strings.ContainsAny(m.Address, ".:")
	if isBareName && was.Public != m.Address {
		return cmp.Or(m.Facts.LoginAddress, internal.String())
	}
	return m.Address
}

func internalAddress(m Machine, chosen, recorded netip.Addr) (facts.Address, error) {
	if chosen.IsValid() {
		if link, ok := m.Facts.Find(chosen); ok && chosen.Is4() {
			return link, nil
		}
		return facts.Address{}, fmt.Errorf("internalAddress %s is not one of its IPv4 addresses: see `ip address` there", chosen)
	}
	ssh, _ := netip.ParseAddr(m.Address) // a name leaves it zero, which no link has
	for _, addr := range []netip.Addr{recorded, ssh} {
		if link, ok := m.Facts.Find(addr); ok && addr.Is4() {
			return link, nil
		}
	}
	if link, ok := m.Facts.Primary(); ok {
		return link, nil
	}
	return facts.Address{}, errors.New("found no IPv4 address, which hosts need to reach each other: give it one, and install iproute2 if `ip` is missing")
}

// checkChange refuses what cannot be done to a host in place.
func checkChange(h *Host, was record.Host) error {
	const fix = "change it back, or remove the host from the cluster and add it again"
	before := leaving(Machine{}, was)
	switch {
	case h.Node != before.Node:
		return fmt.Errorf("its Node is named %s and cannot become %s: %s", before.Node, h.Node, fix)
	case before.Is(spec.Etcd) && h.Is(spec.Etcd) && before.Peer.IsValid() && h.Peer != before.Peer:
		return fmt.Errorf("its etcd member is at %s and cannot move to %s: %s", before.Peer, h.Peer, fix)
	case before.Is(spec.Etcd) && !h.Is(spec.Etcd), before.Is(spec.ControlPlane) && !h.Is(spec.ControlPlane), before.IsNode() && !h.IsNode():
		return fmt.Errorf("its roles are %v and cannot become %v: %s", before.Roles, h.Roles, fix)
	}
	return nil
}

func (c *Cluster) checkUnique() []error {
	var problems []error
	nodes, addresses := map[string]string{}, map[netip.Addr]string{}
	for _, h := range slices.Concat(c.Hosts, c.Leaving) {
		if other, taken := nodes[h.Node]; taken && h.Node != "" {
			problems = append(problems, fmt.Errorf("%s and %s would both be Node %s: give them different host names, or each a nodeName", other, h.Name, h.Node))
		}
		if other, taken := addresses[h.Internal]; taken && h.Internal.IsValid() {
			problems = append(problems, fmt.Errorf("%s and %s both have the address %s: set each one's internalAddress to the one that other hosts reach", other, h.Name, h.Internal))
		}
		nodes[h.Node], addresses[h.Internal] = h.Name, h.Name
	}
	return problems
}

func (c *Cluster) chooseEndpoint(balancer string) {
	api := c.Spec.API
	names := []string{api.PublicName, "", balancer}
	if api.VirtualAddress.IsValid() {
		names[1] = api.VirtualAddress.String()
	}
	for _, h := range c.With(spec.LB) {
		names = append(names, h.Public, h.Internal.String())
	}
	c.Endpoint = cmp.Or(names...)
	if control := c.With(spec.ControlPlane); c.Endpoint == "" && len(control) > 0 {
		c.Endpoint = control[0].Public
	}
	if len(c.With(spec.DNS)) > 0 {
		names = append(names, "api."+c.Zone())
	}
	c.APINames = slices.DeleteFunc(append(names, api.ExtraNames...), func(name string) bool { return name == "" })
}
