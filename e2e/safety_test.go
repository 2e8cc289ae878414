//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// TestSafety has the cases in which a run must refuse, or stop early, although it could go on.
func TestSafety(t *testing.T) {
	c := newSite(t).cluster(t, "safe", localSpec(1, 1))
	c.up(t)
	c.step(t, "a broken tunnel", brokenTunnel)
	c.step(t, "down without a login", downWithoutLogin)
	c.step(t, "a bare pod", barePod)
	c.step(t, "a bad reload", badReload)
}

func brokenTunnel(t *testing.T, c *cluster) {
	h, before := c.host(t, "master-1"), c.snapshot(t)
	undo := h.breakTunnels(t)
	r := c.slipway(t, "up", "--yes", "--set", "settings.etcd.flags.snapshot-count='5000'")
	r.fails(t, "master-1: sshd forbids forwarding", "nothing was changed", "the log of this run is")
	logFile := strings.TrimSpace(r.stderr[strings.LastIndex(r.stderr, " "):])
	wantText(t, readFile(t, logFile), "gather facts", "host=master-1")
	c.slipway(t, "status").fails(t)
	undo()
	c.wantUntouched(t, before)
}

func downWithoutLogin(t *testing.T, c *cluster) {
	c.up(t, "--set", "protect=true")
	undo := server{host: c.host(t, "master-1")}.stopSSH(t)
	c.slipway(t, "down", "--yes").fails(t, "may be protected", "--set protect=false", "nothing was removed")
	undo()
	c.up(t, "--set", "protect=false")
	c.wantReady(t, 2)
}

func barePod(t *testing.T, c *cluster) {
	c.importImage(t, "compute-1")
	c.kubectl(t, "run", "bare", "--image=slipway.invalid/busybox:test", "--image-pull-policy=Never",
		`--overrides={"spec": {"terminationGracePeriodSeconds": 0}}`, "--command", "--", "sleep", "9999").ok(t)
	c.kubectl(t, "wait", "pod/bare", "--for=condition=Ready").ok(t)
	reboot := []string{"reboot", "--yes", "--limit", "compute-1"}
	c.slipway(t, reboot...).fails(t, "default/bare", "--evict-bare-pods", "nothing was changed")
	c.kubectl(t, "get", "pod", "bare").ok(t)
	wantText(t, c.slipway(t, append(reboot, "--evict-bare-pods")...).stderr, "pod default/bare", "reboot: done")
	c.kubectl(t, "get", "pod", "bare").fails(t, "NotFound")
}

// badReload has the first host refuse the list of names that a new worker brings.
func badReload(t *testing.T, c *cluster) {
	held := c.host(t, "compute-1").gate(t, "systemctl", `"reload slipway-hosts"`, beforeItRuns)
	c.edit(t, "[worker], count: 1", "[worker], count: 2")
	run := c.start(t, "up", "--yes")
	held.await(t, run, 1)
	held.abandon(t)
	run.wait().fails(t, "compute-1: reload slipway-hosts", "its last good files are back")
	for _, name := range []string{"compute-1", "master-1"} {
		wantNoText(t, c.host(t, name).sh(t, "cat /etc/slipway/hosts /etc/hosts").ok(t), "compute-2")
	}
	c.up(t)
	c.wantReady(t, 3)
}
