package facts

import (
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/layout"
)

// OS is a host's distribution.
type OS struct {
	// Distribution is empty for one that Slipway does not know.
	distro.Distribution
	Version, PrettyName string
}

// A Mount is the file system that holds a folder.
type Mount struct {
	Point string
	// Free is in bytes.
	Free   int64
	NoExec bool
}

// NeighbourLimits are the kernel's gc_thresh2, above which it soon drops entries, and gc_thresh3, the most it keeps.
type NeighbourLimits struct{ Soft, Hard int64 }

// mountedFolders are those whose file systems a host reports, in this order.
func mountedFolders() []string {
	return []string{
		varLib, layout.SoftwareDir, layout.StateDir, layout.KubeletDir, layout.ContainerdDir, layout.EtcdData,
	}
}

const varLib = "/var/lib"

func parseOS(lines []string) OS {
	values := map[string]string{}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		values[key] = strings.Trim(value, `"'`)
	}
	version := values["VERSION_ID"]
	return OS{distro.Find(values["ID"], values["ID_LIKE"], version), version, values["PRETTY_NAME"]}
}

func (h *Host) readKernel(s sections) {
	for _, row := range s.rows("kernel", 2) {
		h.Kernel, h.Arch = row[0], strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(row[1])
	}
	h.MissingModules, h.KernelUninstalled = strings.Fields(s.text("modules")), s.set("flags")["kernel-gone"]
	h.Programs[distro.Modules] = len(h.MissingModules) == 0
	for _, row := range s.rows("limits", 5) {
		h.OpenFiles = number(row[4], 10)
	}
	// There is a pair of lines for IPv4, and one for IPv6. The higher limits count.
	for pair := range slices.Chunk(s["neighbours"], 2) {
		h.Neighbours.Soft = max(h.Neighbours.Soft, number(pair[0], 10))
		h.Neighbours.Hard = max(h.Neighbours.Hard, number(pair[len(pair)-1], 10))
	}
}

func (h *Host) readMounts(s sections) {
	// Of several mounts at one point, the last counts.
	noExec := map[string]bool{}
	for _, row := range s.rows("mounts", 4) {
		noExec[row[1]] = slices.Contains(strings.Split(row[3], ","), "noexec")
	}
	h.Mounts = map[string]Mount{}
	// df prints a heading, and then a row for each folder.
	if rows := s.rows("disks", 2); len(rows) == 1+len(mountedFolders()) {
		for i, folder := range mountedFolders() {
			free, point := rows[1+i][0], rows[1+i][1]
			h.Mounts[folder] = Mount{Point: point, Free: number(free, 10), NoExec: noExec[point]}
		}
	}
	h.DiskFree = h.Mounts[varLib].Free
}
