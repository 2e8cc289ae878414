package kubeadm

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/spec"
)

// readNetwork finds the ranges and the domain, and drops the settings that only repeat them.
func (r *reading) readNetwork() {
	n := &r.Network
	n.OwnCNI = true
	n.ServiceCIDR, n.ServiceIPv6CIDR = r.ranges("the range of Services", func(h *host) string {
		return h.api.serviceRanges
	})
	n.PodCIDR, n.PodIPv6CIDR = r.ranges("the range of pods", func(h *host) string { return h.controllers.podRanges })
	n.NodePrefix, _ = strconv.Atoi(r.controlPlane[0].controllers.nodePrefix)
	if kubelet := r.controlPlane[0].kubelet; kubelet != nil {
		n.DNSDomain = kubelet.dnsDomain
	}
	dns := spec.Kubernetes{ServiceCIDR: n.ServiceCIDR}.DNSServiceIP()
	usual := Settings{
		keyOf(kubelet.section, "config", "clusterDNS"):              []any{dns.String()},
		keyOf(apiServer.section, "flags", "service-account-issuer"): spec.Flag{"https://" + r.serviceNames()[0]},
	}
	for _, h := range r.hosts {
		for k, value := range usual {
			if reflect.DeepEqual(h.settings[k], value) {
				delete(h.settings, k)
			}
		}
		if h.kubelet != nil && h.kubelet.dnsDomain != n.DNSDomain {
			h.refuse("its kubelet has the domain %s, and the control plane's has %s; make them alike",
				h.kubelet.dnsDomain, n.DNSDomain)
		}
	}
}

// ranges reads an IPv4 range and, after a comma, an IPv6 one. Either may be missing.
func (r *reading) ranges(what string, value func(*host) string) (v4, v6 netip.Prefix) {
	text := r.agreed(what, value)
	first, second, isDual := strings.Cut(text, ",")
	v4, err := netip.ParsePrefix(first)
	if isDual && err == nil {
		v6, err = netip.ParsePrefix(second)
	}
	if text != "" && (err != nil || !v4.Addr().Is4() || v6.Addr().Is4()) {
		r.refuse("%s is %s, and Slipway needs one IPv4 range first, with at most one of IPv6 after it", what, text)
		return netip.Prefix{}, netip.Prefix{}
	}
	return v4.Masked(), v6.Masked()
}

// readPodRange keeps a Node's. They must all be of one size, and within the cluster's.
func (r *reading) readPodRange(m *Member, text string) {
	var err error
	if m.PodCIDR, err = netip.ParsePrefix(text); err != nil {
		r.note("each Node that has no pod range gets one, which a pod network with its own ranges ignores")
		return
	}
	n := &r.Network
	if !slices.ContainsFunc(r.Members, func(other *Member) bool { return other.PodCIDR.IsValid() }) {
		n.NodePrefix = m.PodCIDR.Bits()
	}
	if !n.PodCIDR.Contains(m.PodCIDR.Addr()) || m.PodCIDR.Bits() != n.NodePrefix {
		r.obstacles.add(m.Name, fmt.Sprintf("its pod range %s is not a /%d of the controller manager's "+
			"--cluster-cidr; drain and delete the Node, and restart its kubelet", m.PodCIDR, n.NodePrefix))
	}
}

// serviceNames are those of the Service kubernetes, the longest first.
func (r *reading) serviceNames() []string {
	return []string{
		"kubernetes.default.svc." + r.Network.DNSDomain, "kubernetes.default.svc", "kubernetes.default", "kubernetes",
		r.Network.ServiceCIDR.Addr().Next().String(),
	}
}

// readEndpoint finds the names by which people reach the API, besides those that Slipway's certificates always have.
func (r *reading) readEndpoint() {
	usual := append(r.serviceNames(), "localhost", "127.0.0.1")
	switch server := r.controlPlane[0].api.server; {
	case server == "" || slices.Contains(usual, hostIn(server)):
	case portIn(server) == strconv.Itoa(r.APIPort):
		r.Endpoint = hostIn(server)
	default:
		r.note("%s is left alone; it has another port than the API servers, "+
			"so Slipway's own kubeconfigs name a control-plane host instead", server)
	}
	usual = append(usual, r.Endpoint)
	for _, m := range r.Members {
		if m.Is(spec.ControlPlane) {
			usual = append(usual, m.NodeName, m.Internal.String())
		}
	}
	for _, h := range r.controlPlane {
		r.Names = append(r.Names, h.api.names...)
	}
	r.Names = slices.DeleteFunc(r.Names, func(name string) bool { return slices.Contains(usual, name) })
	r.Names = slices.Compact(slices.Sorted(slices.Values(r.Names)))
}
