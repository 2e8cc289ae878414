package render

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/distro"
	"slipway/internal/facts"
	"slipway/internal/layout"
)

// inotifyInstances is for all of root's processes together, and so for most pods. The kernel's default is 128.
const inotifyInstances = 8192

// kernel loads the modules and sets the sysctls that pod networking needs.
func kernel(h *host) {
	h.needs("sysctl")
	u := h.unit("slipway-kernel", desired.System, "Kernel settings for Kubernetes")
	u.Type, u.Reloads = "oneshot", true
	if !h.Facts.Container {
		h.needs("modprobe")
		u.Service = append(u.Service, h.prepareKernel()...)
	}
	// `down` puts these back; the kubelet and kube-proxy set the last four.
	const before = layout.StateDir + "/sysctl.before"
	u.Service = append(u.Service, "ExecStartPre=-sh -c 'test -e "+before+" || sysctl -e net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables "+
		"net.ipv6.conf.all.forwarding net.ipv4.conf.all.route_localnet vm.overcommit_memory kernel.panic kernel.panic_on_oops >"+before+"'")
	settings := h.template("sysctl.conf", struct {
		DualStack  bool
		Advertised []string
		Neighbours *facts.NeighbourLimits
	}{h.c.Spec.Kubernetes.DualStack(), h.advertisedLinks(), h.neighbourLimits()})
	// In sysctl.d, so that a later `sysctl --system` sets them again instead of undoing them.
	command := "sysctl --load " + u.reads(public("/etc/sysctl.d/99-zz-slipway.conf", settings))
	u.Service = append(u.Service, "ExecReload="+command)
	u.finish(command)
}

// prepareKernel returns the unit's lines that load the modules and raise the limit on inotify.
func (h *host) prepareKernel() []string {
	if h.c.AsFirstRelease {
		return []string{"ExecStartPre=modprobe --all overlay br_netfilter vxlan"}
	}
	if h.Facts.OS.Package(distro.Modules, h.Facts.Kernel) != "" {
		h.needs(distro.Modules)
	}
	// A limit that is higher already stays, which a line in sysctl.d could not say.
	const key = "fs.inotify.max_user_instances"
	raise := fmt.Sprintf("test $$(sysctl -n %[1]s) -ge %[2]d || sysctl -w %[1]s=%[2]d", key, inotifyInstances)
	return []string{
		"ExecStartPre=modprobe --all " + strings.Join(distro.KernelModules(), " "),
		"ExecStartPre=sh -c '" + raise + "'",
	}
}

// advertisedLinks returns the uplinks on which the kernel itself takes IPv6 routes from routers.
func (h *host) advertisedLinks() []string {
	if h.c.AsFirstRelease {
		return nil
	}
	ipv6, _ := h.Facts.Find(h.IPv6)
	links := slices.Compact([]string{h.Facts.DefaultLink, ipv6.Link})
	return slices.DeleteFunc(links, func(link string) bool { return !h.Facts.AcceptsRA[link] })
}
