package render

import (
	"slipway/internal/desired"
	"slipway/internal/release"
	"slipway/internal/spec"
)

// distribution settles with what a distribution runs that would get in the cluster's way.
func distribution(h *host) {
	if h.Facts.SELinux {
		selinux(h)
	}
	if h.Facts.Programs["NetworkManager"] && h.IsNode() {
		networkManager(h)
	}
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
	h.needs("setsebool", "policycoreutils", "policycoreutils")
	u := h.unit("slipway-selinux", desired.System, "SELinux settings for Kubernetes")
	u.Type, u.Reloads = "oneshot", true
	script := "sh " + u.reads(public("/etc/slipway/selinux.sh", h.template("selinux.sh", booleans)))
	if h.IsNode() && h.Facts.OS.Family == spec.RHEL {
		h.needs("container-selinux", "", "container-selinux")
		// The label makes containerd run as container_runtime_t, which its shims and runc inherit. It is set
		// at each start, since an upgrade or a relabelling of the disk leaves the program without it.
		u.reads(public(desired.UnitPath("containerd")+".d/slipway-selinux.conf",
			"# Managed by Slipway.\n[Service]\nExecStartPre=chcon -t container_runtime_exec_t "+execWord(h.programPath(release.Containerd, "containerd"))+"\n"))
	}
	u.Service = append(u.Service, "ExecReload="+script+" set", "ExecStop="+script+" restore", "\n[Unit]", "Before=kube-api-proxy.service kube-api-lb.service kube-api-vip.service")
	u.finish(script + " set")
}

// networkManager keeps NetworkManager from taking over the pod network's links.
func networkManager(h *host) {
	u := h.unit("slipway-networkmanager", desired.System, "Keeps NetworkManager off the pod network")
	u.Type, u.Reloads = "oneshot", true
	u.reads(public("/etc/NetworkManager/conf.d/slipway.conf", h.template("networkmanager.conf", nil)))
	const reload = "systemctl try-reload-or-restart NetworkManager.service"
	// The dash forgives a NetworkManager that is installed but masked.
	u.Service = append(u.Service, "ExecReload=-"+reload)
	u.finish("-" + reload)
}
