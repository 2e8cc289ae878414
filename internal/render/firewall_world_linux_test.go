//go:build e2e

package render

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"slipway/internal/facts"
	"slipway/internal/isolate"
	"slipway/internal/provider"
	localhosts "slipway/internal/provider/local"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	hostAddr, masterAddr, workerAddr, strangerAddr = "198.18.0.1", "198.18.0.2", "198.18.0.3", "198.18.0.9"
	podAddr, farPodAddr                            = "10.244.0.2", "10.244.1.2"

	runScript = "sh " + facts.FirewallScript + " "
)

func testCache(parts ...string) string {
	return filepath.Join(append([]string{must(os.UserCacheDir()), "slipway"}, parts...)...)
}

// firewalld and ufw are unpacked and never installed, which would start them on this machine.
const unpackFirewalls = `[ ! -d "$1" ] || exit 0
	rm -rf "$1.new"; mkdir -p "$1.new/usr/lib" "$1.new/etc"; cd "$1.new"; ln -s usr/lib lib
	apt-get download firewalld ufw $(apt-get install -s --no-install-recommends firewalld ufw | grep ^Inst | cut -d' ' -f2)
	for deb in *.deb; do dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink; done
	mv "$1.new" "$1"`

func TestMain(m *testing.M) {
	os.Exit(isolate.Run(func() error {
		if out, err := exec.Command("sh", "-ec", unpackFirewalls, "sh", testCache("test-firewalls")).CombinedOutput(); err != nil {
			return fmt.Errorf("unpacking firewalld and ufw: %w\n%s", err, out)
		}
		if _, err := APIPrograms(context.Background()); err != nil {
			return err
		}
		return localhosts.Prepare(context.Background(), localhosts.Options{CacheDir: testCache()})
	}, m.Run))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

// firewalledHost is the first of two control-plane hosts that share an address, beside one worker.
func firewalledHost(t *testing.T, worker string) *host {
	c := &topology.Cluster{Spec: &spec.Config{}}
	c.Spec.API.Port, c.Spec.API.VirtualAddress = 6443, netip.MustParseAddr("198.18.0.100")
	c.Spec.Kubernetes.PodCIDR = netip.MustParsePrefix("10.244.0.0/16")
	for _, address := range []string{hostAddr, masterAddr, worker} {
		roles := []spec.Role{spec.ControlPlane, spec.Etcd}
		if address == worker {
			roles = []spec.Role{spec.Worker}
		}
		c.Hosts = append(c.Hosts, &topology.Host{HostConfig: spec.HostConfig{Roles: roles}, Internal: netip.MustParseAddr(address), Facts: &facts.Host{Firewall: true}})
	}
	h := &host{Host: c.Hosts[0], seen: map[string]bool{}, c: &cluster{Input: Input{Cluster: c}, templates: must(loadTemplates())}}
	if firewall(h); len(h.errs) > 0 {
		t.Fatal(h.errs)
	}
	return h
}

// A shell runs scripts somewhere other than on this machine.
type shell struct {
	t      *testing.T
	prefix []string
}

func (s shell) Run(ctx context.Context, script string, stdin io.Reader) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, s.prefix[0], slices.Concat(s.prefix[1:], []string{script})...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w\n%s%s", err, out, &stderr)
	}
	return out, err
}

func (s shell) sh(script string) string {
	s.t.Helper()
	out, err := s.Run(s.t.Context(), "set -e; "+script, nil)
	if err != nil {
		s.t.Fatalf("%s: %v", script, err)
	}
	return strings.TrimSpace(string(out))
}

func (s shell) write(path string, content []byte) {
	must(s.Run(s.t.Context(), "mkdir -p "+filepath.Dir(path)+" && cat >"+path, bytes.NewReader(content)))
}

func (s shell) facts() *facts.Host { return must(facts.Gather(s.t.Context(), "test", s, false)) }

// newMachine starts a host with systemd.
func newMachine(t *testing.T) shell {
	dir := t.TempDir()
	p := must(localhosts.New(&spec.Cluster{Name: "firewall"}, localhosts.Options{Dir: filepath.Join(dir, "hosts"), CacheDir: testCache()}))
	t.Cleanup(func() { same(t, p.Destroy(context.Background(), "test"), nil) })
	m := must(p.Apply(t.Context(), provider.Want{UID: "test", Machines: []provider.Wanted{{Name: "node-1", Pool: "node"}}})).Machines[0]
	same(t, os.WriteFile(dir+"/known", []byte(m.Address+" "+m.Login.HostKeys[0]+"\n"), 0o600), nil)
	return shell{t, []string{"ssh", "-F", "none", "-i", m.Login.KeyFile, "-o", "UserKnownHostsFile=" + dir + "/known", "-o", "BatchMode=yes", "-o", "ConnectionAttempts=30", "root@" + m.Address}}
}

// A world is a host with private files and processes, between two more namespaces: its network and a pod.
type world struct {
	shell
	pid int
}

const makeWorld = `mount -t tmpfs none /run; mount -t tmpfs none /var/log
	for folder in /etc /usr /var/lib; do
		mkdir -p /run/upper$folder /run/work$folder; lower=$folder
		[ ! -d "$1$folder" ] || lower=$1$folder:$folder
		mount -t overlay -o "lowerdir=$lower,upperdir=/run/upper$folder,workdir=/run/work$folder" none $folder
	done
	mkdir -p /var/lib/slipway; ip link set lo up; echo 1 >/proc/sys/net/ipv4/ip_forward
	attach() {
		name=$1 gateway=$2; shift 2
		ip netns add $name; ip link add $name type veth peer eth0 netns $name
		ip address add $gateway/24 dev $name; ip link set $name up; ip -n $name link set eth0 up
		for address; do ip -n $name address add $address/24 dev eth0; done
		ip -n $name route add default via $gateway
	}
	attach lan 198.18.0.1 198.18.0.2 198.18.0.3 198.18.0.9 10.244.1.2
	attach pod 10.244.0.1 10.244.0.2
	ip route add 10.244.1.0/24 via 198.18.0.3
	echo ready; exec cat`

func newWorld(t *testing.T) world {
	cmd := exec.Command("unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", makeWorld, "sh", testCache("test-firewalls"))
	cmd.Stderr = os.Stderr
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	same(t, cmd.Start(), nil)
	t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	must(bufio.NewReader(stdout).ReadString('\n'))
	ns := fmt.Sprintf("/proc/%d/ns/", cmd.Process.Pid)
	return world{shell{t, []string{"nsenter", "--net=" + ns + "net", "--mount=" + ns + "mnt", "--pid=" + ns + "pid_for_children", "sh", "-c"}}, cmd.Process.Pid}
}

func (w world) install(worker string) {
	w.write(facts.FirewallScript, []byte(firewalledHost(w.t, worker).firewallScript()))
}

// at calls f in the namespace that has an address.
func (w world) at(address string, f func()) {
	path := "root/run/netns/lan"
	switch address {
	case hostAddr, "127.0.0.1":
		path = "ns/net"
	case podAddr:
		path = "root/run/netns/pod"
	}
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends here
		ns := must(os.Open(fmt.Sprintf("/proc/%d/%s", w.pid, path)))
		defer func() { _ = ns.Close() }()
		must(0, unix.Setns(int(ns.Fd()), unix.CLONE_NEWNET))
		f()
	})
	done.Wait()
}

// A probe's port is TCP's, but for these.
const (
	udp      = 1 << 16
	vrrpPort = -1
)

type probe struct {
	from, to string
	port     int
	passes   bool
}

func (w world) passes(p probe) (passed bool) {
	patience := 300 * time.Millisecond
	if p.passes {
		patience = 900 * time.Millisecond // less than TCP waits to try again, so that one lost packet shows
	}
	from, network, to := net.ParseIP(p.from), "tcp4", fmt.Sprintf("%s:%d", p.to, p.port%udp)
	dialer := net.Dialer{Timeout: patience, LocalAddr: &net.TCPAddr{IP: from}}
	switch {
	case p.port == vrrpPort:
		network, to, dialer.LocalAddr = "ip4:"+vrrp, p.to, &net.IPAddr{IP: from}
	case p.port > udp:
		network, dialer.LocalAddr = "udp4", &net.UDPAddr{IP: from}
	}
	var server io.Closer
	w.at(p.to, func() {
		if network == "tcp4" {
			server = must(net.Listen(network, to))
		} else {
			server = must(net.ListenPacket(network, to))
		}
	})
	defer func() { _ = server.Close() }()
	w.at(p.from, func() {
		conn, err := dialer.Dial(network, to)
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		if packets, ok := server.(net.PacketConn); ok {
			must(conn.Write([]byte("probe")))
			must(0, packets.SetDeadline(time.Now().Add(patience)))
			_, _, err = packets.ReadFrom(make([]byte, 100))
		}
		passed = err == nil
	})
	return passed
}

func (w world) expect(probes ...probe) {
	w.t.Helper()
	for _, p := range probes {
		if w.passes(p) != p.passes {
			w.t.Errorf("want %+v", p)
		}
	}
}

// withoutGap probes all the while that a script runs.
func (w world) withoutGap(p probe, script string) {
	w.t.Helper()
	done := make(chan error, 1)
	go func() {
		_, err := w.Run(w.t.Context(), "set -e; "+script, nil)
		done <- err
	}()
	for len(done) == 0 {
		w.expect(p)
		time.Sleep(2 * time.Millisecond)
	}
	same(w.t, <-done, nil)
}
