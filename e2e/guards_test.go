//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"
)

// TestGuardLife takes one cluster through what could cost it its data or its keys. CI runs it.
func TestGuardLife(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	c := newSite(t).cluster(t, "guard", localSpec(3, 0))
	c.configure(t, `kubernetes: {version: "1.33"}`)
	c.up(t)
	c.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=k=value").ok(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *cluster)
	}{
		{"upgrade with rollback", upgradeWithRollback},
		{"CA rotation", replaceCAs},
		{"a dead control-plane host", replaceDeadHost},
		{"backup and restore", backUpAndRestore},
	} {
		if !c.step(t, step.name, step.run) {
			return
		}
		wantVoters(t, c)
		wantText(t, c.kubectl(t, "get", "secret", "kept", "-o", "yaml").ok(t), encode("value"))
	}
}

func upgradeWithRollback(t *testing.T, c *cluster) {
	c.configure(t, "kubernetes: {version: \"1.34\"}\nsettings: {apiServer: {flags: {no-such-flag: \"1\"}}}")
	c.slipway(t, "up", "--yes").fails(t, "master-1: restart kube-apiserver", "its last good files are back")
	for _, h := range c.hosts(t) {
		wantText(t, c.kubectl(t, "--context", c.name+"-"+h.name, "get", "--raw", "/version").ok(t), `"v1.33.`)
	}
	c.configure(t, `kubernetes: {version: "1.34"}`)
	c.up(t, "--yes")
	for _, h := range c.healthyNow(t).Hosts {
		wantText(t, h.Version, "v1.34.")
	}
}

func replaceCAs(t *testing.T, c *cluster) {
	old, before := c.withKubeconfig(t, readFile(t, c.kubeconfig())), storedKeys(t, c.host(t, "master-1"))
	c.slipway(t, "certs", "rotate", "ca", "--yes").ok(t)
	writeFile(t, c.kubeconfig(), c.slipway(t, "kubeconfig").ok(t))
	now := storedKeys(t, c.host(t, "master-1"))
	if now.CA == before.CA || now.EtcdCA == before.EtcdCA {
		t.Error("a CA is still the old one")
	}
	wantOneCA(t, c, now)
	old.kubectl(t, "--insecure-skip-tls-verify", "get", "nodes").fails(t)
}

func replaceDeadHost(t *testing.T, c *cluster) {
	dead := c.host(t, "master-1")
	before := storedKeys(t, dead)
	dead.runc(t, "kill", dead.name, "KILL").ok(t)
	eventually(t, 30*time.Second, "master-1 is dead", func() error {
		return here(t, fmt.Sprintf("runc --root %s state master-1 | grep stopped", dead.runcRoot)).err()
	})
	c.slipway(t, "node", "replace", "master-1", "--yes").ok(t)
	c.wantReady(t, 3)
	wantOneCA(t, c, before)
}

func backUpAndRestore(t *testing.T, c *cluster) {
	c.slipway(t, "backup", "saved").ok(t)
	c.kubectl(t, "delete", "secret", "kept").ok(t)
	c.slipway(t, "restore", "saved", "--yes").ok(t)
}
