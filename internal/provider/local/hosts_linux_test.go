//go:build e2e

package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slipway/internal/provider"
	"slipway/internal/provider/providertest"
	"slipway/internal/spec"
)

func TestContract(t *testing.T) {
	s := newSite(t)
	providertest.Run(t, providertest.Site{
		New: s.provider, Resources: s.resources, Balancer: true,
		Reach: func(t *testing.T, m provider.Machine) { equal(t, on(t, m, "uname -n"), m.Name) },
	})
}

func TestHost(t *testing.T) {
	s := newSite(t)
	fleet := s.apply("demo", want("node-1", "node-2"))
	one, two := fleet.Machines[0], fleet.Machines[1]
	for script, expected := range map[string]string{
		"systemctl is-system-running --wait || systemctl --failed":                     "running",
		"systemctl is-enabled haproxy keepalived || true":                              "disabled\ndisabled",
		"cat /etc/resolv.conf; echo 198.18.9.9 a >>/etc/hosts; getent hosts a | wc -l": "1",
		"cat /proc/sys/kernel/panic; echo 1 >/proc/sys/net/ipv4/ip_forward":            "10",
		"findmnt -no OPTIONS /proc/sys | cut -c1-2; findmnt -no PROPAGATION /":         "ro\nshared",
		"setpriv -d | grep -cE 'sys_(boot|time|module|rawio)' || true":                 "0",
		"stat -fc %T /var/lib/containerd /opt/slipway | grep -c overlay || true":       "0",
		"python3 -c 'import json, ssl, zipfile, ctypes, multiprocessing'":              "",
		"ping -qc1 " + two.Address + " >/dev/null; sudo -n id -un 2>/dev/null":         "root",
	} {
		if got := on(t, one, script); got != expected {
			t.Errorf("%s: got %q, want %q", script, got, expected)
		}
	}
	// The files have other names under cgroup v1 and v2.
	const limits = "cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes pids/pids.max 2>/dev/null || " +
		"cat memory.max pids.max"
	var memory, tasks int64
	_, err := fmt.Sscan(on(t, one, limits), &memory, &tasks)
	if err != nil || memory > hostMemory() || tasks != maxHostTasks {
		t.Errorf("a host may use %d bytes and %d tasks: %v", memory, tasks, err)
	}
	if id := on(t, one, "cat /etc/machine-id"); id == on(t, two, "cat /etc/machine-id") {
		t.Errorf("both hosts have machine-id %s", id)
	}
}

func TestRebootKeepsDataWithoutTheCache(t *testing.T) {
	s := newSite(t)
	before := s.apply("demo", want("node-1"))
	on(t, before.Machines[0], "echo a >/etc/kept; echo b >/var/lib/etcd/kept; echo '# mine' >/etc/resolv.conf")

	c := s.cluster("demo")
	sh(t, `for name in $(runc --root "$1/runc" list -q); do runc --root "$1/runc" delete -f "$name"; done
		rm -r "$1"; ip link del "$2"; nft flush ruleset`, c.runPath(), c.bridge())

	p := must(New(&spec.Cluster{Name: "demo"}, Options{Dir: s.dir, CacheDir: t.TempDir()}))
	stopped := must(p.List(t.Context()))
	equal(t, stopped.Machines[0].State, provider.Stopped)
	equal(t, stopped.Balancer, provider.Balancer{})
	equal(t, stopped.Repairs, []string{"firewall", "bridge " + c.bridge()})
	if other := s.apply("other", provider.Want{UID: "other"}); s.cluster("other").Subnet == c.Subnet {
		t.Errorf("cluster %s took the subnet of a stopped one", other.UID)
	}

	equal(t, must(p.Apply(t.Context(), want("node-1"))), before)
	equal(t, on(t, before.Machines[0], "cat /etc/kept /var/lib/etcd/kept /etc/resolv.conf"), "a\nb\n# mine")
}

func TestLostBridgeIsMendedWithoutARestart(t *testing.T) {
	s := newSite(t)
	fleet := s.apply("demo", want("node-1"))
	on(t, fleet.Machines[0], "echo same boot >/run/mark")
	sh(t, "ip link del $1", s.cluster("demo").bridge())
	equal(t, s.apply("demo", want("node-1")), fleet)
	equal(t, on(t, fleet.Machines[0], "cat /run/mark"), "same boot")
}

func TestFrozenHostIsLeftBeAndDestroyed(t *testing.T) {
	s := newSite(t)
	fleet := s.apply("demo", want("node-1"))
	on(t, fleet.Machines[0], "true")
	c := s.cluster("demo")
	pid := c.host(c.Machines[0]).pid()
	s.runc("pause", "node-1")
	equal(t, s.apply("demo", want("node-1")), fleet)
	equal(t, c.host(c.Machines[0]).pid(), pid)
	equal(t, s.provider("demo").Destroy(t.Context(), "test"), nil)
	equal(t, findProcess(pid), process{})
}

func TestKilledRunsAreFinished(t *testing.T) {
	s := newSite(t)
	killUntilDone := func(verb string) {
		for limit := 10 * time.Millisecond; ; limit += limit / 4 {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			cmd := exec.CommandContext(ctx, "/proc/self/exe", verb, s.dir)
			out, _ := cmd.CombinedOutput()
			cancel()
			if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
				equal(t, string(out), "")
				return
			}
		}
	}
	killUntilDone("apply")
	fleet := must(s.provider("demo").List(t.Context()))
	equal(t, len(fleet.Machines), 2)
	for _, m := range fleet.Machines {
		equal(t, on(t, m, "uname -n"), m.Name)
	}
	s.resources()
	killUntilDone("destroy")
	equal(t, len(must(os.ReadDir(s.dir))), 0)
}

func TestTwoAtOnceMakeOneCluster(t *testing.T) {
	s := newSite(t)
	var jobs []func() error
	for _, uid := range []string{"a", "b"} {
		jobs = append(jobs, func() error {
			_, err := s.provider("demo").Apply(t.Context(), provider.Want{UID: uid})
			return err
		})
	}
	equal(t, strings.Count(fmt.Sprint(provider.Together(jobs...)), "another run has made it"), 1)
}

func TestDestroyStopsAtAMount(t *testing.T) {
	s := newSite(t)
	s.apply("demo", want("node-1"))
	mine, at := t.TempDir(), s.cluster("demo").path(machinesDir, "node-1", "volumes", "etcd")
	sh(t, `touch "$1/precious"; mount --bind "$1" "$2"`, mine, at)
	defer sh(t, `umount "$1"`, at)
	failsWith(t, s.provider("demo").Destroy(t.Context(), "test"), "unmount it")
	equal(t, exists(filepath.Join(mine, "precious")), true)
}

func BenchmarkList(b *testing.B) {
	s := newSite(b)
	for _, m := range s.apply("demo", want("node-1", "node-2", "node-3")).Machines {
		on(b, m, "true")
	}
	for b.Loop() {
		if fleet := must(s.provider("demo").List(b.Context())); len(fleet.Machines) != 3 {
			b.Fatal("no fleet")
		}
	}
}

func BenchmarkThreeHostsUntilSSH(b *testing.B) {
	s := newSite(b)
	for b.Loop() {
		for _, m := range s.apply("demo", want("node-1", "node-2", "node-3")).Machines {
			on(b, m, "true")
		}
		b.StopTimer()
		equal(b, s.provider("demo").Destroy(b.Context(), "test"), nil)
		b.StartTimer()
	}
}
