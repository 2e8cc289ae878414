package render

import (
	"net"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/release"
	"slipway/internal/spec"
)

func onMultitenant(c *spec.Cluster, h *spec.HostConfig) bool {
	return c.Kubernetes.PodNetwork == spec.Multitenant && onNodes(c, h)
}

// tenants keeps namespaces apart with an nftables table that drops what it does not know, so that a
// new pod is closed until it is let in. NetworkPolicy could not do this: it starts open, and a rule
// that admits a namespace's own pods would undo every stricter policy that the user adds.
func tenants(h *host) {
	h.needs("nft")
	k := h.c.Spec.Kubernetes
	// A node's own addresses are the first two of its range.
	table := h.template("tenants.nft", struct {
		Pods, HostMask string
	}{k.PodCIDR.String(), hostMask(k.NodePrefix)})

	// The table is a unit apart, so that it stays while the follower restarts, and goes when the mode does.
	closed := h.unit("slipway-isolation", desired.System, "Closes the pod network between namespaces")
	closed.Type, closed.Reloads = "oneshot", true
	folder := layout.KubernetesDir
	if h.c.labelsForSELinux(h.Host) {
		folder = "/etc/slipway" // The policy does not let nft read what is labelled as Kubernetes's.
	}
	rules := closed.reads(public(folder+"/tenants.nft", table))
	closed.Service = append(closed.Service, "ExecReload=systemctl --no-block try-restart slipway-tenants",
		"ExecStop=-nft delete table inet slipway-tenants", "\n[Unit]", "Before=containerd.service kubelet.service")
	closed.finish("nft -f " + rules)

	u, kubeconfig := h.agent("slipway-tenants", "Opens the pod network within each namespace")
	u.Type, u.After = "notify", append(u.After, closed.Name)
	u.Service = append(u.Service, "NotifyAccess=all", "CacheDirectory=slipway-tenants", "Environment=HOME=/var/cache/slipway-tenants")
	u.env("KUBECONFIG", kubeconfig)
	u.finish("sh " + u.reads(public(layout.KubernetesDir+"/tenants.sh", h.template("tenants.sh", nil))) + " " + u.program(release.Kubectl, "kubectl") + " " + rules)
}

// hostMask returns the bits of an address that lie past a prefix.
func hostMask(prefix int) string {
	mask := net.CIDRMask(prefix, 32)
	return net.IPv4(^mask[0], ^mask[1], ^mask[2], ^mask[3]).String()
}
