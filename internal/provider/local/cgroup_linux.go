package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "slipway-"
)

// cgroupsPath places a container's cgroup. Under v1 it goes below Slipway's own, and so keeps to its limits.
// Under v2 a cgroup with processes can have no such children, and runc's choice would end with the login session.
func cgroupsPath(name string) string {
	if exists(cgroupRoot + "/cgroup.controllers") {
		return "/" + name
	}
	return name
}

// findCgroups returns the cgroups of that name in every hierarchy and all below them, parents first.
// It searches because the run that made them may itself have been in any cgroup.
func findCgroups(name string) []string {
	var dirs []string
	_ = filepath.WalkDir(cgroupRoot, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir(): // Cgroups come and go during the walk.
		case strings.Contains(path+"/", "/"+name+"/"):
			dirs = append(dirs, path)
		case strings.HasPrefix(entry.Name(), cgroupPrefix):
			return fs.SkipDir
		}
		return nil
	})
	return dirs
}

// removeCgroups kills every process in the named cgroups, frozen or not, and removes them.
func removeCgroups(ctx context.Context, name string) error {
	return poll(ctx, 2*time.Minute, func() error {
		dirs := findCgroups(name)
		for _, dir := range dirs {
			procs, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
			for field := range strings.FieldsSeq(string(procs)) {
				if pid, _ := strconv.Atoi(field); pid > 0 {
					_ = unix.Kill(pid, unix.SIGKILL) // If it survives, its cgroup cannot be removed.
				}
			}
		}
		// Under v1 a frozen process dies only once it is thawed.
		for _, dir := range dirs {
			if state := filepath.Join(dir, "freezer.state"); exists(state) {
				_ = os.WriteFile(state, []byte("THAWED"), 0o644)
			}
		}
		var first error
		for _, dir := range slices.Backward(dirs) {
			if err := os.Remove(dir); first == nil && !errors.Is(err, fs.ErrNotExist) {
				first = err
			}
		}
		return first
	})
}
