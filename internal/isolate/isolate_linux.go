// Package isolate runs a test binary in a network namespace of its own, with no route out.
package isolate

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
)

// outerEnv names the namespace that was left. Unlike a plain flag, it cannot pass the outside off as the inside.
const outerEnv = "SLIPWAY_TEST_OUTER_NETNS"

// Run is for TestMain: os.Exit(isolate.Run(prepare, m.Run)). It calls prepare with the machine's network, then
// runs this binary again without it, where it calls tests. What prepare puts in the environment carries over.
// The suite fails if the machine's own routes, firewall or mounts are not afterwards as they were before.
// Without root the suite is skipped loudly, which is a failure when CI=true.
func Run(prepare func() error, tests func() int) int {
	if os.Geteuid() != 0 {
		fmt.Fprintln(os.Stderr, "SKIPPED: this whole suite starts hosts, which needs root")
		if os.Getenv("CI") == "true" {
			return 1
		}
		return 0
	}
	code, err := run(prepare, tests)
	if err != nil {
		fmt.Fprintln(os.Stderr, "isolate:", err)
		return 1
	}
	return code
}

func run(prepare func() error, tests func() int) (int, error) {
	current, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return 0, err
	}
	parent, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", os.Getppid()))
	if outer := os.Getenv(outerEnv); outer != "" && outer == parent && outer != current {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
			return 0, err
		}
		return tests(), nil
	}
	if err := prepare(); err != nil {
		return 0, err
	}
	before, err := machineState()
	if err != nil {
		return 0, err
	}
	code, err := runInside(current)
	return code, errors.Join(err, checkMachineIs(before))
}

// runInside runs this binary again in a new network namespace, and returns its exit code.
func runInside(outer string) (int, error) {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), outerEnv+"="+outer)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // Pdeathsig follows the thread that forked.
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
		return cmd.ProcessState.ExitCode(), nil
	}
	return 0, err
}
