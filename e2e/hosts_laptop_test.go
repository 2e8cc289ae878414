//go:build e2e

package e2e

import (
	"os"
	"testing"
)

// TestHostsLaptop is a newcomer's first try, on cgroup v2 and with the kernel's default limits.
// The cache is filled and the source is named, since there is no network.
func TestHostsLaptop(t *testing.T) {
	r := newRack(t)
	laptop := r.startVM(t, vmOptions{image: hostImage(t, "forky"), ownTime: true, disk: os.Getenv("SLIPWAY_CACHE_DIR")})
	laptop.awaitSSH(t)
	wantText(t, laptop.sh(t, `cloud-init status --wait || true
		apt-get -q update; apt-get -qy install runc nftables
		mkdir -p ~/.cache/slipway; mount /dev/vdc ~/.cache/slipway
		stat -f -c %T /sys/fs/cgroup; sysctl fs.inotify.max_user_instances`).ok(t),
		"cgroup2fs", "max_user_instances = 128")
	laptop.copy(t, os.Getenv(binaryEnv), "/usr/bin/slipway")

	up := laptop.sh(t, "cd; slipway init && slipway up --set source=packages")
	t.Log(up.ok(t))
	wantText(t, up.stdout+up.stderr, "3 nodes Ready", "raised fs.inotify.max_user_instances")
	wantText(t, laptop.sh(t, "find /sys/fs/cgroup/slipway-* -maxdepth 1").ok(t), "kubepods.slice")
	laptop.sh(t, "cd; slipway down --yes; ! ls /sys/fs/cgroup | grep slipway-").ok(t)
}
