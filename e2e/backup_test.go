//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestBackupAndRestore(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	c := newSite(t).cluster(t, "saved", strings.Replace(localSpec(3, 2), "local: {}", "local: {subnet: 198.18.40.0/24}", 1))
	c.up(t)
	c.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=k=value").ok(t)
	c.kubectl(t, "label", "node", "compute-1", "by=hand").ok(t)
	token, admin := c.kubectl(t, "create", "token", "default").ok(t), c.withKubeconfig(t, readFile(t, c.kubeconfig()))
	wantText(t, c.slipway(t, "backup", "one").stderr, "keep a copy elsewhere")
	wantText(t, c.slipway(t, "status").ok(t), "The newest backup is")
	file := readFile(t, filepath.Join(c.dir, "one"))
	wantText(t, file[:20], "age-encryption.org")
	asBefore := func(t *testing.T, c *cluster) {
		t.Helper()
		server := "--server=" + c.healthy(t).Endpoint
		wantText(t, admin.kubectl(t, server, "get", "secret", "kept", "-o", "yaml").ok(t)+admin.kubectl(t, server, "get", "nodes", "-l", "by=hand").ok(t), encode("value"), "compute-1")
		admin.kubectl(t, server, "get", "configmap", "later").fails(t, "not found")
		wantText(t, c.withKubeconfig(t, "").kubectl(t, server, "--insecure-skip-tls-verify", "--token", token, "auth", "whoami").ok(t), "system:serviceaccount:default:default")
		wantText(t, c.slipway(t, "status", "--deep").ok(t), "All is well")
		c.wantEmptyPlan(t)
	}

	c.step(t, "refusals", func(t *testing.T, c *cluster) {
		before := c.snapshot(t)
		writeFile(t, filepath.Join(c.dir, "cut"), file[:len(file)-1])
		c.slipway(t, "restore", "cut", "--yes").fails(t, "cut short", "nothing was changed")
		c.slipway(t, "restore", "one", "--yes", "--set", "protect=true").fails(t, "protected")
		c.slipway(t, "backup", "one").fails(t, "not overwritten")
		c.wantUntouched(t, before)
	})
	c.step(t, "after the quorum is lost", func(t *testing.T, c *cluster) {
		c.kubectl(t, "create", "configmap", "later").ok(t)
		for _, name := range []string{"master-2", "master-3"} {
			c.host(t, name).sh(t, "systemctl stop etcd; rm -r /var/lib/etcd/member").ok(t)
		}
		c.slipway(t, "up", "--yes").fails(t, "etcd has no quorum", "slipway restore")
		held := c.host(t, "master-2").gate(t, "mv", "*.restoring*", beforeItRuns)
		run := c.start(t, "restore", "one", "--yes")
		held.await(t, run, 1)
		run.stop(t, os.Kill)
		held.abandon(t)
		c.slipway(t, "up", "--yes").fails(t, "a restore was cut short")
		t.Log(c.slipway(t, "restore", "one", "--yes").ok(t))
		asBefore(t, c)
		c.host(t, "master-1").sh(t, "ls /var/lib/etcd/.member-until-*/snap/db /var/lib/slipway/record.json-until-*").ok(t)
	})
	c.step(t, "on new machines", func(t *testing.T, c *cluster) {
		c.slipway(t, "down", "--yes").ok(t)
		c.edit(t, "198.18.40.0", "198.18.41.0")
		c.edit(t, "[worker], count: 2", "[worker], count: 1")
		t.Log(c.colleague(t).slipway(t, "restore", "one", "--yes").ok(t))
		writeFile(t, c.kubeconfig(), c.slipway(t, "kubeconfig").ok(t))
		c.wantNodes(t, "compute-1", "master-1", "master-2", "master-3")
		asBefore(t, c)
		list := decode[struct {
			Metadata struct {
				ResourceVersion int64 `json:",string"`
			}
		}](t, c.kubectl(t, "get", "--raw", "/api/v1/configmaps").ok(t))
		if list.Metadata.ResourceVersion < 1e9 {
			t.Errorf("the revision is only %d", list.Metadata.ResourceVersion)
		}
	})
	c.step(t, "another cluster", func(t *testing.T, c *cluster) {
		c.slipway(t, "down", "--yes").ok(t)
		c.spec = strings.NewReplacer("count: 3", "count: 1", "count: 2", "count: 0").Replace(c.spec)
		c.configure(t, "")
		c.up(t)
		c.slipway(t, "restore", "one", "--yes").fails(t, "carry another cluster")
	})
	c.step(t, "on a schedule", scheduledBackups)
}

func scheduledBackups(t *testing.T, c *cluster) {
	h, key := c.host(t, "master-1"), filepath.Join(c.dir, "key")
	public := here(t, "ssh-keygen -q -t ed25519 -N '' -f "+key+"; cat "+key+".pub").ok(t)
	c.startWithInput(t, here(t, `base64 "$(command -v age)"`).ok(t), "ssh", h.name, "--", "base64 -d >/usr/local/bin/age; chmod +x /usr/local/bin/age").wait().ok(t)
	t.Setenv("BUCKET", "/srv/away")
	c.configure(t, fmt.Sprintf(`backup: {schedule: "*:*:0/3", keep: 2, recipients: [%q], env: {TO: {fromEnv: BUCKET}}, copy: 'mkdir -p "$TO"; cp "$1" "$TO"'}`, public))
	c.up(t)
	c.wantEmptyPlan(t)
	eventually(t, time.Minute, "three backups have been copied, and two kept", func() error {
		return h.sh(t, `journalctl -n 5 -u slipway-backup; test "$(ls /srv/away | wc -l)" -ge 3; test "$(ls /var/backups/slipway | wc -l)" = 2`).err()
	})
	wantText(t, c.slipway(t, "status").ok(t), "The newest backup is")
	writeFile(t, filepath.Join(c.dir, "timed"), c.ssh(t, h.name, `cat "$(ls /srv/away/* | head -n 1)"`).stdout)
	c.configure(t, "")
	c.up(t, "--yes")
	wantNoText(t, h.sh(t, "systemctl list-timers --all").ok(t), "slipway-backup")

	c.kubectl(t, "create", "configmap", "later").ok(t)
	c.slipway(t, "restore", "timed", "--yes").fails(t, "--identity")
	c.slipway(t, "restore", "timed", "--yes", "--identity", key).ok(t)
	c.kubectl(t, "get", "configmap", "later").fails(t, "not found")
}
