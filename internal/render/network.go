package render

import (
	"net/netip"
	"strconv"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
)

// vxlanOverhead is what the overlay adds to each packet.
const vxlanOverhead = 50

// agent starts a node's network agent, with credentials of its own in a group that RBAC knows.
func (h *host) agent(name, description string) (u *unit, kubeconfig string) {
	h.needs("iptables", "iptables", "iptables-nft")
	u = h.unit(name, desired.NodeAgents, description)
	u.After = []string{"slipway-kernel", "kube-api-proxy"}
	return u, u.reads(h.kubeconfig(name, ports.APIProxy, pki.Request{User: "slipway:" + name + ":" + h.Node, Group: "slipway:" + name}))
}

func kubeProxy(h *host) {
	u, kubeconfig := h.agent("kube-proxy", "Kubernetes Service proxy")
	u.Health = local("http", ports.KubeProxyHealth, "/livez")
	ours := flags{
		"kubeconfig":        kubeconfig,
		"hostname-override": h.Node,
		"cluster-cidr":      h.c.Spec.Kubernetes.PodCIDR.String(),
		"proxy-mode":        "iptables",
		"v":                 u.verbosity(),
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

func flannel(h *host) {
	u, kubeconfig := h.agent("flanneld", "flannel pod network")
	u.Type = "notify"
	u.env("NODE_NAME", h.Node)
	// Slipway gave the node its range, so the plain bridge plugin needs nothing from flanneld,
	// and the node is Ready as soon as its kubelet starts.
	h.add(private("/etc/cni/net.d/10-slipway.conflist", h.template("cni.conflist", struct {
		Range netip.Prefix
		MTU   int
	}{h.PodCIDR, h.Link.MTU - vxlanOverhead})))
	u.run(u.program(release.Flannel, "flanneld"), flags{
		"kube-subnet-mgr": "true",
		"kubeconfig-file": kubeconfig,
		"net-config-path": u.reads(public(layout.KubernetesDir+"/flannel.json", h.template("flannel.json", h.c.Spec.Kubernetes))),
		"iface":           h.Internal.String(),
		"ip-masq":         "true",
		"v":               u.verbosity(),
	}, h.Settings.Flannel.Flags)
}

// kubeRouter enforces NetworkPolicy, and does nothing else.
func kubeRouter(h *host) {
	h.needs("ipset", "ipset", "ipset")
	h.needs("conntrack", "conntrack", "conntrack-tools")
	u, kubeconfig := h.agent("kube-router", "kube-router network policy controller")
	u.After = append(u.After, "kube-proxy", "flanneld")
	u.Health = local("http", ports.KubeRouterHealth, "/healthz")
	u.run(u.program(release.KubeRouter, "kube-router"), flags{
		"run-firewall":             "true",
		"run-router":               "false",
		"run-service-proxy":        "false",
		"enable-cni":               "false",
		"kubeconfig":               kubeconfig,
		"hostname-override":        h.Node,
		"service-cluster-ip-range": h.c.Spec.Kubernetes.ServiceCIDR.String(),
		"health-port":              strconv.Itoa(ports.KubeRouterHealth),
		"v":                        u.verbosity(),
	}, nil)
}
