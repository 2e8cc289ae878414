package render

import (
	"slipway/internal/desired"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
)

// agent starts a node's network agent. All are root on one host, so they share one certificate, with a group for each.
func (h *host) agent(name, description string) (u *unit, kubeconfig string) {
	h.needs("iptables")
	u = h.unit(name, desired.NodeAgents, description)
	u.After = []string{"slipway-kernel", "kube-api-proxy"}
	if h.network.Path == "" {
		h.network = h.kubeconfig("network", ports.APIProxy, pki.Request{User: "slipway:network:" + h.Node,
			Groups: []string{"slipway:kube-proxy", "slipway:flanneld", "slipway:kube-router", "slipway:tenants"}})
	}
	return u, u.reads(h.network)
}

func kubeProxy(h *host) {
	u, kubeconfig := h.agent("kube-proxy", "Kubernetes Service proxy")
	u.Health = local("http", ports.KubeProxyHealth, "/livez")
	ours := flags{
		"kubeconfig":        kubeconfig,
		"hostname-override": h.Node,
		"cluster-cidr":      ranges(h.c.Spec.Kubernetes.PodCIDR, h.c.Spec.Kubernetes.PodIPv6CIDR),
		"proxy-mode":        "iptables",
		"v":                 u.verbosity(),
	}
	if network := h.c.Spec.ServiceNetworks.Ingress; h.Joins(network) {
		ours["nodeport-addresses"] = h.c.Spec.Networks[network].CIDR.String()
	}
	if !h.Facts.CanRaiseLimits {
		ours["oom-score-adj"] = "0"
	}
	if h.Facts.Container {
		// The size of the table belongs to the machine around this host.
		ours["conntrack-max-per-core"] = "0"
	}
	u.run(u.program(release.KubeProxy, "kube-proxy"), ours, h.Settings.KubeProxy.Flags)
}
