package render

import (
	"slipway/internal/desired"
	"slipway/internal/layout"
)

// kernel loads the modules and sets the sysctls that pod networking needs.
func kernel(h *host) {
	h.needs("sysctl", "procps", "procps-ng")
	u := h.unit("slipway-kernel", desired.System, "Kernel settings for Kubernetes")
	u.Type, u.Reloads = "oneshot", true
	if !h.Facts.Container {
		h.needs("modprobe", "kmod", "kmod")
		u.Service = append(u.Service, "ExecStartPre=modprobe --all overlay br_netfilter vxlan")
	}
	// `down` puts these back; the kubelet and kube-proxy set the last four.
	const before = layout.StateDir + "/sysctl.before"
	u.Service = append(u.Service, "ExecStartPre=-sh -c 'test -e "+before+" || sysctl -e net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables "+
		"net.ipv6.conf.all.forwarding net.ipv4.conf.all.route_localnet vm.overcommit_memory kernel.panic kernel.panic_on_oops >"+before+"'")
	// In sysctl.d, so that a later `sysctl --system` sets them again instead of undoing them.
	command := "sysctl --load " + u.reads(public("/etc/sysctl.d/99-zz-slipway.conf", h.template("sysctl.conf", h.c.Spec.Kubernetes)))
	u.Service = append(u.Service, "ExecReload="+command)
	u.finish(command)
}
