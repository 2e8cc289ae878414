package render

import (
	"fmt"
	"maps"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
	"slipway/internal/spec"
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

const kubeProxyConfig = layout.KubernetesDir + "/kube-proxy.yaml"

func withKubeProxy(c *spec.Cluster, h *spec.HostConfig) bool {
	return c.Kubernetes.RunsKubeProxy() && onNodes(c, h)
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
	if h.c.Spec.Kubernetes.ExposeMetrics {
		ours["metrics-bind-address"] = h.metricsAddress(ports.KubeProxyMetrics)
	}
	if len(h.Settings.KubeProxy.Config) > 0 {
		ours = flags{"config": u.kubeProxyFile(ours), "v": u.verbosity()}
	}
	u.run(u.program(release.KubeProxy, "kube-proxy"), ours, h.Settings.KubeProxy.Flags)
}

// kubeProxyFile moves our flags into a file, since a kube-proxy that has one ignores all flags but those for logging.
func (u *unit) kubeProxyFile(ours flags) (path string) {
	h, users := u.h, u.h.Settings.KubeProxy
	for _, name := range slices.Sorted(maps.Keys(users.Flags)) {
		if name != "v" && name != "vmodule" {
			h.check(fmt.Errorf("kube-proxy would ignore its flag %s beside settings.kubeProxy.config: "+
				"move that setting into the config", name))
		}
	}
	if users.Config["mode"] == "nftables" {
		h.needs("nft")
	}
	if users.Config["mode"] == "ipvs" {
		h.needs("ipset")
	}
	config := h.configured(yamlFormat, h.template("kube-proxy.yaml", ours), users.Config)
	return u.reads(private(kubeProxyConfig, config))
}
