package topology

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// Joins reports whether the host is on an isolated network.
func (h *Host) Joins(network string) bool {
	return network != spec.CtlPlane && h.Addresses[network].IsValid()
}

// On returns the host's address on a network, or its internal one if it is not on that.
func (h *Host) On(network string) netip.Addr {
	if h.Joins(network) {
		return h.Addresses[network].Addr()
	}
	return h.Internal
}

// Front is where people outside reach the host's NodePorts and host ports.
func (c *Cluster) Front(h *Host) string {
	if network := c.Spec.ServiceNetworks.Ingress; h.Joins(network) && h.PublicAddress == "" {
		return h.On(network).String()
	}
	return h.Public
}

// Zone is the domain that the hosts with role dns serve.
func (c *Cluster) Zone() string { return cmp.Or(c.Spec.Domain, c.Spec.Name+".internal") }

// findNetworks goes by the facts for every provider: an address that a host has not taken up would carry nothing.
func (h *Host) findNetworks(cfg *spec.Config, was record.Host) error {
	h.Addresses = spec.Addresses{spec.CtlPlane: h.Link.Prefix}
	networks := cfg.Joined(h.Pool)
	if h.Login != nil && cfg.Pools[h.Pool].Networks == nil {
		networks = cfg.Isolated()
	}
	for _, name := range networks {
		cidr, before := cfg.Networks[name].CIDR, was.Addresses[name].Addr()
		if found := within(h.Facts, cidr, before); found.IsValid() {
			h.Addresses[name] = found
		} else if cidr.Contains(before) {
			// Falling back now would move its services for what may be a loose cable.
			return fmt.Errorf("it has lost its address %s on network %s: bring that back, or list the pool's networks without it", before, name)
		}
	}
	if h.Is(spec.Etcd) {
		h.Peer = h.On(cfg.ServiceNetworks.Etcd)
	}
	if !cfg.Kubernetes.DualStack() || !h.IsNode() {
		return nil
	}
	for _, a := range h.Facts.Addresses {
		if addr := a.Prefix.Addr(); addr.Is6() && !cfg.Kubernetes.PodIPv6CIDR.Contains(addr) && (!h.IPv6.IsValid() || addr.Less(h.IPv6)) {
			h.IPv6 = addr
		}
	}
	if !h.IPv6.IsValid() {
		return errors.New("a dual-stack node needs an IPv6 address: give it one, or have its pool join an IPv6 network")
	}
	return nil
}

// within returns a host's address in a range, and of several the one that it had before.
func within(h *facts.Host, cidr netip.Prefix, before netip.Addr) (found netip.Prefix) {
	for _, a := range h.Addresses {
		if addr := a.Prefix.Addr(); cidr.Contains(addr) && (!found.IsValid() || addr == before) {
			found = a.Prefix
		}
	}
	return found
}

// noteFallbacks warns where some of the hosts that must talk are on a service's network and others are not.
func (c *Cluster) noteFallbacks() {
	s, nodes := c.Spec.ServiceNetworks, c.Nodes()
	for _, service := range []struct {
		name, network string
		hosts         []*Host
	}{
		{"etcd", s.Etcd, slices.Concat(c.With(spec.Etcd), c.With(spec.ControlPlane))},
		{"kubelet", s.Kubelet, nodes}, {"overlay", s.Overlay, nodes}, {"storage", s.Storage, slices.Concat(nodes, c.With(spec.NFS))},
	} {
		off := Names(slices.DeleteFunc(slices.Clone(service.hosts), func(h *Host) bool { return h.Joins(service.network) }))
		if off = slices.Compact(slices.Sorted(slices.Values(off))); len(off) == 0 || service.network == "" || service.network == spec.CtlPlane {
			continue
		}
		if more := len(off) - 5; more > 0 {
			off = append(off[:5], fmt.Sprintf("and %d more", more))
		}
		c.Notes = append(c.Notes, fmt.Sprintf("serviceNetworks.%s is %s, but ctlplane stands in for it on %s: they need a route to any hosts that are on it",
			service.name, service.network, strings.Join(off, ", ")))
	}
}
