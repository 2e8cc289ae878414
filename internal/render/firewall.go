package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/ports"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	// maxListedHosts is the most hosts that a port admits by address. Past it, their subnets stand for them.
	maxListedHosts = 64
	// vrrp is the number of keepalived's IP protocol.
	vrrp = "112"

	firewallServices = "firewalld.service nftables.service ufw.service netfilter-persistent.service iptables.service"
)

// An opening is one kind of packet that a host's firewall must let in.
type opening struct {
	Protocol    string
	First, Last int
	// From is not valid when anyone may connect.
	From netip.Prefix
}

// Ports writes the range with a firewall's own separator.
func (o opening) Ports(separator string) string {
	if o.First == o.Last {
		return strconv.Itoa(o.First)
	}
	return strconv.Itoa(o.First) + separator + strconv.Itoa(o.Last)
}

// firewall opens the cluster's ports in whatever firewall the host has.
func firewall(h *host) {
	if !h.Facts.Firewall {
		return
	}
	u := h.unit(facts.FirewallUnit, desired.System, "The cluster's rules in this host's firewall")
	u.Type, u.Reloads = "oneshot", true
	script := "sh " + u.reads(public(facts.FirewallScript, h.firewallScript()))
	u.Service = append(u.Service, "ExecReload="+script+" open", "ExecStop="+script+" close",
		"\n[Unit]", "After="+firewallServices, "ReloadPropagatedFrom="+firewallServices, "Before=containerd.service etcd.service kube-apiserver.service")
	u.finish(script + " open")

	// systemd hears nothing of `nft -f` or `iptables-restore`.
	watch := h.unit(facts.FirewallUnit+"-watch", desired.System, "Puts the cluster's firewall rules back after a flush")
	watch.After = []string{facts.FirewallUnit}
	watch.finish("sh -c " + execWord("while sleep 10; do "+script+" check || systemctl try-reload-or-restart "+facts.FirewallUnit+"; done"))
}

func (h *host) firewallScript() string {
	var pods netip.Prefix
	// An adopted cluster's own pod network may enforce its policies with rules that ours would come before.
	keepsItsNetwork := h.c.Adoption != "" && h.c.Spec.Kubernetes.PodNetwork == spec.NoNetwork
	if h.IsNode() && !keepsItsNetwork {
		pods = h.c.Spec.Kubernetes.PodCIDR
	}
	openings := h.openings()
	digest := sha256.Sum256(fmt.Append(nil, pods, openings))
	return h.template("firewall.sh", struct {
		Functions, Digest string
		Pods              netip.Prefix
		Openings          []opening
	}{strings.TrimSpace(facts.FirewallFunctions()), fmt.Sprintf("%x", digest[:8]), pods, openings})
}

func (h *host) openings() []opening {
	var all []opening
	for _, rule := range ports.For(&h.c.Spec.Cluster, h.Roles) {
		from := []netip.Prefix{{}}
		if !rule.Public {
			from = h.sources(rule.Network, rule.From...)
		}
		for _, source := range from {
			all = append(all, opening{string(rule.Protocol), rule.First, rule.Last, source})
		}
	}
	if h.sharesVirtualAddress() {
		for _, source := range h.sources(spec.CtlPlane, h.vrrpRole()) {
			all = append(all, opening{Protocol: vrrp, From: source})
		}
	}
	return all
}

// vrrpRole is the role of the hosts that would share a virtual address.
func (h *host) vrrpRole() spec.Role {
	if len(h.c.With(spec.LB)) > 0 {
		return spec.LB
	}
	return spec.ControlPlane
}

func (h *host) sharesVirtualAddress() bool {
	return h.c.Spec.API.VirtualAddress.IsValid() && h.Is(h.vrrpRole())
}

// sources returns where the hosts with any of the roles connect from, on a network.
func (h *host) sources(network string, roles ...spec.Role) []netip.Prefix {
	var peers []*topology.Host
	// A host that is leaving is a member of etcd, and runs pods, until the end of this run.
	for _, peer := range slices.Concat(h.c.Hosts, h.c.Leaving) {
		if peer.Is(roles...) && peer.On(network).Is4() {
			peers = append(peers, peer)
		}
	}
	// etcd's clients are few even in a large cluster, so only the nodes' ports widen.
	widen := len(peers) > maxListedHosts && slices.Contains(roles, spec.Worker)
	from := make([]netip.Prefix, len(peers))
	for i, peer := range peers {
		from[i] = netip.PrefixFrom(peer.On(network), 32)
		if subnet := peer.Addresses.On(network); widen && subnet.IsValid() {
			from[i] = subnet.Masked()
		}
	}
	// A host that does not answer has no known subnet, and is usually within another's.
	slices.SortFunc(from, func(a, b netip.Prefix) int { return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits()) })
	var distinct []netip.Prefix
	for _, prefix := range from {
		if len(distinct) == 0 || !distinct[len(distinct)-1].Overlaps(prefix) {
			distinct = append(distinct, prefix)
		}
	}
	return distinct
}
