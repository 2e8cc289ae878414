//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func secondUp(t *testing.T, c *cluster) {
	objects := func() string {
		return c.kubectl(t, "get", "-n", "kube-system", "configmap/coredns", "deployment/coredns",
			"-o", "jsonpath={.items[0].metadata.resourceVersion} {.items[1].metadata.generation}").ok(t)
	}
	before, objectsBefore := c.snapshot(t), objects()
	for _, operator := range []*cluster{c, c.colleague(t)} {
		operator.wantEmptyPlan(t)
		operator.slipway(t, "plan", "--detailed-exitcode").ok(t)
		operator.up(t)
	}
	c.wantUntouched(t, before)
	if now := objects(); now != objectsBefore {
		t.Errorf("CoreDNS went from versions %s to %s", objectsBefore, now)
	}
}

func drift(t *testing.T, c *cluster) {
	c.step(t, "edited file", func(t *testing.T, c *cluster) {
		const file = "/var/lib/kubelet/config.yaml"
		h := c.host(t, "compute-1")
		original := h.sh(t, "cat "+file).ok(t)
		h.sh(t, "sed -i 's/^maxPods: .*/maxPods: 7/' "+file).ok(t)
		c.slipway(t, "up").fails(t, "--yes")
		wantText(t, repairs(t, c, h, "restart kubelet", "update "+file), "-maxPods: 7", "+maxPods: 110")
		if now := h.sh(t, "cat "+file).ok(t); now != original {
			t.Errorf("the file is now:\n%s", now)
		}
	})
	c.step(t, "edited secret", func(t *testing.T, c *cluster) {
		const file = "/etc/kubernetes/scheduler.conf"
		h := c.host(t, "master-2")
		key := h.sh(t, `grep -oP 'client-key-data"?: *"?\K[A-Za-z0-9+/]{100}' `+file).ok(t)
		h.sh(t, "sed -i '/client-key-data/a # typed-by-hand' "+file).ok(t)
		if shown := repairs(t, c, h, "restart kube-scheduler", "update "+file); strings.Contains(shown, key) || strings.Contains(shown, "typed-by-hand") {
			t.Errorf("a secret file's content is shown:\n%s", shown)
		}
	})
	c.step(t, "stopped unit", func(t *testing.T, c *cluster) {
		h := c.host(t, "compute-2")
		h.sh(t, "systemctl stop kube-proxy").ok(t)
		repairs(t, c, h, "start kube-proxy")
		h.sh(t, "systemctl is-active kube-proxy").ok(t)
	})
	c.step(t, "deleted binary", func(t *testing.T, c *cluster) {
		h := c.host(t, "master-3")
		program := h.sh(t, "ls /opt/slipway/*/*/kube-proxy").ok(t)
		sum := h.sh(t, "sha256sum "+program+"; rm "+program).ok(t)
		repairs(t, c, h, "create "+program)
		wantText(t, h.sh(t, "test -x "+program+"; sha256sum "+program).ok(t), sum)
	})
}

// repairs checks that the plan is exactly these changes, given as "VERB WHAT", and that `up` touches
// nothing else. It returns all that Slipway printed.
func repairs(t *testing.T, c *cluster, h host, changes ...string) string {
	t.Helper()
	text, data := c.slipway(t, "plan", "--detailed-exitcode"), c.slipway(t, "plan", "-o", "json").ok(t)
	if text.code != 2 {
		t.Errorf("plan --detailed-exitcode exits with %d, want 2", text.code)
	}
	var planned, touched []string
	for _, change := range changes {
		_, what, _ := strings.Cut(change, " ")
		wantText(t, text.stdout, h.name, what)
		planned, touched = append(planned, h.name+": "+change), append(touched, h.name+": "+what)
	}
	slices.Sort(planned)
	slices.Sort(touched)
	if got := decode[plan](t, data).lines(); !slices.Equal(got, planned) {
		t.Errorf("the plan is %q, want %q", got, planned)
	}

	before := c.snapshot(t)
	up := c.up(t, "--yes")
	// Any run that changes something is noted in the record.
	got := slices.DeleteFunc(c.snapshot(t).changedSince(before), func(key string) bool { return strings.HasSuffix(key, recordFile) })
	if !slices.Equal(got, touched) {
		t.Errorf("up touched %q, want %q", got, touched)
	}
	c.wantEmptyPlan(t)
	return text.stdout + text.stderr + data + up.stdout + up.stderr
}

func mistypedFlag(t *testing.T, c *cluster) {
	before := c.snapshot(t)
	c.slipway(t, "up", "--yes", "--set", "settings.apiServer.flags.audit-log-pth=none").
		fails(t, "master-1", "journalctl -u kube-apiserver", "unknown flag: --audit-log-pth")

	after := c.snapshot(t)
	for _, h := range c.hosts(t, "master") {
		c.kubectl(t, "--context", c.name+"-"+h.name, "get", "--raw", "/readyz").ok(t)
		if unit := h.name + ": kube-apiserver"; h.name != "master-1" && after[unit] != before[unit] {
			t.Errorf("%s was restarted although the first had failed", unit)
		}
	}
	// The controllers beside the failed server may have lost their leases, and need a moment.
	eventually(t, time.Minute, "the plan without the flag is empty", func() error { return c.slipway(t, "plan", "--detailed-exitcode").err() })
	c.healthy(t)
}
