//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// cloudConfig is the part of a machine's user-data that a first boot acts on.
type cloudConfig struct {
	Hostname string
	User     struct{ Name string }
	Keys     []string `json:"ssh_authorized_keys"`
}

// firstBoot does on a bare server what cloud-init would, and returns its console's output.
func (s server) firstBoot(t *testing.T, userData string) (console string) {
	t.Helper()
	config := decode[cloudConfig](t, strings.TrimPrefix(userData, "#cloud-config\n"))
	key := s.sh(t, fmt.Sprintf(`user=%s; hostname %s; userdel -r ops 2>/dev/null
		useradd --create-home --password '*' "$user"; install -d -o "$user" -m 700 "/home/$user/.ssh"
		echo %s >"/home/$user/.ssh/authorized_keys"; echo "$user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/cloud
		cat /etc/ssh/ssh_host_ed25519_key.pub`, quote(config.User.Name), quote(config.Hostname), quote(strings.Join(config.Keys, "\n")))).ok(t)
	return "[    9.1] cloud-init[1]: -----BEGIN SSH HOST KEY KEYS-----\r\n" + key + " root@host\r\n-----END SSH HOST KEY KEYS-----\r\n"
}

// attach gives the server a blank disk, and takes away the folders that a local host has for its data.
func (s server) attach(t *testing.T, serial string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "disk")
	device := here(t, "truncate -s 4G "+file+"; losetup --find --show "+file).ok(t)
	t.Cleanup(func() { here(t, "losetup --detach "+device) })
	s.sh(t, fmt.Sprintf(`umount /var/lib/containerd /var/lib/etcd; mknod /dev/vdb b %s
		mkdir -p /dev/disk/by-id; ln -s ../../vdb /dev/disk/by-id/virtio-%s`, here(t, "stat -c '%Hr %Lr' "+device).ok(t), serial)).ok(t)
}

// admitOnly enforces a cloud's firewall, given as nftables matches, before the host's own rules see a packet.
func (s server) admitOnly(t *testing.T, matches []string) {
	t.Helper()
	var rules strings.Builder
	for _, match := range matches {
		rules.WriteString(match + " accept\n")
	}
	command{args: []string{"nsenter", "-t", fmt.Sprint(s.state(t).PID), "-n", "nft", "-f", "-"}, stdin: `table ip cloud
		delete table ip cloud
		table ip cloud { chain arriving { type filter hook prerouting priority -150
			iifname != "eth0" accept
			ct state established,related accept
			` + rules.String() + "drop\n}\n}\n"}.run(t).ok(t)
}

func portMatch(protocol string, first, last int) string {
	if protocol == "icmp" {
		return "ip protocol icmp"
	}
	return fmt.Sprintf("%s dport %d-%d", protocol, first, last)
}

// publish leads a public address to a server's own, for connections from this machine.
func (r rack) publish(t *testing.T, public, private string) {
	t.Helper()
	here(t, fmt.Sprintf(`ip route replace %[1]s via %[2]s
		nft 'table ip cloud { chain out { type nat hook output priority -100; }; }; insert rule ip cloud out ip daddr %[1]s dnat to %[2]s'`, public, private)).ok(t)
}

// while runs Slipway, and meanwhile keeps the hosts behind a stand-in in step with it.
func (c *cluster) while(t *testing.T, follow func(*testing.T), args ...string) result {
	t.Helper()
	for run := c.start(t, args...); ; {
		select {
		case <-run.done:
			follow(t)
			return run.wait()
		case <-time.After(500 * time.Millisecond):
			follow(t)
		}
	}
}

// wantShut checks that this machine cannot connect to a port.
func wantShut(t *testing.T, address string, port int) {
	t.Helper()
	if conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, fmt.Sprint(port)), time.Second); err == nil {
		_ = conn.Close()
		t.Errorf("port %d of %s is open", port, address)
	}
}

func siteKey() string { return filepath.Join(os.Getenv("HOME"), ".ssh", "site") }
