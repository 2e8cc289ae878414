package render

import (
	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/release"
	"slipway/internal/spec"
)

// toolDir is on root's PATH in every distribution.
const toolDir = "/usr/local/bin"

func withCrictl(c *spec.Cluster, h *spec.HostConfig) bool { return c.HostTools && onNodes(c, h) }

func withEtcdctl(c *spec.Cluster, h *spec.HostConfig) bool {
	return c.HostTools && onRole(spec.Etcd)(c, h)
}

func crictl(h *host) {
	h.add(desired.File{Path: toolDir + "/crictl", Link: h.programPath(release.Crictl, "crictl")})
	h.add(public("/etc/crictl.yaml", managedHeader+"runtime-endpoint: unix:///run/containerd/containerd.sock\n"))
}

func etcdctl(h *host) {
	script := public(toolDir+"/etcdctl", h.template("etcdctl.sh", struct{ Program, Keys string }{
		h.programPath(release.Etcdctl, "etcdctl"), layout.PKIDir + "/etcd",
	}))
	script.Mode = 0o755
	h.add(script)
}
