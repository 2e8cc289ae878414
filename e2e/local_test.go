//go:build e2e

package e2e

import (
	"os"
	"slices"
	"testing"
)

func downLeavesNothing(t *testing.T, c *cluster) {
	id := c.local(t).ID
	c.slipway(t, "down").fails(t, "--yes")
	// This also shows that the search finds what is there. A running cluster has no mount on the machine.
	running := c.traces(t, id)
	for _, kind := range []string{"process", "link", "firewall rule", "cgroup", "folder"} {
		if len(running[kind]) == 0 {
			t.Errorf("the running cluster has no %s", kind)
		}
	}
	c.slipway(t, "down", "--yes").ok(t)
	for kind, left := range c.traces(t, id) {
		t.Errorf("down left a %s: %q", kind, left)
	}
}

func TestCoreSideBySide(t *testing.T) {
	const network = "ip -o link; ip route show table all; nft -s list ruleset; grep -r . /proc/sys/net/ipv4/conf/*/forwarding"
	bare := here(t, network).ok(t)
	s := newSite(t)
	demo, other := s.cluster(t, "demo", localSpec(1, 0)), s.cluster(t, "demo-2", localSpec(1, 0))
	both := demo.start(t, "up")
	other.up(t)
	both.wait().ok(t)
	if a, b := demo.healthy(t), other.healthy(t); a.UID == b.UID || a.Endpoint == b.Endpoint {
		t.Fatalf("the clusters are not apart: %+v and %+v", a, b)
	}
	other.deployWeb(t, "master-1")
	before := other.snapshot(t)

	downLeavesNothing(t, demo)
	other.wantUntouched(t, before)
	other.wantEmptyPlan(t)
	other.wantReady(t, 1)
	other.wantWeb(t)

	downLeavesNothing(t, other)
	if now := here(t, network).ok(t); now != bare {
		t.Errorf("the machine's network was:\n%s\nand is now:\n%s", bare, now)
	}
}

func TestStarterOutlivesReboot(t *testing.T) {
	c := newSite(t).cluster(t, "demo", "")
	check(t, os.Remove(c.specFile()))
	c.slipway(t, "init", "demo").ok(t)
	c.spec = readFile(t, c.specFile())
	c.configure(t, "source: packages")
	c.slipway(t, "config", "validate").ok(t)
	c.up(t)
	c.wantReady(t, 3)
	c.deployWeb(t, "compute-1", "compute-2")
	c.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=key=from before").ok(t)
	machines, first, kubeconfig := c.machines(t), storedKeys(t, c.host(t, "master-1")), readFile(t, c.kubeconfig())

	c.powerOff(t)
	c.slipway(t, "status").fails(t)
	if !c.plan(t).Changes {
		t.Error("the plan is empty although every host is stopped")
	}

	c.up(t)
	writeFile(t, c.kubeconfig(), kubeconfig) // One from before must still work.
	c.wantReady(t, 3)
	wantText(t, c.kubectl(t, "get", "secret", "kept", "-o", "jsonpath={.data.key}").ok(t), encode("from before"))
	c.wantWeb(t)
	c.wantEmptyPlan(t)
	wantOneCA(t, c, first)
	if now := c.machines(t); !slices.Equal(now, machines) {
		t.Errorf("the machines were %v and are now %v", machines, now)
	}
	downLeavesNothing(t, c)
}
