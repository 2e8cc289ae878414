//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The steps share one cluster. Each leaves it healthy, and needs only "up" to have run.
func TestCoreHighlyAvailable(t *testing.T) {
	c := newSite(t).cluster(t, "ha", localSpec(3, 2))
	if !c.step(t, "up", firstUp) {
		return
	}
	c.step(t, "commands", commands)
	c.step(t, "workloads", workloads)
	c.step(t, "a default-deny policy allows DNS", defaultDeny)
	c.step(t, "secrets are encrypted", secretsAreEncrypted)
	c.step(t, "strangers are refused", strangersAreRefused)
	c.step(t, "keys stay where they belong", keysStayPut)
	c.step(t, "second up", secondUp)
	c.step(t, "drift", drift)
	c.step(t, "control plane unreachable", controlPlaneUnreachable)
	c.step(t, "lock and Ctrl-C", lockAndInterrupt)
	c.step(t, "killed before a restart", killedBeforeRestart)
	c.step(t, "killed applying objects", killedApplyingObjects)
	c.step(t, "mistyped flag", mistypedFlag)
	c.step(t, "first host frozen", func(t *testing.T, c *cluster) { outlives(t, c, "master-1", host.freeze) })
	c.step(t, "down", downLeavesNothing)
}

func firstUp(t *testing.T, c *cluster) {
	r := c.up(t)
	c.wantReady(t, 5)
	wantText(t, r.stdout+r.stderr, "kubectl")
	wantText(t, r.stderr, "gets Kubernetes "+prebuilt+", the newest that the packages source has prebuilt")
	if !regexp.MustCompile(`(?m)^\[ *[0-9.ms]+\] master-1: send files: done \(`).MatchString(r.stderr) || strings.Contains(r.stderr, "\x1b") {
		t.Errorf("progress in a pipe is not plain, timed lines:\n%s", r.stderr)
	}
	s := c.healthy(t)
	if s.Name != c.name || s.UID == "" || len(s.Hosts) != 5 || len(s.Etcd) != 3 {
		t.Errorf("status: %+v", s)
	}
}

func commands(t *testing.T, c *cluster) {
	var names []string
	for _, m := range c.machines(t) {
		names = append(names, m.Name)
		wantText(t, c.ssh(t, m.Name, "hostname; ip -o address").ok(t), m.Name, " "+m.Address+"/")
	}
	slices.Sort(names)
	if want := []string{"compute-1", "compute-2", "master-1", "master-2", "master-3"}; !slices.Equal(names, want) {
		t.Errorf("list shows %q, want %q", names, want)
	}

	if r := c.startWithInput(t, "sent", "ssh", "compute-1", "--", "cat;", "exit", "7").wait(); r.stdout != "sent" || r.code != 7 {
		t.Errorf("ssh does not pass input and exit code on: %+v", r)
	}

	out := c.slipway(t, "exec", "--role", "worker", "--", "echo ran-on-$(hostname)").ok(t)
	wantText(t, out, "ran-on-compute-1", "ran-on-compute-2")
	if strings.Contains(out, "ran-on-master") {
		t.Errorf("exec went beyond its role:\n%s", out)
	}
	if r := c.slipway(t, "exec", "--all", "--", "test $(hostname) != master-2"); r.code == 0 {
		t.Error("exec succeeds although the command failed on one host")
	}
}

func TestDedicatedEtcd(t *testing.T) {
	c := newSite(t).cluster(t, "apart", `provider: {local: {}}
pools:
  master: {roles: [control-plane], count: 1}
  etcd: {roles: [etcd], count: 3}
  compute: {roles: [worker], count: 1}
`)
	c.up(t)
	c.wantReady(t, 2)
	c.wantEmptyPlan(t)
	if s := c.healthy(t); len(s.Etcd) != 3 {
		t.Errorf("etcd's members: %+v", s.Etcd)
	}
	for _, h := range c.hosts(t) {
		want := strings.HasPrefix(h.name, "etcd-")
		if runs := h.sh(t, "systemctl is-active etcd").code == 0; runs != want || h.has(t, pki+"etcd/peer.key") != want {
			t.Errorf("%s: etcd runs: %t; want it and its key: %t", h.name, runs, want)
		}
	}
	keysStayPut(t, c)
	c.deployWeb(t, "compute-1")
	c.wantWeb(t)
	downLeavesNothing(t, c)
}
