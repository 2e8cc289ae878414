// Package libvirttest runs a real libvirtd that leaves no trace. The test must have a network namespace of its own.
package libvirttest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"slipway/internal/wait"
)

// The daemon gets its own folders and processes, and neither KVM nor cgroups.
const daemon = `
mount -t tmpfs none /run
for folder in /etc/libvirt /var/lib/libvirt /var/log/libvirt /var/cache/libvirt; do
	mkdir -p "$folder" ".$folder"
	mount --bind ".$folder" "$folder"
done
cp /etc/passwd /etc/group .
echo libvirt-qemu:x:64055:64055::/:/bin/false >>passwd && mount --bind passwd /etc/passwd
echo libvirt-qemu:x:64055: >>group && mount --bind group /etc/group
[ ! -e /dev/kvm ] || mount --bind /dev/null /dev/kvm
mount -t tmpfs none /sys/fs/cgroup
mount -t sysfs none /run && mount --bind /run/class/net /sys/class/net && mount --bind /run/devices/virtual/net /sys/devices/virtual/net && umount /run
printf 'unix_sock_dir = "%s"\nauth_unix_rw = "none"\nauth_unix_ro = "none"\n' "$PWD" >/etc/libvirt/libvirtd.conf
printf '%s\n' 'user = "root"' 'group = "root"' 'security_driver = "none"' 'stdio_handler = "file"' \
	'namespaces = []' 'cgroup_controllers = []' 'remember_owner = 0' >/etc/libvirt/qemu.conf
libvirtd 2>log &
wait`

// Start returns the spec's lines for a daemon that runs until the test ends, and the folder that stands for its root.
func Start(t *testing.T) (spec, root string) {
	t.Helper()
	image := os.Getenv("SLIPWAY_TEST_VM_IMAGE")
	if image == "" {
		t.Fatal("SLIPWAY_TEST_VM_IMAGE is not set: run `make test-libvirt`")
	}
	root = t.TempDir()
	cmd := exec.Command("unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", daemon)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = root, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, _ = cmd.Process.Kill(), cmd.Wait(); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(root, "log"))
			t.Logf("libvirtd said:\n%s", log[max(0, len(log)-3000):])
		}
	})
	socket := filepath.Join(root, "libvirt-sock")
	if err := wait.For(t.Context(), time.Minute, func(context.Context) error {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			return err
		}
		return conn.Close()
	}); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("provider: {libvirt: {uri: %q, emulate: true}}\nmachine: {image: %q}\n", "qemu:///system?socket="+socket, image), root
}
