//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"
)

func TestAnyControlPlaneHostMayFail(t *testing.T) {
	c := newSite(t).cluster(t, "failover", localSpec(3, 2))
	c.up(t)
	for _, h := range c.hosts(t, "master") {
		c.step(t, h.name+" frozen", func(t *testing.T, c *cluster) { outlives(t, c, h.name, host.freeze) })
		c.step(t, h.name+" cut off", func(t *testing.T, c *cluster) { outlives(t, c, h.name, host.cutOff) })
		peersRecover(t, c)
	}
}

const askAPIFromPod = `cd /var/run/secrets/kubernetes.io/serviceaccount
	curl -fsS -m 3 --cacert ca.crt -H "Authorization: Bearer $(cat token)" "https://$KUBERNETES_SERVICE_HOST/readyz"`

// outlives checks that the cluster serves while one control-plane host has a fault, and is whole after it.
func outlives(t *testing.T, c *cluster, victim string, fault func(host, *testing.T) (undo func())) {
	c.deployWeb(t, "compute-1", "compute-2")
	pod := webPods(t, c)[0].name
	fromOutside := func() error { return c.kubectl(t, "get", "nodes", "--request-timeout=2s").err() }
	fromPod := func() error { return c.inPod(t, pod, askAPIFromPod).err() }
	eventually(t, time.Minute, "a pod reaches the API", fromPod)
	c.wantReady(t, 5)
	before := c.nodes(t)

	undo := fault(c.host(t, victim), t)
	began := time.Now()
	answersAgain(t, "from outside", began, 15*time.Second, fromOutside)
	answersAgain(t, "from a pod", began, 90*time.Second, fromPod)

	// Only once the victim is marked has the node controller had time to mark any other.
	c.kubectl(t, "wait", "node/"+victim, "--for=condition=Ready=Unknown", "--timeout=3m").ok(t)
	marked := time.Now()
	delete(before, victim)
	for node := range before {
		eventually(t, 30*time.Second, node+" renews its lease", func() error {
			renewed, err := time.Parse(time.RFC3339, c.kubectl(t, "get", "-n", "kube-node-lease", "lease", node, "-o", "jsonpath={.spec.renewTime}").ok(t))
			if err == nil && renewed.Before(marked) {
				return fmt.Errorf("it last did at %s", renewed)
			}
			return err
		})
	}
	after := c.nodes(t)
	for node, was := range before {
		if after[node] != was {
			t.Errorf("%s did not stay Ready: it went from %+v to %+v", node, was, after[node])
		}
	}

	undo()
	c.healthy(t)
}

// peersRecover waits out TCP's back-off between etcd's members. Until then a second fault would be two at once.
func peersRecover(t *testing.T, c *cluster) {
	for _, h := range c.hosts(t, "master") {
		eventually(t, 3*time.Minute, h.name+" reaches its etcd peers", func() error {
			return h.sh(t, "! ss -Htni '( sport = :2380 or dport = :2380 )' | grep backoff:").err()
		})
	}
}

// answersAgain wants an unbroken run of answers that begins within the limit. A few could all have missed the victim by luck.
func answersAgain(t *testing.T, where string, fault time.Time, limit time.Duration, ask func() error) {
	t.Helper()
	var first time.Duration
	for run := 0; run < 15; run++ {
		err := ask()
		if run == 0 {
			first = time.Since(fault)
		}
		if first > limit {
			t.Fatalf("the API does not answer steadily %s within %s; after %s the error is: %v", where, limit, first, err)
		}
		if err != nil {
			t.Logf("%s after %s: %v", where, time.Since(fault).Round(time.Second/10), err)
			run = -1
		}
	}
	t.Logf("the API answers %s again after %s", where, first.Round(time.Second/10))
}

// Only SSH is cut, so that the cluster itself has no reason to restart anything.
func controlPlaneUnreachable(t *testing.T, c *cluster) {
	uid, before := c.healthy(t).UID, c.snapshot(t)
	var undo []func()
	for _, h := range c.hosts(t, "master") {
		undo = append(undo, h.drop(t, "tcp dport 22", "tcp sport 22"))
	}
	// The colleague has no state folder to say that the cluster exists.
	for _, run := range []*process{c.start(t, "up", "--yes"), c.colleague(t).start(t, "up", "--yes")} {
		run.wait().fails(t, "master-1", "master-2", "master-3")
	}
	for _, heal := range undo {
		heal()
	}
	c.wantUntouched(t, before)
	if now := c.healthy(t).UID; now != uid {
		t.Errorf("the cluster's UID went from %s to %s", uid, now)
	}
}
