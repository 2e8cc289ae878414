//go:build e2e

package e2e

import (
	"os"
	"testing"
)

func TestOwnServersFail(t *testing.T) {
	r := newRack(t, "a", "b", "c", "d")
	r.servers["a"].sh(t, "hostname Alpha").ok(t)
	c := r.cluster(t, "pools: {master: {roles: [control-plane, etcd]}}\n")
	list := func(names ...string) {
		hosts := "hosts:\n"
		for _, name := range names {
			hosts += r.fill("  " + name + ": {pool: master, address: ${" + name + "}}\n")
		}
		c.configure(t, hosts)
	}
	list("a", "b", "c")
	before := r.state(t)

	c.step(t, "down twice, after an install that had hardly begun", func(t *testing.T, c *cluster) {
		held := r.servers["b"].gate(t, "tar", "-xpf*", beforeItRuns)
		run := c.start(t, "up")
		held.await(t, run, 1)
		run.stop(t, os.Kill)
		held.abandon(t)
		c.slipway(t, "down", "--yes").ok(t)
		wantText(t, c.slipway(t, "down", "--yes").ok(t), "nothing to remove")
		r.wantCleaned(t, before, "/usr/local/sbin")
	})
	c.up(t)
	c.wantNodes(t, "alpha", "b", "c")
	first := storedKeys(t, r.servers["a"].host)

	c.step(t, "a member is wiped, and keeps its address", func(t *testing.T, c *cluster) {
		r.servers["b"].sh(t, "systemctl stop etcd; rm -r /var/lib/etcd/member "+recordFile).ok(t)
		wantText(t, c.up(t, "--yes").stderr, "its data is gone")
		if s := c.healthy(t); len(s.Etcd) != 3 || storedKeys(t, r.servers["b"].host) != first {
			t.Errorf("it is not the same cluster: %+v", s)
		}
	})
	c.step(t, "the first host is switched off, and dropped for another", func(t *testing.T, c *cluster) {
		r.servers["a"].runc(t, "kill", "a", "KILL").ok(t)
		delete(r.servers, "a")
		list("b", "c", "d")
		wantText(t, c.up(t, "--yes", "--allow-delete").stderr, "a does not answer and will not be cleaned")
		c.wantNodes(t, "b", "c", "d")
		if s := c.healthy(t); len(s.Etcd) != 3 {
			t.Errorf("etcd has %+v", s.Etcd)
		}
	})
	c.step(t, "down without an API", func(t *testing.T, c *cluster) {
		c.slipway(t, "exec", "--all", "--", "sudo systemctl stop etcd kube-api-proxy").ok(t)
		c.slipway(t, "down", "--yes").ok(t)
		r.wantCleaned(t, before, "/usr/local/sbin", "a: ")
	})
}
