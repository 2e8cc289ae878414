//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

// Each function kills one run of a first install on three control-plane hosts, and shows that it hit its window.

// killMakingHosts leaves containers that are created and not started.
func killMakingHosts(t *testing.T, c *cluster) {
	run, held := upToFirstBoot(t, c)
	run.stop(t, os.Kill)
	held.abandon(t)
	if state := c.host(t, "master-1").state(t); state.Status != "created" {
		t.Fatalf("missed the window: master-1 is %s", state.Status)
	}
}

// upToFirstBoot starts a run, and holds it where the hosts have their files but have not booted.
func upToFirstBoot(t *testing.T, c *cluster) (*process, gate) {
	held := c.gate(t, "runc", `*" start master-"*`)
	run := c.start(t, "up")
	held.await(t, run, 3)
	return run, held
}

// killStoringKeys leaves the keys on one host of three, and returns them.
func killStoringKeys(t *testing.T, c *cluster, start func() *process) keys {
	first, others := c.host(t, "master-1"), []host{c.host(t, "master-2"), c.host(t, "master-3")}
	var gates []gate
	for _, h := range others {
		gates = append(gates, h.gate(t, "mv", "*"+recordFile, beforeItRuns))
	}
	run := start()
	for _, g := range gates {
		g.await(t, run, 1)
	}
	eventually(t, 30*time.Second, "master-1 has the keys", func() error { return first.sh(t, "test -e "+recordFile).err() })
	run.stop(t, os.Kill)
	for i, h := range others {
		gates[i].abandon(t)
		if h.has(t, recordFile) {
			t.Fatalf("missed the window: %s has the keys", h.name)
		}
	}
	if first.has(t, "/etc/systemd/system/etcd.service") {
		t.Error("master-1 got units before a majority had the keys")
	}
	return storedKeys(t, first)
}

const findPartialFiles = "find /etc /opt/slipway /var/lib/kubelet/pki -name '*.slipway-*'"

// killMidTransfer leaves a host with a part of its programs, and returns the keys stored by then.
// Any host may be the one that gets the programs from the operator, so all are held.
func killMidTransfer(t *testing.T, c *cluster, start func() *process) keys {
	hosts := []host{c.host(t, "master-1"), c.host(t, "master-2"), c.host(t, "master-3")}
	var gates []gate
	for _, h := range hosts {
		gates = append(gates, h.gate(t, "tar", `"-xpf - "*`, partWayInput))
	}
	run := start()
	for _, g := range gates {
		g.await(t, run, 1)
	}
	run.stop(t, os.Kill)
	var files string
	for i, h := range hosts {
		gates[i].abandon(t)
		files += h.sh(t, "find /opt/slipway -type f").ok(t) + "\n"
	}
	if !strings.Contains(files, ".slipway-") || strings.Contains(files, "/kubelet\n") {
		t.Fatalf("missed the window: the hosts have\n%s", files)
	}
	return storedKeys(t, hosts[1])
}

// finishes checks that one more run makes a whole cluster.
func finishes(t *testing.T, c *cluster) {
	t.Helper()
	c.up(t)
	c.wantReady(t, 3)
	c.wantEmptyPlan(t)
	if s := c.healthy(t); len(s.Etcd) != 3 {
		t.Errorf("etcd's members: %+v", s.Etcd)
	}
	for _, h := range c.hosts(t) {
		if left := h.sh(t, findPartialFiles).ok(t); left != "" {
			t.Errorf("%s keeps parts of a cut transfer:\n%s", h.name, left)
		}
	}
}

// Each run takes up where the last was killed, and is killed further on.
func TestCoreInstallKilledAgainAndAgain(t *testing.T) {
	c := newSite(t).cluster(t, "killed", localSpec(3, 0))
	up := func() *process { return c.start(t, "up") }
	killMakingHosts(t, c)
	first := killStoringKeys(t, c, up)
	killMidTransfer(t, c, up)
	finishes(t, c)
	wantOneCA(t, c, first)
}

func TestInstallKilledOnce(t *testing.T) {
	t.Run("making hosts", func(t *testing.T) {
		c := newSite(t).cluster(t, "killed", localSpec(3, 0))
		killMakingHosts(t, c)
		finishes(t, c)
		wantOneCA(t, c, storedKeys(t, c.host(t, "master-1")))
	})
	for name, kill := range map[string]func(*testing.T, *cluster, func() *process) keys{
		"storing keys": killStoringKeys, "mid-transfer": killMidTransfer,
	} {
		t.Run(name, func(t *testing.T) {
			c := newSite(t).cluster(t, "killed", localSpec(3, 0))
			run, boot := upToFirstBoot(t, c)
			first := kill(t, c, func() *process {
				boot.open(t)
				return run
			})
			finishes(t, c)
			wantOneCA(t, c, first)
		})
	}
}

// upToRestart changes the scheduler's verbosity, and holds the run where master-1 has the new unit file and the old process.
func upToRestart(t *testing.T, c *cluster, verbosity string) (*process, gate) {
	t.Helper()
	h := c.host(t, "master-1")
	c.configure(t, fmt.Sprintf("settings: {scheduler: {flags: {v: %q}}}", verbosity))
	held := h.gate(t, "systemctl", `restart*kube-scheduler*`, beforeItRuns)
	run := c.start(t, "up", "--yes")
	held.await(t, run, 1)
	h.sh(t, "grep -e --v="+verbosity+" /etc/systemd/system/kube-scheduler.service").ok(t)
	if schedulerRunsWith(t, h, verbosity) {
		t.Fatal("missed the window: the scheduler has restarted")
	}
	return run, held
}

func schedulerRunsWith(t *testing.T, h host, verbosity string) bool {
	t.Helper()
	return strings.Contains(h.sh(t, "cat /proc/$(systemctl show -P MainPID kube-scheduler)/cmdline").ok(t), "--v="+verbosity+"\x00")
}

func wantSchedulers(t *testing.T, c *cluster, verbosity string) {
	t.Helper()
	for _, h := range c.hosts(t, "master") {
		if !schedulerRunsWith(t, h, verbosity) {
			t.Errorf("the scheduler of %s still runs with its old flags", h.name)
		}
	}
	c.wantEmptyPlan(t)
}

func killedBeforeRestart(t *testing.T, c *cluster) {
	first := storedKeys(t, c.host(t, "master-1"))
	run, held := upToRestart(t, c, "3")
	run.stop(t, os.Kill)
	held.abandon(t)
	wantText(t, strings.Join(c.plan(t).lines(), "\n"), "master-1: restart kube-scheduler")
	c.up(t, "--yes")
	wantSchedulers(t, c, "3")
	wantOneCA(t, c, first)
}

func lockAndInterrupt(t *testing.T, c *cluster) {
	run, held := upToRestart(t, c, "1")
	colleague := c.colleague(t)
	for _, operator := range []*cluster{c, colleague} {
		operator.slipway(t, "up", "--yes").fails(t, "lock is held by", fmt.Sprintf("(pid %d)", run.cmd.Process.Pid))
	}

	asked := time.Now()
	r := run.stop(t, os.Interrupt)
	if took := time.Since(asked); r.code <= 0 || took > 10*time.Second || strings.Contains(r.stderr, "goroutine ") {
		t.Errorf("Ctrl-C took %s, and gave exit code %d:\n%s", took, r.code, lastLines(r.stderr))
	}
	held.abandon(t)
	// Another state folder gets the lock at once only if it was given back.
	colleague.up(t, "--yes")
	wantSchedulers(t, c, "1")
}

func TestDeadRunsLockLapses(t *testing.T) {
	c := newSite(t).cluster(t, "lapse", localSpec(1, 0))
	c.up(t)
	run, held := upToRestart(t, c, "1")
	run.stop(t, os.Kill)
	held.abandon(t)
	colleague := c.colleague(t)
	eventually(t, time.Minute, "a colleague gets the lock", func() error { return colleague.slipway(t, "up", "--yes").err() })
	wantSchedulers(t, c, "1")
}

// An admission webhook that never answers holds the run between CoreDNS's ConfigMap and its Deployment.
func killedApplyingObjects(t *testing.T, c *cluster) {
	first := storedKeys(t, c.host(t, "master-1"))
	webhook, err := net.ListenTCP("tcp", &net.TCPAddr{IP: c.local(t).Subnet.Addr().Next().AsSlice()})
	check(t, err)
	c.apply(t, strings.ReplaceAll(readFile(t, "testdata/webhook.yaml"), "ADDRESS", webhook.Addr().String()))
	removeWebhook := untilCleanup(t, func() {
		_ = webhook.Close()
		c.kubectl(t, "delete", "validatingwebhookconfiguration", "hold").ok(t)
	})
	c.kubectl(t, "delete", "-n", "kube-system", "configmap/coredns", "deployment/coredns").ok(t)

	run := c.start(t, "up", "--yes")
	check(t, webhook.SetDeadline(time.Now().Add(time.Minute)))
	call, err := webhook.Accept()
	check(t, err)
	eventually(t, 20*time.Second, "the ConfigMap is back", func() error {
		return c.kubectl(t, "get", "-n", "kube-system", "configmap/coredns").err()
	})
	run.stop(t, os.Kill)
	_ = call.Close()
	removeWebhook()
	c.kubectl(t, "get", "-n", "kube-system", "deployment/coredns").fails(t, "NotFound")

	c.up(t, "--yes")
	c.kubectl(t, "wait", "-n", "kube-system", "deployment/coredns", "--for=condition=Available", "--timeout=30s").ok(t)
	c.wantEmptyPlan(t)
	wantOneCA(t, c, first)
}
