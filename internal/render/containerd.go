package render

import (
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/release"
)

const containerdConfig = "/etc/containerd/config.toml"

func containerd(h *host) {
	u := h.unit("containerd", desired.Runtime, "containerd container runtime")
	u.Type, u.After = "notify", []string{"slipway-kernel"}
	// Pods outlive a restart of containerd.
	u.Service = append(u.Service, "Delegate=yes", "KillMode=process", "TasksMax=infinity")
	u.protect()
	u.needsDataDisk()
	u.proxied()
	// A running pod's shim finds runc by this path long after its own version is gone.
	u.env("PATH", layout.BinDir+":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
	for _, f := range h.software(release.Runc).Files {
		u.Inputs = append(u.Inputs, h.link(release.Runc, f.Name))
	}
	u.Inputs = append(u.Inputs, h.link(release.Containerd, "containerd-shim-runc-v2"))
	// So that a runc which cannot run fails the gate, and not the next pod.
	u.Service = append(u.Service, "ExecStartPre="+layout.BinDir+"/runc --version")
	h.link(release.Containerd, "ctr")

	config := h.template("containerd.toml", struct {
		*facts.Host
		Pause, CNIDir, RegistryDir string
		SystemdCgroup              bool
	}{h.Facts, h.software(release.Pause).Image, desired.SoftwareDir(h.software(release.CNI)), layout.RegistryDir,
		h.Facts.CgroupDriver() == "systemd"})
	if users := h.Settings.Containerd.Config; len(users) > 0 {
		// containerd would otherwise start without a plugin that rejects its settings, and so pass for healthy.
		const required = "required_plugins = ['io.containerd.grpc.v1.cri']\n"
		config = h.configured(tomlFormat, required+config, users)
	}
	u.run(u.program(release.Containerd, "containerd"), flags{
		"config":    u.reads(public(containerdConfig, config)),
		"log-level": u.logLevel(),
	}, h.Settings.Containerd.Flags)
}
