//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// hostImagesEnv names the folder in which `make test-hosts` has built an image of each Debian suite.
const hostImagesEnv = "SLIPWAY_TEST_HOST_IMAGES"

// A matrix is one server of each Debian suite. Testing is the VM, because its systemd no longer runs on cgroup v1.
type matrix struct {
	rack
	vm vm
}

const matrixSpec = `api: {virtualAddress: "${spare}"}
pools:
  master: {roles: [control-plane, etcd, worker]}
  compute: {roles: [worker]}
hosts:
  trixie: {pool: master, address: "${trixie}"}
  bullseye: {pool: master, address: "${bullseye}"}
  bookworm: {pool: master, address: "${bookworm}"}
  testing: {pool: compute, address: %s}
`

// setUps make each container the kind of server that it stands for. $address is its own, with the prefix length.
var setUps = map[string]string{
	"bullseye": `mount -t tmpfs -o noexec,mode=1777 tmpfs /tmp
		echo 'Defaults umask=077, umask_override' >/etc/sudoers.d/umask
		printf 'umask 077\necho This system is monitored.\n' >~ops/.bashrc
		echo 'AllowTcpForwarding no' >/etc/ssh/sshd_config.d/00-tunnels.conf
		systemctl restart ssh`,
	"bookworm": `nm-online --wait-for-startup --quiet
		nmcli connection add type ethernet ifname eth0 con-name site ipv4.method manual \
			ipv4.addresses $address ipv4.gateway $gateway
		nmcli connection up site
		systemctl start firewalld; firewall-cmd --state
		nmcli -g GENERAL.STATE device show eth0 | grep '(connected)'`,
	// The second file matches every other link, as a site's own often does.
	"trixie": `cd /etc/systemd/network
		printf '[Match]\nName=eth0\n[Network]\nAddress=%s\nGateway=%s\nDNS=198.18.0.53\n' \
			$address $gateway >10-site.network
		printf '[Match]\nType=ether bridge vxlan\n[Network]\nDHCP=yes\n' >99-other.network
		ln -sf /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
		systemctl enable systemd-networkd systemd-resolved; systemctl restart systemd-networkd systemd-resolved
		ufw allow 22/tcp; ufw --force enable`,
}

// slowFirstBoot is still at work when sshd first answers, and names the host only when the test lets it.
const slowFirstBoot = `runcmd:
  - until [ -e /run/go-on ]; do sleep 1; done
  - "echo 'preserve_hostname: true' >/etc/cloud/cloud.cfg.d/99-name.cfg"
  - hostnamectl set-hostname testing
`

// holdAptLocks takes the locks on apt's lists and on dpkg as apt does, and gives them up in turn once it is told to.
const holdAptLocks = `cat >/run/hold.pl <<'END'
use Fcntl;
my @locks = map { open(my $f, ">>", $_) or die; $f } "/var/lib/apt/lists/lock", "/var/lib/dpkg/lock-frontend";
fcntl($_, F_SETLK, my $range = pack("s x30", F_WRLCK)) or die for @locks;
system "systemd-notify --ready";
sleep 1 until -e "/run/release";
for (@locks) { close $_; sleep 8 }
END
systemd-run --quiet --service-type=notify -p NotifyAccess=all perl /run/hold.pl`

func TestHostsMixed(t *testing.T) {
	m := newMatrix(t)
	c := m.cluster(t, fmt.Sprintf(matrixSpec, m.vm.address))
	c.step(t, "a hardened host is told what to change", m.refusals)
	if c.step(t, "bare and busy hosts become one cluster", m.install) {
		c.step(t, "pods reach each other", m.pods)
		c.step(t, "also after the hosts' daemons restart", m.restartDaemons)
		c.step(t, "the VM's own kernel", m.kernel)
		c.step(t, "the VM comes back from a reboot", m.reboot)
	}
	c.step(t, "down", func(t *testing.T, c *cluster) { c.slipway(t, "down", "--yes").ok(t) })
}

func hostImage(t *testing.T, suite string) string {
	t.Helper()
	if os.Getenv(hostImagesEnv) == "" {
		t.Fatal("run this test with `make test-hosts`, which builds its images")
	}
	return filepath.Join(os.Getenv(hostImagesEnv), suite)
}

func newMatrix(t *testing.T) matrix {
	roots := map[string]string{}
	for suite := range setUps {
		roots[suite] = hostImage(t, suite)
	}
	m := matrix{rack: newRackOf(t, roots)}
	m.vm = m.startVM(t, vmOptions{image: hostImage(t, "forky"), cloudConfig: slowFirstBoot})
	for suite, s := range m.servers {
		network := fmt.Sprintf("address=%s/%d gateway=%s\n", s.address, m.subnet.Bits(), m.operator)
		s.sh(t, network+setUps[suite]).ok(t)
	}
	m.vm.awaitSSH(t)
	return m
}

func (m matrix) shells() map[string]shell {
	shells := map[string]shell{"testing": m.vm.sh}
	for name, s := range m.servers {
		shells[name] = s.sh
	}
	return shells
}

func (m matrix) refusals(t *testing.T, c *cluster) {
	m.servers["bullseye"].sh(t, "mount --rbind /var /var; mount -o remount,bind,noexec /var").ok(t)
	m.servers["bookworm"].sh(t, "mount -o remount,bind,noexec /opt/slipway").ok(t)
	m.servers["trixie"].sh(t, "mount -o remount,bind,noexec /var/lib/kubelet").ok(t)
	m.servers["bullseye"].sh(t, "ip route del default").ok(t)
	c.slipway(t, "plan").fails(t, "testing: cloud-init is still running", "bullseye: it has no default route",
		"bullseye: /var is mounted noexec", "mount -o remount,exec /var",
		"bookworm: /opt/slipway is mounted noexec", "trixie: /var/lib/kubelet is mounted noexec")
	m.servers["bullseye"].sh(t, "mount -o remount,bind,exec /var; ip route add default via "+m.operator.String()).ok(t)
	m.servers["bookworm"].sh(t, "mount -o remount,bind,exec /opt/slipway").ok(t)
	m.servers["trixie"].sh(t, "mount -o remount,bind,exec /var/lib/kubelet").ok(t)

	m.servers["bookworm"].sh(t, "echo 'Defaults requiretty' >/etc/sudoers.d/tty").ok(t)
	c.slipway(t, "plan").fails(t, "bookworm: ops cannot become root", "!requiretty")
	m.servers["bookworm"].sh(t, "rm /etc/sudoers.d/tty").ok(t)
}

func (m matrix) install(t *testing.T, c *cluster) {
	for _, sh := range m.shells() {
		sh(t, "if command -v haproxy ipset conntrack; then exit 1; fi\n"+holdAptLocks).ok(t)
	}
	m.vm.sh(t, "fallocate -l 64M /swap; chmod 600 /swap; mkswap /swap; swapon /swap").ok(t)
	up := c.start(t, "up")
	awaitMessage(t, up, "testing: waiting for cloud-init")
	m.vm.sh(t, "touch /run/go-on").ok(t)
	for name, sh := range m.shells() {
		awaitMessage(t, up, name+": waiting for the package manager's lock: Could not get lock /var/lib/apt/lists/lock")
		sh(t, "touch /run/release").ok(t)
	}
	t.Log(up.wait().ok(t))
	writeFile(t, c.kubeconfig(), c.slipway(t, "kubeconfig").ok(t))
	c.wantReady(t, 4)
	c.kubectl(t, "get", "node", "testing").ok(t) // cloud-init gave it that name
	c.wantEmptyPlan(t)
	for name, sh := range m.shells() {
		t.Logf("%s: %s", name, sh(t, "dpkg-query -W haproxy systemd iptables openssh-server | xargs").ok(t))
	}
}

func awaitMessage(t *testing.T, p *process, message string) {
	t.Helper()
	eventually(t, 5*time.Minute, "Slipway says "+message, func() error {
		if p.mustBeRunning(t); !strings.Contains(p.stderr.String(), message) {
			return errors.New("it has not")
		}
		return nil
	})
}

func (m matrix) pods(t *testing.T, c *cluster) {
	c.deployWeb(t, "bullseye", "bookworm", "trixie", "testing")
	wantPodsReachEachOther(t, c)
}

// wantPodsReachEachOther has the web pod on each of the four hosts ask all others, and their Service by name.
func wantPodsReachEachOther(t *testing.T, c *cluster) {
	t.Helper()
	pods, nodes := webPods(t, c), map[string]bool{}
	script := "timeout 20 wget -qO- http://web/name"
	for _, to := range pods {
		nodes[to.node] = true
		script += fmt.Sprintf("; timeout 20 wget -qO- http://%s:8080/name | grep -x %s", to.address, to.name)
	}
	if len(nodes) != 4 {
		t.Fatalf("want a pod on each host, have %v", pods)
	}
	for _, from := range pods {
		eventually(t, 2*time.Minute, "the pod on "+from.node+" reaches the others", func() error {
			return c.inPod(t, from.name, script).err()
		})
	}
}

func (m matrix) restartDaemons(t *testing.T, c *cluster) {
	m.servers["bookworm"].sh(t, "systemctl restart NetworkManager firewalld; nm-online -sq; firewall-cmd --state").ok(t)
	// The virtual address must be on the host whose networkd restarts.
	others := []server{m.servers["bullseye"], m.servers["bookworm"]}
	for _, s := range others {
		s.sh(t, "systemctl stop kube-api-vip").ok(t)
	}
	m.wantVirtualAddress(t, c)
	// With dual stack the pod network has such a rule.
	wantText(t, m.servers["trixie"].sh(t, `ip rule add priority 8472 ipproto udp dport 9 table 8472
		systemctl restart systemd-networkd systemd-resolved ufw
		/usr/lib/systemd/systemd-networkd-wait-online --interface eth0 --ipv4
		ufw status; ip rule; ip rule del priority 8472`).ok(t), "Status: active", "lookup 8472")
	m.wantVirtualAddress(t, c)
	for _, s := range others {
		s.sh(t, "systemctl start kube-api-vip").ok(t)
	}
	wantPodsReachEachOther(t, c)
	c.wantEmptyPlan(t)
}

func (m matrix) wantVirtualAddress(t *testing.T, c *cluster) {
	t.Helper()
	eventually(t, 30*time.Second, "the API answers at its virtual address", func() error {
		return c.kubectl(t, "get", "--raw=/readyz", "--request-timeout=2s", "--server=https://"+m.spare()+":6443").err()
	})
}

func (m matrix) kernel(t *testing.T, c *cluster) {
	wantText(t, m.vm.sh(t, `stat -f -c %T /sys/fs/cgroup; systemctl list-units --type=slice
		grep cgroupDriver /var/lib/kubelet/config.yaml; sysctl fs.inotify.max_user_instances
		cut -d' ' -f1 /proc/modules; cat /proc/swaps`).ok(t),
		"cgroup2fs", "kubepods.slice", "cgroupDriver: systemd", "max_user_instances = 8192",
		"br_netfilter", "nf_conntrack", "vxlan", "/swap")
	for _, p := range webPods(t, c) {
		if p.node == "testing" {
			wantText(t, c.inPod(t, p.name, "cat /proc/self/attr/current").ok(t), "cri-containerd.apparmor.d (enforce)")
		}
	}
}

func (m matrix) reboot(t *testing.T, c *cluster) {
	m.vm.sh(t, "touch /run/old-boot; systemd-run --on-active=1 systemctl reboot").ok(t)
	eventually(t, 10*time.Minute, "the VM has rebooted", func() error {
		time.Sleep(5 * time.Second)
		return m.vm.sh(t, "test ! -e /run/old-boot").err()
	})
	eventually(t, 10*time.Minute, "the cluster is healthy", func() error { return c.slipway(t, "status").err() })
	eventually(t, 5*time.Minute, "the VM's pod runs again", func() error {
		return m.vm.sh(t, "pgrep httpd").err()
	})
	c.kubectl(t, "wait", "pods", "-l", "app=web", "--for=condition=Ready", "--timeout=3m").ok(t)
	wantPodsReachEachOther(t, c)
	c.wantEmptyPlan(t)
}
