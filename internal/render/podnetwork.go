package render

import (
	"net/netip"
	"strconv"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/release"
	"slipway/internal/spec"
)

// podNetwork is the pod network that Slipway brings: flannel carries the packets, and kube-router enforces
// NetworkPolicy. Both run as units on every node, and their ports are in the table of package ports.
func podNetwork() []component {
	return []component{
		{onPodNetwork, []string{release.Flannel}, flannel},
		{onPodNetwork, []string{release.KubeRouter}, kubeRouter},
		{onMultitenant, []string{release.Kubectl}, tenants},
	}
}

// PodNetworkUnits returns the units of the pod network that follow the API.
func PodNetworkUnits() []string { return []string{"flanneld", "kube-router"} }

// PodNetworkLeftovers returns what cleaning a node must remove of the pod network.
func PodNetworkLeftovers() desired.Leftovers {
	return desired.Leftovers{
		Links:      []string{"cni0", "flannel[.]1", "flannel-v6[.]1", "bwp[0-9a-f]+"},
		Folders:    []string{"/run/flannel"},
		Chains:     []string{"FLANNEL-"},
		Sets:       []string{"kube-router-"},
		Tables:     []string{"ip flannel-ipv4", "ip6 flannel-ipv6"},
		RouteTable: ports.VXLAN,
	}
}

func onPodNetwork(c *spec.Cluster, h *spec.HostConfig) bool {
	return c.Kubernetes.PodNetwork != spec.NoNetwork && onNodes(c, h)
}

// What the overlay adds to each packet, over IPv4 and over IPv6.
const (
	vxlanOverhead  = 50
	vxlanOverhead6 = 70
)

func flannel(h *host) {
	u, kubeconfig := h.agent("flanneld", "flannel pod network")
	u.Type = "notify"
	u.env("NODE_NAME", h.Node)
	networks, dual := h.c.Spec.ServiceNetworks, h.c.Spec.Kubernetes.DualStack()
	address := h.On(networks.Overlay)
	link, _ := h.Facts.Find(address)
	overhead, iface := vxlanOverhead, address.String()
	if dual {
		// Given an address, flanneld looks for no IPv6 one beside it.
		overhead, iface = vxlanOverhead6, link.Link
		// On a link without IPv6 it uses link-local addresses, which the kernel would send out of the first link that it finds.
		u.Service = append(u.Service, "ExecStartPre=ip -6 route replace fe80::/64 table 8472 dev "+execWord(link.Link),
			"ExecStartPre=-ip -6 rule add priority 8472 ipproto udp dport 8472 table 8472")
	}
	var ingress netip.Addr
	if h.Joins(networks.Ingress) {
		ingress = h.On(networks.Ingress)
	}
	// Slipway gave the node its range, so the plain bridge plugin needs nothing from flanneld,
	// and the node is Ready as soon as its kubelet starts.
	h.add(private("/etc/cni/net.d/10-slipway.conflist", h.template("cni.conflist", struct {
		Ranges    []netip.Prefix
		MTU       int
		Ingress   netip.Addr
		Bandwidth bool
	}{h.c.PodRanges(h.Host), link.MTU - overhead, ingress, h.software(release.CNI).Has(release.Bandwidth)})))
	u.run(u.program(release.Flannel, "flanneld"), flags{
		"kube-subnet-mgr": "true",
		"kubeconfig-file": kubeconfig,
		"net-config-path": u.reads(public(layout.KubernetesDir+"/flannel.json", h.template("flannel.json", h.c.Spec.Kubernetes))),
		"iface":           iface,
		"ip-masq":         "true",
		"v":               u.verbosity(),
	}, h.Settings.Flannel.Flags)
}

// kubeRouter enforces NetworkPolicy, and does nothing else.
func kubeRouter(h *host) {
	h.needs("ipset")
	h.needs("conntrack")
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
		"service-cluster-ip-range": ranges(h.c.Spec.Kubernetes.ServiceCIDR, h.c.Spec.Kubernetes.ServiceIPv6CIDR),
		"enable-ipv6":              strconv.FormatBool(h.c.Spec.Kubernetes.DualStack()),
		"health-port":              strconv.Itoa(ports.KubeRouterHealth),
		"v":                        u.verbosity(),
	}, nil)
}
