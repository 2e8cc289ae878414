//go:build e2e

package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// edit changes the spec's text as its owner would.
func (c *cluster) edit(t *testing.T, old, text string) {
	t.Helper()
	spec := readFile(t, c.specFile())
	if !strings.Contains(spec, old) {
		t.Fatalf("no %q in:\n%s", old, spec)
	}
	writeFile(t, c.specFile(), strings.Replace(spec, old, text, 1))
}

func (c *cluster) wantNodes(t *testing.T, names ...string) {
	t.Helper()
	if have := slices.Sorted(maps.Keys(c.nodes(t))); !slices.Equal(have, names) {
		t.Errorf("the Nodes are %q, want %q", have, names)
	}
	c.wantReady(t, len(names))
}

func TestControlPlaneGrowsAndHeals(t *testing.T) {
	c := newSite(t).cluster(t, "grow", localSpec(1, 0))
	c.up(t)
	w := c.startWriter(t, "write")
	c.slipway(t, "node", "replace", "master-1", "--yes").fails(t, "quorum")

	c.edit(t, "count: 1", "count: 3")
	boot := c.gate(t, "runc", `*" start master-"*`)
	run := c.start(t, "up", "--yes")
	boot.await(t, run, 2)
	held := c.host(t, "master-2").gate(t, "systemctl", `"restart etcd"`, beforeItRuns)
	boot.open(t)
	held.await(t, run, 1)
	run.stop(t, os.Kill)
	held.abandon(t)
	if s := decode[status](t, c.slipway(t, "status", "-o", "json").stdout); len(s.Etcd) != 2 || s.Etcd[0].Learner == s.Etcd[1].Learner {
		t.Fatalf("missed the window between adding and promoting: %+v", s.Etcd)
	}
	c.up(t, "--yes")
	c.wantNodes(t, "master-1", "master-2", "master-3")
	wantVoters(t, c)

	// The founder dies for good, and the others have all that it had.
	replaceDeadHost(t, c)
	wantVoters(t, c)
	w.wantNoLoss(t, c)
}

func wantVoters(t *testing.T, c *cluster) {
	t.Helper()
	s := c.healthy(t)
	for _, m := range s.Etcd {
		if m.Learner || !m.Healthy || len(s.Etcd) != 3 {
			t.Errorf("want three healthy voters, have %+v", s.Etcd)
		}
	}
	c.wantEmptyPlan(t)
}

func TestWorkersComeAndGo(t *testing.T) {
	spare := newRack(t, "node-10").servers["node-10"]
	c := newSite(t).cluster(t, "workers", localSpec(1, 0)+"  node: {roles: [worker], count: 1} # for the web tier\n")
	c.up(t)
	ok := c.step(t, "adding one restarts nothing", func(t *testing.T, c *cluster) {
		before := c.snapshot(t)
		c.edit(t, "[worker], count: 1", "[worker], count: 2")
		c.up(t)
		c.wantNodes(t, "master-1", "node-1", "node-2")
		for _, key := range c.snapshot(t).changedSince(before) {
			if !strings.HasPrefix(key, "node-2: ") && !strings.Contains(key, ": /") {
				t.Errorf("restarted: %s", key)
			}
		}
	}) && c.step(t, "join", func(t *testing.T, c *cluster) {
		// The two local subnets stand for one site, which routes between them.
		here(t, `nft list tables | while read -r _ family name; do nft flush table $family $name; done`).ok(t)
		c.slipway(t, "node", "join", spare.address, "--preemptible", "--user", "ops", "--key-file", os.Getenv("HOME")+"/.ssh/site").ok(t)
		c.wantNodes(t, "master-1", "node-1", "node-10", "node-2")
		wantText(t, c.kubectl(t, "get", "node", "node-10", "--show-labels").ok(t), "slipway/preemptible=true", "node-role.kubernetes.io/worker")
		wantText(t, readFile(t, c.specFile()), spare.address, "# for the web tier")
		c.wantEmptyPlan(t)
	})
	if !ok {
		return
	}
	c.step(t, "labels are kept true", labelsAreKeptTrue)
	c.step(t, "remove within a budget", func(t *testing.T, c *cluster) { removeWithinBudget(t, c, spare) })
	c.step(t, "remove a joined host", func(t *testing.T, c *cluster) {
		c.kubectl(t, "delete", "pdb", "web").ok(t)
		c.slipway(t, "node", "remove", "node-10", "--yes").ok(t)
		c.wantNodes(t, "master-1", "node-2")
		if spare.has(t, "/var/lib/slipway") || strings.Contains(readFile(t, c.specFile()), spare.address) {
			t.Error("the host was not cleaned, or is still in the spec")
		}
		c.wantEmptyPlan(t)
	})
	c.step(t, "remove after lowering the count", func(t *testing.T, c *cluster) {
		c.up(t, "--yes", "--set", "pools.node.count=2")
		c.slipway(t, "node", "remove", "node-2", "--yes").ok(t)
		wantText(t, readFile(t, c.specFile()), "count: 1} # for the web tier")
		c.wantNodes(t, "master-1", "node-1")
		c.wantEmptyPlan(t)
	})
}

func labelsAreKeptTrue(t *testing.T, c *cluster) {
	const ours = "labels: {tier: web}, annotations: {note: kept}, taints: ['db=x:PreferNoSchedule'], schedulable: false, "
	describe := func() string { return c.kubectl(t, "get", "node", "node-1", "-o", "yaml").ok(t) }
	marks := []string{"tier: web", "note: kept", "key: db", "unschedulable: true"}
	c.kubectl(t, "label", "node", "node-1", "theirs=stays").ok(t)
	c.edit(t, "roles: [worker]", ours+"roles: [worker]")
	c.up(t)
	wantText(t, describe(), marks...)
	c.edit(t, ours, "")
	c.up(t)
	node := describe()
	wantText(t, node, "theirs: stays")
	for _, mark := range marks {
		if strings.Contains(node, mark) {
			t.Errorf("the Node keeps %q", mark)
		}
	}
}

func removeWithinBudget(t *testing.T, c *cluster, spare server) {
	c.kubectl(t, "cordon", "node-10").ok(t)
	c.importImage(t, spare.address)
	c.deployWeb(t, "node-1", "node-2")
	c.kubectl(t, "uncordon", "node-10").ok(t)
	c.kubectl(t, "create", "pdb", "web", "--selector=app=web", "--min-available=2").ok(t)
	pods := webPods(t, c)
	stuck := pods[slices.IndexFunc(pods, func(p pod) bool { return p.node == "node-1" })]
	c.slipway(t, "node", "remove", "node-1", "--yes", "--drain-timeout=5s").fails(t, stuck.name, "not removed")
	c.wantNodes(t, "master-1", "node-1", "node-10", "node-2")
	if now := webPods(t, c); !slices.Equal(now, pods) {
		t.Errorf("a drain that could not finish changed the pods from %v to %v", pods, now)
	}

	// With a third replica there is room for one to move. The watch sees every change of the count.
	watch := c.kubectlCommand("get", "deployment", "web", "--watch", "-o", `jsonpath={.status.availableReplicas}.{"\n"}`).start(t)
	kubelet := spare.sh(t, "systemctl show -P InvocationID kubelet").ok(t)
	c.kubectl(t, "scale", "deployment", "web", "--replicas=3").ok(t)
	c.slipway(t, "node", "remove", "node-1", "--yes").ok(t)
	for count := range strings.Lines(watch.stop(t, os.Kill).stdout) {
		if count != "2.\n" && count != "3.\n" {
			t.Errorf("the app went down to %q replicas", count)
		}
	}
	wantText(t, watch.stdout.String(), "3.")
	c.wantNodes(t, "master-1", "node-10", "node-2")
	if spare.sh(t, "systemctl show -P InvocationID kubelet").ok(t) != kubelet {
		t.Error("removing node-1 restarted the kubelet of node-10")
	}
	wantText(t, readFile(t, c.specFile()), "[worker], count: 1} # for the web tier")
	c.wantEmptyPlan(t)
}
