//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// beforeUpgrade is the minor version before prebuilt. The same kubeadm installs both.
const beforeUpgrade = "1.33.4"

// withAddOns has kubeadm's script add the pod network, kube-proxy and CoreDNS.
const withAddOns = "ADD_ONS=yes"

// clusters runs the sides in turn, each on fresh hosts.
func (s samples) clusters(t *testing.T) {
	current, older := newCapture(t, prebuilt, withTenMore), newCapture(t, beforeUpgrade, benchSize)
	sides := []struct {
		name  string
		hosts int
		from  capture
		run   func(*testing.T, track)
	}{
		{"upgrade-kubeadm", benchSize, older, func(t *testing.T, k track) { s.kubeadmUpgrade(t, k, current) }},
		{"upgrade-slipway", benchSize, older, s.slipwayUpgrade},
		{"slipway", withOneMore, current, s.slipway},
		{"floor", benchSize, current, s.floor},
		{"kubeadm", withOneMore, current, s.kubeadm},
		{"bare-slipway", withTenMore, current, s.slipwayBare},
		{"bare-kubeadm", withTenMore, current, s.kubeadmBare},
	}
	for range *runs {
		for _, side := range sides {
			t.Run(side.name, func(t *testing.T) { side.run(t, newTrack(t, side.hosts, side.from)) })
		}
	}
}

// upWithTimings is a side's work. The critical path goes to the test's log.
func (k track) upWithTimings(t *testing.T, flags ...string) func() *process {
	return func() *process {
		p := k.start(t, append([]string{"up", "--timings"}, flags...)...)
		t.Cleanup(func() { t.Log(p.stdout.String()) })
		return p
	}
}

// peer is a side's work by a script.
func (k track) peer(t *testing.T, file, verbs string, env ...string) func() *process {
	return func() *process { return k.script(t, file, verbs, env...) }
}

// untilReady is a side's end: three ready API servers, and so many Ready Nodes.
func (k track) untilReady(t *testing.T, count int) func() {
	return func() { k.watch(t).awaitNodes(t, count, k.capture.version) }
}

func (s samples) slipway(t *testing.T, k track) {
	k.script(t, "slipway.sh", "place").wait().ok(t)
	s.take(t, "slipway", k.upWithTimings(t), k.untilReady(t, benchSize))
	s.take(t, "slipway again", k.upWithTimings(t), nil)
	s.take(t, "ansible ping", func() *process { return ansible(t, k.addresses(0, benchSize), "", "ping") }, nil)

	k.script(t, "slipway.sh", "preload").wait().ok(t)
	k.list(t, withOneMore)
	s.take(t, "slipway join", k.upWithTimings(t), k.untilReady(t, withOneMore))
}

func (s samples) floor(t *testing.T, k track) {
	k.script(t, "floor.sh", "place").wait().ok(t)
	s.take(t, "floor", k.peer(t, "floor.sh", "start"), k.untilReady(t, benchSize))
}

func (s samples) kubeadm(t *testing.T, k track) {
	k.script(t, "kubeadm.sh", "place place-newcomers").wait().ok(t)
	s.take(t, "kubeadm", k.peer(t, "kubeadm.sh", "start"), k.untilReady(t, benchSize))
	s.take(t, "kubeadm join", k.peer(t, "kubeadm.sh", "join"), k.untilReady(t, withOneMore))
}

func (s samples) slipwayBare(t *testing.T, k track) {
	s.take(t, "slipway bare", k.upWithTimings(t), func() { k.watch(t).awaitService(t) })
	k.list(t, withTenMore)
	s.takeTenMore(t, k, "slipway ten", k.upWithTimings(t))
}

func (s samples) kubeadmBare(t *testing.T, k track) {
	s.take(t, "kubeadm bare", k.peer(t, "kubeadm.sh", "place start", withAddOns), func() { k.watch(t).awaitService(t) })
	s.takeTenMore(t, k, "kubeadm ten", k.peer(t, "kubeadm.sh", "place-and-join", withAddOns))
}

// takeTenMore times work until a DaemonSet has a running pod on each worker, old and new.
func (s samples) takeTenMore(t *testing.T, k track, side string, work func() *process) {
	w := k.watch(t)
	k.applyTestdata(t, "everywhere.yaml")
	w.awaitPods(t, benchSize-benchMasters, "app=everywhere", corev1.PodRunning)
	s.take(t, side, work, func() { w.awaitPods(t, withTenMore-benchMasters, "app=everywhere", corev1.PodRunning) })
}

func (s samples) slipwayUpgrade(t *testing.T, k track) {
	k.up(t)
	s.takeUpgrade(t, k, "slipway upgrade", k.upWithTimings(t, "--yes", "--set", "kubernetes.version="+prebuilt))
}

func (s samples) kubeadmUpgrade(t *testing.T, k track, to capture) {
	k.script(t, "kubeadm.sh", "place start", withAddOns).wait().ok(t)
	work := k.peer(t, "kubeadm-upgrade.sh", "upgrade", "NEXT="+to.dir, "VERSION="+to.version)
	s.takeUpgrade(t, k, "kubeadm upgrade", work)
}

// takeUpgrade gives the drains pods to evict, and times work until all Nodes are upgraded and take pods again.
func (s samples) takeUpgrade(t *testing.T, k track, side string, work func() *process) {
	w := k.watch(t)
	w.awaitNodes(t, benchSize, beforeUpgrade)
	k.applyTestdata(t, "app.yaml")
	k.kubectl(t, "rollout", "status", "deployment/app", "--timeout=2m").ok(t)
	k.kubectl(t, "rollout", "status", "-n", "kube-system", "deployment/coredns", "--timeout=2m").ok(t)
	s.take(t, side, work, func() { w.awaitNodes(t, benchSize, prebuilt) })
	upgraded := k.watch(t) // A new kubelet may have restarted its API server.
	for _, name := range benchHosts(benchMasters) {
		version, err := k.fetch(upgraded.admin, name, "/version")
		check(t, err)
		wantText(t, string(version), prebuilt)
	}
}
