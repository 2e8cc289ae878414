//go:build e2e

package host

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"slipway/internal/isolate"
	"slipway/internal/plan"
	"slipway/internal/provider"
	"slipway/internal/provider/local"
	"slipway/internal/remote"
	"slipway/internal/spec"
)

func localOptions(dir string) local.Options {
	cache, _ := os.UserCacheDir()
	return local.Options{Dir: dir, CacheDir: filepath.Join(cache, "slipway")}
}

func TestMain(m *testing.M) {
	os.Exit(isolate.Run(func() error { return local.Prepare(context.Background(), localOptions("")) }, m.Run))
}

// An ownServer is a host with systemd that stands for one of the user's. Each command is a new login.
type ownServer struct {
	t   *testing.T
	ssh []string
}

func newOwnServer(t *testing.T) ownServer {
	dir := t.TempDir()
	p, err := local.New(&spec.Cluster{Name: "clean"}, localOptions(dir+"/hosts"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Destroy(context.Background(), "test"); err != nil {
			t.Error(err)
		}
	})
	fleet, err := p.Apply(t.Context(), provider.Want{UID: "test", Machines: []provider.Wanted{{Name: "node-1", Pool: "node"}}})
	if err != nil {
		t.Fatal(err)
	}
	m := fleet.Machines[0]
	if err := os.WriteFile(dir+"/known", []byte(m.Address+" "+m.Login.HostKeys[0]+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return ownServer{t, []string{"-F", "none", "-i", m.Login.KeyFile, "-o", "UserKnownHostsFile=" + dir + "/known", "-o", "BatchMode=yes", "-o", "ConnectionAttempts=30", "root@" + m.Address}}
}

func (s ownServer) Run(ctx context.Context, script string, stdin io.Reader) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "ssh", append(s.ssh[:len(s.ssh):len(s.ssh)], "exec sh -c "+remote.Quote(script))...)
	cmd.Stdin = stdin
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, out)
	}
	return out, err
}

func (s ownServer) sh(script string) string {
	s.t.Helper()
	out, err := s.Run(s.t.Context(), newScript().String()+script, nil)
	if err != nil {
		s.t.Fatalf("%s: %v", script, err)
	}
	return string(out)
}

func (s ownServer) copy(program, to string) {
	s.t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		s.t.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err == nil {
		_, err = s.Run(s.t.Context(), "install -D /dev/stdin "+to, bytes.NewReader(content))
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s ownServer) clean(a plan.Clean) error {
	_, err := s.Run(s.t.Context(), cleaning("", a).String(), nil)
	return err
}

// cleansBackTo cleans twice, and compares the host with a snapshot each time.
func (s ownServer) cleansBackTo(before string) {
	s.t.Helper()
	for range 2 {
		if err := s.clean(plan.Clean{}); err != nil {
			s.t.Fatal(err)
		}
		if diff := udiff.Unified("before", "after", before, s.sh(snapshot)); diff != "" {
			s.t.Fatal(diff)
		}
	}
}

const snapshot = `find /etc /opt /srv /usr/libexec /var/lib /var/log /run/slipway /run/containerd /run/flannel 2>/dev/null | grep -Ev '^/var/(lib/(systemd|wtmpdb|lastlog)|log/(journal|wtmp))' | sort
	cat /etc/containerd/config.toml /srv/data/file /srv/data/disk/file; stat -c %a /etc/containerd/config.toml
	for table in filter nat mangle; do iptables -t $table -S; done; nft list tables | grep -Ev ' (filter|nat|mangle)$'; ipset list -n
	ip -o link | cut -d: -f2; ip netns; cut -d' ' -f5 /proc/self/mountinfo | grep -Ev '^/run/(netns$|user)' | sort
	sysctl net.ipv4.conf.all.route_localnet net.ipv4.ip_forward; pgrep -c -x 'sleep|busybox' || true`

const usersThings = `iptables -A INPUT -p tcp --dport 22 -m comment --comment "my ssh" -j ACCEPT; iptables -P INPUT DROP
	iptables -N MINE; iptables -A FORWARD -j MINE; nft add table inet mine; ipset create mine hash:ip
	iptables -t nat -N CNI-HOSTPORT-DNAT; iptables -t nat -N CNI-DN-2
	iptables -t nat -A CNI-HOSTPORT-DNAT -m comment --comment 'dnat name: "podman" id: "2"' -j CNI-DN-2
	mkdir -p /etc/containerd /srv/data/disk /var/lib/cni/networks/podman; echo mine >/etc/containerd/config.toml; chmod 640 /etc/containerd/config.toml
	mount -t tmpfs none /srv/data/disk; echo precious | tee /srv/data/file >/srv/data/disk/file
	sysctl -qw net.ipv4.ip_forward=1`

// installed is a node in small: real units, a real container, and samples of the rules that the agents make.
const installed = `mkdir -p "$state_dir" "$run_dir/ipam"; echo {} >"$state_dir/stamp.json"
	sysctl net.ipv4.conf.all.route_localnet >"$state_dir/sysctl.before"; echo 'net.ipv4.ip_forward = 0' >>"$state_dir/sysctl.before"
	sysctl -qw net.ipv4.conf.all.route_localnet=1
	for file in /etc/containerd/config.toml "/etc/kubernetes/a folder/a file"; do adopt "$file"; echo ours >"$file"; done
	for unit in containerd etcd kubelet; do
		adopt $unit_dir/$unit.service
		printf '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >$unit_dir/$unit.service
	done
	sed -i 's/^ExecStart=.*/KillMode=process\nExecStart=sh -c "sleep infinity \& exec sleep infinity"/' $unit_dir/containerd.service
	systemctl enable --now containerd etcd kubelet; systemctl stop containerd
	mkdir -p /var/lib/etcd/member /var/log/pods/a /run/flannel /var/lib/kubelet/..data /var/lib/cni/results; touch /var/lib/cni/results/slipway-1-eth0

	bundle=/run/containerd/task; mkdir -p $bundle/rootfs; cd $bundle; mount --bind /opt/slipway/image rootfs
	/opt/slipway/bin/runc spec
	sed -i 's/"terminal": true/"terminal": false/; s|"sh"|"/busybox", "sleep", "999"|; /"rlimits"/,/\],/d' config.json
	/opt/slipway/bin/runc --root /run/containerd/runc/k8s.io run --detach pod </dev/null >/run/containerd/log 2>&1 || { cat /run/containerd/log; exit 1; }

	for volume in "vol 1" 'back\slash' busy; do mkdir -p "/var/lib/kubelet/pods/$volume"; mount --rbind /srv/data "/var/lib/kubelet/pods/$volume"; done
	ip link add cni0 type bridge; ip link add flannel.1 type vxlan id 1 dstport 8472; ip netns add cni-1
	ipset create KUBE-SRC-A hash:ip; nft add table ip kube-proxy; nft add table ip6 kube-proxy
	iptables -N KUBE-ROUTER-INPUT; iptables -A KUBE-ROUTER-INPUT -m set --match-set KUBE-SRC-A src -j REJECT
	iptables -I INPUT -m comment --comment "kube-router netpol - 4IA2OSFRMVNDXBVV" -j KUBE-ROUTER-INPUT
	iptables -A INPUT -m comment --comment "rule to explicitly ACCEPT traffic that comply to network policies" -m mark --mark 0x20000/0x20000 -j ACCEPT
	iptables -t nat -N FLANNEL-POSTRTG; iptables -t nat -A POSTROUTING -j FLANNEL-POSTRTG; iptables -t mangle -N KUBE-IPTABLES-HINT
	iptables -t nat -N CNI-DN-1; iptables -t nat -A CNI-HOSTPORT-DNAT -m comment --comment 'dnat name: "slipway" id: "1"' -j CNI-DN-1`

func TestCleanLeavesTheHostAsItWas(t *testing.T) {
	s := newOwnServer(t)
	s.sh(usersThings)
	before := s.sh(snapshot)

	t.Log("a host of no cluster, and an install that was cut off")
	s.cleansBackTo(before)
	s.sh(`mkdir -p "$state_dir" "$software"; adopt /etc/containerd/config.toml; adopt $unit_dir/kubelet.service; adopt /etc/kubernetes/pki/ca.crt
		touch /etc/kubernetes/pki/ca.crt.slipway-1`)
	s.cleansBackTo(before)

	t.Log("a busy volume")
	s.copy("runc", "/opt/slipway/bin/runc")
	s.copy("busybox", "/opt/slipway/image/busybox")
	s.sh(installed)
	s.sh(`systemd-run --unit user --service-type exec --working-directory "/var/lib/kubelet/pods/vol 1" sleep infinity`)
	err := s.clean(plan.Clean{})
	if err == nil || !strings.HasSuffix(err.Error(), "again:\n/var/lib/kubelet/pods/vol 1\n") {
		t.Fatalf("got %v, want the busy mount named", err)
	}
	s.sh(`test -e /srv/data/file; test -e /srv/data/disk/file; test -e "$state_dir/stamp.json"; systemctl stop user`)

	t.Log("a mount of the user's own, from the same file system")
	s.sh("mount --bind /srv/data /var/lib/etcd/member")
	if err := s.clean(plan.Clean{}); err == nil || !strings.HasSuffix(err.Error(), "again:\n/var/lib/etcd/member\n") {
		t.Fatalf("got %v, want the user's mount named", err)
	}
	// The host's link is a veth, which counts as a reason to keep forwarding.
	s.sh("umount /var/lib/etcd/member")

	t.Log("backups on a host that leaves a living cluster")
	s.sh(`mkdir -p /var/backups/slipway; cd /var/backups/slipway
		echo keys | gzip >before-1.34.3.backup; echo age-encryption.org/v1 >sealed.backup`)
	if err := s.clean(plan.Clean{DeleteBackups: true}); err != nil {
		t.Fatal(err)
	}
	s.sh("cd /var/backups; test ! -e slipway/before-1.34.3.backup; rm slipway/sealed.backup; rmdir slipway")
	s.cleansBackTo(before)
}
