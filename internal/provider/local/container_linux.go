package local

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// A container is a host or the balancer: an overlay on the cluster's base, run by runc, with a link to the bridge.
type container struct {
	cluster *cluster
	name    string // runc's name for it
	dir     string // runc's bundle
	address netip.Addr
	// addresses are by isolated network.
	addresses map[string]netip.Addr
}

func (c *cluster) containers() []container {
	all := []container{c.balancer()}
	for _, m := range c.Machines {
		all = append(all, c.host(m))
	}
	return all
}

func (ct container) path(elem ...string) string { return filepath.Join(ct.dir, filepath.Join(elem...)) }

// runPath exists from the first step of starting to the last of stopping.
func (ct container) runPath(elem ...string) string {
	return ct.cluster.runPath("containers", ct.name, filepath.Join(elem...))
}

func (ct container) cgroup() string { return cgroupPrefix + ct.cluster.ID + "-" + ct.name }

// A process is told from any other that has had its number.
type process struct {
	PID   int    `json:"pid"`
	Boot  string `json:"boot"`
	Start string `json:"start"`
}

// findProcess returns the zero process if pid has ended.
func findProcess(pid int) process {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// See proc_pid_stat(5): the state and the start time are the 1st and 20th fields after the name.
	fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
	if len(fields) < 20 || fields[0] == "Z" {
		return process{}
	}
	return process{pid, strings.TrimSpace(string(boot)), fields[19]}
}

// pid returns the container's first process, or 0 unless it was started in full and still lives.
func (ct container) pid() int {
	var started process
	if readJSON(ct.runPath("started.json"), &started) != nil || findProcess(started.PID) != started {
		return 0
	}
	return started.PID
}

// The overlay is mounted in a namespace that only the container keeps alive, so the machine never sees it.
// Relative paths spare the mount options any escaping.
const createScript = `mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work,index=off" overlay rootfs || {
	echo "cannot mount an overlay here: set SLIPWAY_LOCAL_DIR to a folder on ext4, XFS or Btrfs"
	exit 1
}
shift
exec runc "$@"`

// start runs the container afresh, with the files that it had.
func (ct container) start(ctx context.Context, config *specs.Spec) error {
	if err := ct.stop(ctx); err != nil {
		return err
	}
	base, err := filepath.Rel(ct.dir, ct.cluster.path(baseDir))
	if err != nil {
		return err
	}
	if err := errors.Join(
		makeDir(ct.runPath(), 0o700), makeDir(ct.dir, 0o700),
		makeDir(ct.path("upper"), 0o755), makeDir(ct.path("work"), 0o700), makeDir(ct.path("rootfs"), 0o755),
		writeJSON(ct.path("config.json"), config),
	); err != nil {
		return err
	}
	// The container inherits runc's output, so that has to be a file and not our pipe.
	console, err := os.Create(ct.path("console.log"))
	if err != nil {
		return err
	}
	defer func() { _ = console.Close() }()
	root := "--root=" + ct.cluster.runPath("runc")
	create := command(ctx, "sh", "-c", createScript, "sh", base, root, "create", "--pid-file="+ct.runPath("pid"), ct.name)
	create.Dir, create.Stdout, create.Stderr = ct.dir, console, console
	create.Env = []string{"PATH=" + os.Getenv("PATH")} // runc would act on NOTIFY_SOCKET and LISTEN_FDS.
	create.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	if err := wait(ctx, create); err != nil {
		return ct.withConsole(err)
	}
	var pid int
	if err := readJSON(ct.runPath("pid"), &pid); err != nil {
		return err
	}
	for _, cable := range ct.cables() {
		if err := cable.plug(pid); err != nil {
			return err
		}
	}
	if _, err := run(ctx, "runc", root, "start", ct.name); err != nil {
		return err
	}
	started := findProcess(pid)
	if started.PID == 0 {
		return ct.withConsole(errors.New("its first process ended at once"))
	}
	return writeJSON(ct.runPath("started.json"), started)
}

func (ct container) withConsole(err error) error {
	output, _ := os.ReadFile(ct.path("console.log"))
	if len(output) == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s", err, lastLines(string(output)))
}

// stop ends the container and removes all of it but its files. It goes by cgroup rather than through runc,
// which does not know of a container whose creation was killed.
func (ct container) stop(ctx context.Context) error {
	if !exists(ct.path("config.json")) && !exists(ct.runPath()) {
		return nil
	}
	if err := ignoreAbsent(os.Remove(ct.runPath("started.json"))); err != nil {
		return err
	}
	if err := removeCgroups(ctx, ct.cgroup()); err != nil {
		return fmt.Errorf("stop %s: %w", ct.name, err)
	}
	for _, cable := range ct.cables() {
		if err := removeLink(cable.link); err != nil {
			return err
		}
	}
	if err := removeTree(ct.cluster.runPath("runc", ct.name)); err != nil {
		return err
	}
	return removeTree(ct.runPath())
}
