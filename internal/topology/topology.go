// Package topology says who is in a cluster: hosts, roles, names and addresses.
package topology

import (
	"net/netip"
	"slices"

	"slipway/internal/facts"
	"slipway/internal/ports"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// Cluster is the cluster as it should be.
type Cluster struct {
	Spec *spec.Config
	// Cloud is zero for a cluster that is in none.
	Cloud provider.Cloud
	// Hosts are sorted by name. One that has never answered is absent: nothing is known of it.
	Hosts []*Host
	// Leaving are the hosts that the spec no longer has.
	Leaving []*Host
	// Endpoint is where people outside reach the API.
	Endpoint string
	// APINames are the names and addresses that every API server answers to.
	APINames []string
	// Notes say where a host falls back to ctlplane.
	Notes []string

	byRole map[spec.Role][]*Host
}

// A Host is one machine in its place.
type Host struct {
	spec.HostConfig
	// Node is the name of its Node and of its etcd member.
	Node string
	// Internal is the address that other hosts use, and Link the interface that has it.
	Internal netip.Addr
	Link     facts.Address
	// Addresses has one for each network that the host is on. Peer is its etcd member's, and IPv6 a dual-stack Node's.
	Addresses  spec.Addresses
	Peer, IPv6 netip.Addr
	// Public is the name or address that people outside use.
	Public  string
	PodCIDR netip.Prefix
	// Login is set for a machine that no provider made, and which is cleaned, not destroyed.
	Login *record.Login
	// Instance is set for a cloud's machine.
	Instance *provider.Machine
	// DataDisk has shell patterns for the device of its data volume.
	DataDisk string
	// Vanished is set on a leaving host whose machine its provider no longer has.
	Vanished bool
	// Facts is nil while the host does not answer.
	Facts *facts.Host
}

// Is reports whether the host has any of the roles.
func (h *Host) Is(roles ...spec.Role) bool {
	return slices.ContainsFunc(roles, func(r spec.Role) bool { return slices.Contains(h.Roles, r) })
}

// IsNode reports whether the host runs a kubelet.
func (h *Host) IsNode() bool { return h.Is(ports.NodeRoles()...) }

// EtcdURL returns the address of one of its member's ports, as other hosts use it.
func (h *Host) EtcdURL(port uint16) string {
	return "https://" + netip.AddrPortFrom(h.Peer, port).String()
}

// PeerURL identifies the host in etcd's member list.
func (h *Host) PeerURL() string { return h.EtcdURL(ports.EtcdPeer) }

// Entry is what the record keeps of the host.
func (h *Host) Entry() record.Host {
	return record.Host{Pool: h.Pool, Roles: slices.Sorted(slices.Values(h.Roles)), NodeName: h.Node,
		Internal: h.Internal, Public: h.Public, PodCIDR: h.PodCIDR, Login: h.Login, Preemptible: h.Preemptible,
		Addresses: h.Addresses, Peer: h.Peer}
}

// With returns the hosts that have a role. The caller must not change the list.
func (c *Cluster) With(role spec.Role) []*Host { return c.byRole[role] }

// Nodes returns the hosts that run a kubelet.
func (c *Cluster) Nodes() []*Host {
	return slices.DeleteFunc(slices.Clone(c.Hosts), func(h *Host) bool { return !h.IsNode() })
}

// VirtualAddressHolders returns the hosts that share api.virtualAddress; none if it is unset.
func (c *Cluster) VirtualAddressHolders() []*Host {
	switch {
	case !c.Spec.API.VirtualAddress.IsValid():
		return nil
	case len(c.With(spec.LB)) > 0:
		return c.With(spec.LB)
	}
	return c.With(spec.ControlPlane)
}

// APIServiceIP is the address of the kubernetes Service, which Kubernetes fixes as the first.
func (c *Cluster) APIServiceIP() netip.Addr { return offset(c.Spec.Kubernetes.ServiceCIDR.Addr(), 1) }

// DNSServiceIP is where pods find the cluster's DNS.
func (c *Cluster) DNSServiceIP() netip.Addr { return c.Spec.Kubernetes.DNSServiceIP() }

// RegistryServiceIP is fixed, so that containerd finds the registry without the cluster's DNS.
func (c *Cluster) RegistryServiceIP() netip.Addr {
	return offset(c.Spec.Kubernetes.ServiceCIDR.Addr(), 11)
}

// Names returns the hosts' names.
func Names(hosts []*Host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	return names
}
