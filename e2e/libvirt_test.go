//go:build e2e

package e2e

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"slipway/internal/provider/libvirt/libvirttest"
)

func TestLibvirt(t *testing.T) {
	site, root := libvirttest.Start(t)
	key := filepath.Join(t.TempDir(), "key")
	here(t, "ssh-keygen -q -t ed25519 -N '' -f "+key).ok(t)
	c := newSite(t).cluster(t, "vm", site+"ssh: {keyFile: "+key+"}\npools: {master: {roles: [control-plane, etcd], count: 1, machine: {memory: 4096, volume: 10}}}\n")
	c.limit = time.Hour
	up := c.up(t)
	t.Log(up.stdout)
	wantNoText(t, up.stderr, "pinned its key")
	name := c.machines(t)[0].Name
	c.wantReady(t, 1)
	c.deployWeb(t, name)
	c.wantWeb(t)
	wantText(t, c.ssh(t, name, "stat -f -c %T /sys/fs/cgroup; findmnt -no SOURCE /var/lib/etcd; systemctl list-units --type=slice").ok(t), "cgroup2fs", "/dev/vdc", "kubepods.slice")
	c.wantEmptyPlan(t)

	boot := func() result { return c.ssh(t, name, "cat /proc/sys/kernel/random/boot_id") }
	first := boot().ok(t)
	c.ssh(t, name, "sudo systemd-run --on-active=1 systemctl reboot").ok(t)
	eventually(t, 15*time.Minute, "the cluster is back by itself", func() error {
		time.Sleep(5 * time.Second)
		if now := boot(); now.err() != nil || now.ok(t) == first {
			return errors.New("the machine has not rebooted")
		}
		return c.inPod(t, "deployment/web", "timeout 20 wget -qO- http://web/name").err()
	})
	c.healthy(t)
	c.wantEmptyPlan(t)

	c.slipway(t, "down", "--yes").ok(t)
	if left := here(t, "cd "+root+"; find var/lib/libvirt/images etc/libvirt -name '*vm*' -o -name 'slipway*'").ok(t); left != "" {
		t.Errorf("left:\n%s", left)
	}
}
