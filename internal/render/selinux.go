package render

import (
	"slipway/internal/desired"
	"slipway/internal/distro"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// securityModule lets the cluster work under the host's SELinux or AppArmor, which stays on.
func securityModule(h *host) {
	if h.Facts.SELinux {
		selinux(h)
	}
	// Without the parser, containerd runs pods unconfined. A member is left as it is.
	isNewNode := h.IsNode() && h.Facts.Stamp == nil && !h.c.AsFirstRelease
	if h.Facts.AppArmor && isNewNode && h.Facts.OS.Package("apparmor_parser", "") != "" {
		h.needs("apparmor_parser")
	}
}

// labelsForSELinux reports whether a host's rules and volumes must be where SELinux allows their use.
func (c *cluster) labelsForSELinux(h *topology.Host) bool {
	return h.Facts != nil && h.Facts.SELinux && !c.AsFirstRelease
}

func selinux(h *host) {
	var booleans []string
	if h.IsNode() || h.Is(spec.LB) {
		booleans = append(booleans, "haproxy_connect_any")
	}
	if h.sharesVirtualAddress() {
		booleans = append(booleans, "keepalived_connect_any")
	}
	if len(booleans) == 0 {
		return
	}
	h.needs("setsebool")
	u := h.unit("slipway-selinux", desired.System, "SELinux settings for Kubernetes")
	u.Type, u.Reloads = "oneshot", true
	script := "sh " + u.reads(public("/etc/slipway/selinux.sh", h.template("selinux.sh", booleans)))
	if h.IsNode() && h.Facts.OS.Package(distro.ContainerPolicy, "") != "" {
		h.needs(distro.ContainerPolicy)
		// The label makes containerd run as container_runtime_t, which its shims and runc inherit. It is set
		// at each start, since an upgrade or a relabelling of the disk leaves the program without it.
		u.reads(public(desired.UnitPath("containerd")+".d/slipway-selinux.conf",
			"# Managed by Slipway.\n[Service]\nExecStartPre=chcon -t container_runtime_exec_t "+execWord(h.programPath(release.Containerd, "containerd"))+"\n"))
	}
	u.Service = append(u.Service, "ExecReload="+script+" set", "ExecStop="+script+" restore", "\n[Unit]", "Before=kube-api-proxy.service kube-api-lb.service kube-api-vip.service")
	u.finish(script + " set")
}
