package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"slipway/internal/progress"
)

// A program is one that the provider runs, with the Debian package that has it.
type program struct{ name, pkg string }

func needRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("the local provider needs root, to make containers and a bridge: run the command again with sudo")
	}
	return nil
}

func needPrograms(programs ...program) error {
	var names, packages []string
	for _, p := range programs {
		if _, err := exec.LookPath(p.name); err != nil {
			names, packages = append(names, p.name), append(packages, p.pkg)
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("the local provider needs %s on PATH: on Debian or Ubuntu, run `apt-get install %s`",
			strings.Join(names, ", "), strings.Join(packages, " "))
	}
	return nil
}

func checkMachine() error {
	if err := needRoot(); err != nil {
		return err
	}
	return needPrograms(program{"runc", "runc"}, program{"nft", "nftables"}, program{"mount", "mount"})
}

// command makes a child that the terminal's signals miss, and that dies with Slipway so as not to race the next run.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	return cmd
}

func wait(ctx context.Context, cmd *exec.Cmd) error {
	// Pdeathsig follows the thread that forked, so that thread must outlive the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func run(ctx context.Context, name string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := command(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := wait(ctx, cmd); err != nil {
		return "", fmt.Errorf("%s: %w: %s", name, err, lastLines(stderr.String()))
	}
	return stdout.String(), nil
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-12):], "\n")
}

// poll calls try until it succeeds, and gives its last error if that takes too long.
func poll(ctx context.Context, limit time.Duration, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// A sysctl is the path of a kernel setting under /proc/sys.
type sysctl string

func (s sysctl) on() bool {
	value, err := os.ReadFile("/proc/sys/" + string(s))
	return err == nil && strings.TrimSpace(string(value)) != "0"
}

func (s sysctl) set(value string) error {
	return os.WriteFile("/proc/sys/"+string(s), []byte(value), 0o644)
}

// loadBridgeFilter loads the one module that Services need and the kernel does not load on demand.
func loadBridgeFilter(ctx context.Context) error {
	if exists("/proc/sys/net/bridge") {
		return nil
	}
	if _, err := run(ctx, "modprobe", "br_netfilter"); err != nil {
		return fmt.Errorf("local hosts need the kernel module br_netfilter; install it and the package kmod: %w", err)
	}
	// The module starts filtering the machine's own bridges, which it did not before.
	var errs []error
	for _, family := range []sysctl{"iptables", "ip6tables", "arptables"} {
		errs = append(errs, ("net/bridge/bridge-nf-call-" + family).set("0"))
	}
	return errors.Join(errs...)
}

// raiseInotifyLimit makes room for the hosts, which all share root's allowance. The kernel's default is 128.
func raiseInotifyLimit(report progress.Reporter) {
	const key, enough, raised = "fs/inotify/max_user_instances", 1024, "8192"
	text, _ := os.ReadFile("/proc/sys/" + key)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || limit >= enough {
		return
	}
	if err := sysctl(key).set(raised); err != nil {
		report.Note("the hosts may run out of inotify instances: set fs.inotify.max_user_instances to %s (%v)",
			raised, err)
		return
	}
	report.Note("raised fs.inotify.max_user_instances from %d to %s, until this machine reboots", limit, raised)
}
