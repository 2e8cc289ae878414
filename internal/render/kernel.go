package render

import "slipway/internal/desired"

// kernel loads the modules and sets the sysctls that pod networking needs.
func kernel(h *host) {
	h.needs("sysctl", "procps", "procps-ng")
	u := h.unit("slipway-kernel", desired.System, "Kernel settings for Kubernetes")
	u.Type, u.Reloads = "oneshot", true
	if !h.Facts.Container {
		h.needs("modprobe", "kmod", "kmod")
		u.Service = append(u.Service, "ExecStartPre=modprobe --all overlay br_netfilter vxlan")
	}
	// In sysctl.d, so that a later `sysctl --system` sets them again instead of undoing them.
	command := "sysctl --load " + u.reads(public("/etc/sysctl.d/99-zz-slipway.conf", h.template("sysctl.conf", h.Facts)))
	u.Service = append(u.Service, "ExecReload="+command)
	u.finish(command)
}
