//go:build e2e

package e2e

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// defaultDeny runs an app under the policy that most guides give, which allows DNS on port 53 and little else.
func defaultDeny(t *testing.T, c *cluster) {
	c.importImage(t, "compute-1", "compute-2")
	c.apply(t, readFile(t, "testdata/default-deny.yaml"))
	c.kubectl(t, "-n", "locked", "rollout", "status", "deployment/shop", "--timeout=2m").ok(t)
	inShop := func(script string) result {
		return c.kubectl(t, "-n", "locked", "exec", "deployment/shop", "--", "sh", "-ec", script)
	}
	// This port is on the very pods that answer the lookups, so it shows that the policy is in force.
	const metrics = "timeout 2 wget -qO /dev/null http://10.96.0.10:9153/metrics"
	eventually(t, time.Minute, "the policy denies CoreDNS's other port", func() error {
		return inShop("! " + metrics).err()
	})
	c.host(t, "compute-1").sh(t, "timeout 5 bash -c '</dev/tcp/10.96.0.10/9153'").ok(t)
	eventually(t, time.Minute, "a pod reaches the Service by its name", func() error {
		return inShop("timeout 5 wget -qO- http://shop/name | grep ^shop-").err()
	})
	c.kubectl(t, "-n", "locked", "delete", "deployment", "shop", "--cascade=foreground").ok(t)
}

// TestNameServers gives the nodes name servers that would lead CoreDNS back to itself.
func TestNameServers(t *testing.T) {
	c := newSite(t).cluster(t, "names", localSpec(1, 2))
	wantText(t, c.up(t).stderr, "CoreDNS answers only the cluster's own names")
	c.deployWeb(t, "compute-1", "compute-2")
	machine := c.local(t).Subnet.Addr().Next().String()
	serveDNS(t, machine+":53", "198.18.0.53")
	serveDNS(t, machine+":5300", "198.18.0.54")

	wantAnswer := func(address string) {
		t.Helper()
		pods := c.kubectl(t, "-n", "kube-system", "get", "pods", "-l", "k8s-app=kube-dns", "-o", `go-template=
			{{range .items}}{{if not .metadata.deletionTimestamp}}{{.status.podIP}} {{end}}{{end}}`).ok(t)
		if len(strings.Fields(pods)) != 2 {
			t.Fatalf("CoreDNS has the pods %q", pods)
		}
		for pod := range strings.FieldsSeq(pods) {
			wantText(t, c.inPod(t, "deployment/web", "nslookup -type=a outside.example.test. "+pod).ok(t), address)
		}
		restarts := "jsonpath={.items[*].status.containerStatuses[*].restartCount}"
		counts := c.kubectl(t, "-n", "kube-system", "get", "pods", "-l", "k8s-app=kube-dns", "-o", restarts).ok(t)
		if strings.Trim(counts, "0 ") != "" {
			t.Errorf("CoreDNS's pods have restarted: %s", counts)
		}
		c.wantEmptyPlan(t)
	}

	mixed := `printf 'nameserver 127.0.0.1\nnameserver ` + machine + `\nsearch example.test\n' >/etc/resolv.conf`
	c.host(t, "compute-1").sh(t, mixed).ok(t)
	c.host(t, "compute-2").sh(t, "echo nameserver 127.0.0.1 >/etc/resolv.conf").ok(t)
	c.up(t, "--yes")
	wantAnswer("198.18.0.53")
	wantText(t, c.host(t, "compute-1").sh(t, "cat /etc/kubernetes/resolv.conf").ok(t), "search example.test")

	c.configure(t, "services: {dns: {upstreams: ['"+machine+":5300']}}")
	c.up(t, "--yes")
	wantAnswer("198.18.0.54")
}

// serveDNS answers every question for an IPv4 address with the same one, until the test ends.
func serveDNS(t *testing.T, listen, answer string) {
	t.Helper()
	conn, err := net.ListenPacket("udp", listen)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet := make([]byte, 4096); ; {
			n, client, err := conn.ReadFrom(packet)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Type: q.Type, Class: q.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(answer).As4()},
				}}
			}
			if reply, err := m.Pack(); err == nil {
				_, _ = conn.WriteTo(reply, client) // A lost reply fails the lookup.
			}
		}
	}()
}
