package render_test

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
)

// renderedWith renders so many nodes, whose kernels all have these limits.
func renderedWith(t *testing.T, nodes int, limits facts.NeighbourLimits, layers ...string) *desired.State {
	t.Helper()
	hosts := []string{"master-1"}
	for i := range nodes - 1 {
		hosts = append(hosts, fmt.Sprint("compute-", i+1))
	}
	in := fixture.Input(fixture.Spec(t, hosts, append(layers, "kubernetes: {podCIDR: 10.64.0.0/11}")...))
	for _, m := range in.Machines {
		m.Facts.Neighbours = limits
	}
	state, _, err := renderInput(t, in)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestCoreDNSHasAReplicaForEvery16Nodes(t *testing.T) {
	for nodes, want := range map[int]int64{1: 1, 2: 2, 32: 2, 33: 3, 80: 5} {
		deployment := coreDNSObject(renderedWith(t, nodes, facts.NeighbourLimits{}), "Deployment")
		if got := facts.WorkloadOf(deployment.Unstructured).Wanted; got != want {
			t.Errorf("%d nodes get %d replicas, want %d", nodes, got, want)
		}
	}
}

func TestTheNeighbourTableGrowsAndIsNeverLowered(t *testing.T) {
	usual := facts.NeighbourLimits{Soft: 512, Hard: 1024}
	const manyPods = "settings: {kubelet: {maxPods: 500}}\nkubernetes: {nodePrefix: 22}"
	for _, c := range []struct {
		nodes int
		have  facts.NeighbourLimits
		want  string
	}{
		{6, usual, ""},
		{7, usual, "1024 2048"},
		{7, facts.NeighbourLimits{Soft: 1024, Hard: 2048}, "1024 2048"},
		{7, facts.NeighbourLimits{Soft: 512, Hard: 65536}, "1024 65536"},
		{7, facts.NeighbourLimits{}, ""}, // The table is not the host's own.
		{263, usual, "2048 4096"},
	} {
		h := renderedWith(t, c.nodes, c.have, manyPods).Hosts["master-1"]
		var values []string
		for line := range strings.Lines(string(fileOn(h, "/etc/sysctl.d/99-zz-slipway.conf"))) {
			if strings.HasPrefix(line, "net.ipv4.neigh.default.gc_thresh") {
				values = append(values, strings.Fields(line)[2])
			}
		}
		if got := strings.Join(values, " "); got != c.want {
			t.Errorf("%d nodes with %+v get the limits %q, want %q", c.nodes, c.have, got, c.want)
		}
	}
}

func TestTheNeighbourTableFollowsTheKubeletsOwnConfig(t *testing.T) {
	const manyPods = "settings: {kubelet: {config: {maxPods: 500}}}\nkubernetes: {nodePrefix: 22}"
	h := renderedWith(t, 7, facts.NeighbourLimits{Soft: 512, Hard: 1024}, manyPods).Hosts["master-1"]
	if sysctls := string(fileOn(h, "/etc/sysctl.d/99-zz-slipway.conf")); !strings.Contains(sysctls, "gc_thresh") {
		t.Errorf("the table keeps its size:\n%s", sysctls)
	}
}

func TestANoteNamesTheLimitsThatWaitUnlessTheSpecSetsThem(t *testing.T) {
	const key = `settings.etcd.flags.quota-backend-bytes: "4294967296"`
	notes := func(nodes int, layers ...string) string {
		return strings.Join(renderedWith(t, nodes, facts.NeighbourLimits{}, layers...).Notes, "\n")
	}
	if text := notes(100); !strings.Contains(text, key) {
		t.Errorf("no note has %s:\n%s", key, text)
	}
	const ownQuota = "settings: {etcd: {flags: {quota-backend-bytes: '5000000000'}}}"
	for _, text := range []string{notes(99), notes(100, ownQuota)} {
		if strings.Contains(text, "higher limits") {
			t.Errorf("a note is needless:\n%s", text)
		}
	}
}
