package preflight

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/facts"
	"slipway/internal/layout"
)

// softwareDisk holds a control-plane host's programs twice, as it does during an upgrade.
const softwareDisk = 1024 * mib

// checkSystem refuses a new host on which the cluster's programs could not be installed or run.
func (h *hostCheck) checkSystem() {
	if refusal := h.OS.Refusal(); refusal != "" {
		h.fail("it runs %s, and %s", cmp.Or(h.OS.PrettyName, "an unknown system"), refusal)
	}
	if h.Arch != "amd64" && h.Arch != "arm64" {
		h.fail("its architecture is %s: use amd64 or arm64", h.Arch)
	}
	needs := [][2]string{{"systemctl", "systemd"}, {"ip", "iproute2"}, {"ss", "iproute2"}, {"flock", "util-linux"}}
	for _, need := range needs {
		if !h.Programs[need[0]] {
			h.fail("it has no %s: install %s", need[0], need[1])
		}
	}
	if h.Units["fapolicyd"].Active {
		h.fail("fapolicyd would stop the cluster's programs: turn it off with `systemctl disable --now fapolicyd`")
	}
	h.checkMounts()
	h.checkModules()
	h.checkDefaultRoute()
}

// checkDefaultRoute is needed because the kernel routes a connection before kube-proxy's rules can translate it.
func (h *hostCheck) checkDefaultRoute() {
	// A VPN's pair of /1 routes serves as well.
	isHalfOfAll := func(r facts.Route) bool { return r.To.Bits() == 1 }
	if h.as.IsNode() && h.DefaultLink == "" && !h.OtherDefaultRoute && !slices.ContainsFunc(h.Routes, isHalfOfAll) {
		h.fail("it has no default route, and so could not reach any Service: give it one, which need not lead anywhere")
	}
}

// checkMounts looks at the file systems from which programs run. Nothing runs from /tmp or /run.
func (h *hostCheck) checkMounts() {
	// Hooks run from the state folder, and many pods run programs that they have copied to a volume.
	folders := []string{layout.SoftwareDir, layout.StateDir}
	if h.as.IsNode() {
		folders = append(folders, layout.KubeletDir)
	}
	var noExec []string
	for _, folder := range folders {
		if mount := h.Mounts[folder]; mount.NoExec && !slices.Contains(noExec, mount.Point) {
			noExec = append(noExec, mount.Point)
			h.fail("%[1]s is mounted noexec, and programs must run from %[2]s: "+
				"run `mount -o remount,exec %[1]s`, and drop noexec from its line in /etc/fstab", mount.Point, folder)
		}
	}
	if mount, known := h.Mounts[layout.SoftwareDir]; known && mount.Free < softwareDisk {
		h.fail("it has %d MiB free on %s, and the programs in %s need %d: free some",
			mount.Free/mib, mount.Point, layout.SoftwareDir, softwareDisk/mib)
	}
}

func (h *hostCheck) checkModules() {
	if !h.as.IsNode() || h.Programs[distro.Modules] {
		return
	}
	switch {
	case h.KernelUninstalled:
		h.fail("it has no modules for the kernel that it runs, %s: reboot it into a kernel that is installed", h.Kernel)
	case h.OS.Package(distro.Modules, h.Kernel) == "":
		h.fail("its kernel %s lacks the modules %s: install the distribution's usual kernel, and reboot",
			h.Kernel, strings.Join(h.MissingModules, ", "))
	}
}
