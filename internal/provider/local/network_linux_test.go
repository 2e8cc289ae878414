//go:build e2e

package local

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netns"

	"slipway/internal/provider"
	"slipway/internal/spec"
)

// neighbour makes a network namespace at net.2, joined to ours at net.1, and returns a way to run commands in it.
func neighbour(t *testing.T, link, net string) func(args ...string) error {
	cmd := exec.Command("sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	equal(t, cmd.Start(), nil)
	pid := strconv.Itoa(cmd.Process.Pid)
	t.Cleanup(func() {
		sh(t, "ip link del $1", link)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	sh(t, `ip link add $1 mtu 1400 type veth peer eth0 mtu 1400 netns $3; ip addr add $2.1/24 dev $1; ip link set $1 up
		nsenter -t $3 -n sh -ec "ip addr add $2.2/24 dev eth0; ip link set eth0 up"`, link, net, pid)
	return func(args ...string) error {
		return exec.Command("nsenter", append([]string{"-t", pid, "-n"}, args...)...).Run()
	}
}

func TestNAT(t *testing.T) {
	// A new namespace copies the machine's setting.
	sh(t, "echo 0 >/proc/sys/net/ipv4/ip_forward")
	outside, lan := neighbour(t, "up0", "198.18.0"), neighbour(t, "lan0", "198.18.1")
	sh(t, "ip route add default via 198.18.0.2; ip route add 198.18.2.0/24 dev lan0 table 7; iptables -P FORWARD DROP")
	t.Cleanup(func() { sh(t, "nft flush ruleset") })
	s := newSite(t)

	_, err := must(New(&spec.Cluster{Name: "demo", Provider: spec.Provider{Local: &spec.LocalProvider{Subnet: netip.MustParsePrefix("198.18.2.0/25")}}}, Options{Dir: s.dir, CacheDir: cacheDir()})).
		Apply(t.Context(), want())
	failsWith(t, err, "overlaps 198.18.2.0/24")

	first, second := s.apply("demo", want("node-1")).Machines[0], s.apply("demo-2", want("node-1")).Machines[0]
	equal(t, first.Address, "198.18.3.3")
	// The outside has no route to the hosts, so an answer proves translation.
	const pingOut = "ping -qc1 -W5 198.18.0.2 >/dev/null; cat /sys/class/net/eth0/mtu"
	equal(t, on(t, first, pingOut), "1400")

	image := s.cluster("demo").path(baseDir) // for its ping
	sh(t, "iptables -P FORWARD ACCEPT")
	equal(t, on(t, first, "ping -qc1 -W1 "+second.Address+" >/dev/null || echo apart"), "apart")
	equal(t, outside("ip", "route", "add", "default", "via", "198.18.0.1"), nil)
	equal(t, lan("ip", "route", "add", "default", "via", "198.18.1.1"), nil)
	for _, address := range []string{first.Address, "198.18.1.2"} {
		if outside("chroot", image, "ping", "-c1", "-W1", address) == nil {
			t.Errorf("the outside reaches %s through the machine", address)
		}
	}
	equal(t, lan("grep", "-q", "^Icmp: 0 ", "/proc/net/snmp"), nil)
	equal(t, outside("chroot", image, "ping", "-c1", "-W5", "198.18.0.1"), nil)
	equal(t, outside("ip", "route", "del", "default"), nil)
	sh(t, "iptables -P FORWARD DROP")

	equal(t, s.provider("demo").Destroy(t.Context(), "test"), nil)
	equal(t, on(t, second, pingOut), "1400")
}

// serve answers with the host's name on its port 6443.
func serve(t *testing.T, host container) *httptest.Server {
	listening := make(chan net.Listener)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		home, inside := must(netns.Get()), must(netns.GetFromPid(host.pid()))
		must(0, netns.Set(inside))
		listener := must(net.Listen("tcp4", ":6443"))
		must(0, netns.Set(home))
		_, _ = home.Close(), inside.Close()
		listening <- listener
	}()
	server := &httptest.Server{Listener: <-listening, Config: &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, host.name) }),
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// session opens a connection through the balancer that ends at the named member.
func session(t *testing.T, fleet provider.Fleet, member string) (conn net.Conn) {
	t.Helper()
	eventually(t, func() error {
		c, err := tls.DialWithDialer(&net.Dialer{Timeout: 5 * time.Second}, "tcp", fleet.Endpoint+":6443", &tls.Config{InsecureSkipVerify: true})
		if err != nil {
			return err
		}
		if got := whoAnswers(c); got != member {
			_ = c.Close()
			return fmt.Errorf("answered by %q, want %s", got, member)
		}
		conn = c
		return nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func whoAnswers(conn net.Conn) string {
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: api\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	return string(must(io.ReadAll(response.Body)))
}

func TestBalancer(t *testing.T) {
	s := newSite(t)
	w := want("node-1", "node-2")
	w.Balancer.Members = []string{"node-1"}
	fleet := s.apply("demo", w)
	c := s.cluster("demo")
	serve(t, c.host(c.Machines[0]))
	serve(t, c.host(c.Machines[1]))
	first := session(t, fleet, "node-1")

	s.apply("demo", want("node-1", "node-2"))
	second := session(t, fleet, "node-2")
	equal(t, whoAnswers(first), "node-1")

	// A session from before the change must still be dropped when its member goes silent.
	on(t, fleet.Machines[0], "iptables -A INPUT -p tcp --dport 6443 -j DROP")
	silent := time.Now()
	if answer := whoAnswers(first); !strings.Contains(answer, "EOF") && !strings.Contains(answer, "reset") {
		t.Errorf("the session of a silent member ended with %q", answer)
	}
	t.Logf("dropped after %s", time.Since(silent))
	equal(t, whoAnswers(second), "node-2")
	on(t, fleet.Machines[0], "iptables -F INPUT")
	session(t, fleet, "node-1")

	s.apply("demo", w)
	equal(t, whoAnswers(second), "node-2")
	for range 4 {
		conn := must(tls.Dial("tcp", fleet.Endpoint+":6443", &tls.Config{InsecureSkipVerify: true}))
		equal(t, whoAnswers(conn), "node-1")
		_ = conn.Close()
	}

	w.Balancer = provider.Balancer{}
	none := s.apply("demo", w)
	equal(t, none.Endpoint, "")
	equal(t, c.balancer().pid(), 0)
}
