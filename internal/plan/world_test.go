package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/remote"
	"slipway/internal/render"
	"slipway/internal/topology"
)

// A world is hosts, etcd and the API in memory. The real stages plan against it.
type world struct {
	t    testing.TB
	rand *rand.Rand
	// The spec is the listed hosts under these layers, which are keyed by what they set.
	layers map[string]string
	now    time.Time

	hosts   map[string]*host
	members []facts.EtcdMember
	nodes   map[string]*corev1.Node
	objects map[record.Object]*unstructured.Unstructured

	// counter numbers addresses, etcd members and writes.
	counter int
	// ca is the authority of the first unit that started.
	ca     string
	ranges map[string]netip.Prefix
	// last is the newest plan's input, and budget the steps that the current operation has left.
	last    plan.Input
	budget  int
	history []string
}

type host struct {
	*facts.Host
	address      netip.Addr
	listed, dead bool
	// member is the ID in its etcd data.
	member uint64
	// read has, for each unit, what its inputs held when it started.
	read map[string]string
}

func newWorld(t testing.TB, seed uint64, sizes map[string]int) *world {
	w := &world{t: t, rand: rand.New(rand.NewPCG(seed, 0)), now: time.Now(), layers: map[string]string{}, hosts: map[string]*host{},
		nodes: map[string]*corev1.Node{}, objects: map[record.Object]*unstructured.Unstructured{}, ranges: map[string]netip.Prefix{}}
	for _, pool := range sorted(sizes) {
		w.scale(pool, sizes[pool])
	}
	return w
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

func (w *world) note(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nafter:\n  %s", fmt.Sprintf(format, args...), strings.Join(w.history, "\n  "))
}

// listed returns the hosts in the spec, of these pools or of all.
func (w *world) listed(pools ...string) []string {
	return slices.DeleteFunc(sorted(w.hosts), func(name string) bool {
		return !w.hosts[name].listed || len(pools) > 0 && !slices.Contains(pools, fixture.Pool(name))
	})
}

func (w *world) add(pool string) string {
	w.counter++
	name := fmt.Sprintf("%s-%d", pool, w.counter)
	w.hosts[name] = &host{address: fixture.Address(w.counter), listed: true}
	w.wipe(name)
	return name
}

func (w *world) wipe(name string) {
	h := w.hosts[name]
	h.Host, h.member, h.read = fixture.Facts(name, h.address), 0, map[string]string{}
}

func (w *world) scale(pool string, size int) {
	for range size - len(w.listed(pool)) {
		w.add(pool)
	}
	for len(w.listed(pool)) > size {
		w.hosts[pick(w, w.listed(pool)...)].listed = false
	}
	w.note("%s becomes %v", pool, w.listed(pool))
}

// stored is the newest record on a host that answers.
func (w *world) stored() (newest *record.Record) {
	for _, h := range w.hosts {
		if !h.dead && h.Record != nil && h.Record.NewerThan(newest) {
			newest = h.Record
		}
	}
	return newest
}

func (w *world) runs(name, unit string) bool {
	return !w.hosts[name].dead && w.hosts[name].Units[unit].Active
}

// votes reports whether a host runs a voting member.
func (w *world) votes(name string) bool {
	return w.runs(name, "etcd") && slices.ContainsFunc(w.members, func(m facts.EtcdMember) bool { return m.ID == w.hosts[name].member && !m.Learner })
}

func (w *world) voters() (up, all int) {
	for name := range w.hosts {
		if w.votes(name) {
			up++
		}
	}
	for _, m := range w.members {
		if !m.Learner {
			all++
		}
	}
	return up, all
}

func (w *world) quorum() bool {
	up, all := w.voters()
	return up > all/2
}

func (w *world) healthy(name, unit string) bool {
	switch unit {
	case "etcd":
		return w.votes(name) && w.quorum()
	case "kube-apiserver":
		return w.runs(name, unit) && w.quorum() && (fixture.Pool(name) == "api" || w.votes(name))
	}
	return w.runs(name, unit)
}

func (w *world) serving() bool {
	return slices.ContainsFunc(sorted(w.hosts), func(name string) bool { return w.healthy(name, "kube-apiserver") })
}

func (w *world) observe() (live facts.Cluster) {
	if w.quorum() {
		live.Etcd = slices.Clone(w.members)
	}
	if live.Serving = w.serving(); !live.Serving {
		return live
	}
	live.Nodes, live.Objects = map[string]*corev1.Node{}, maps.Clone(w.objects)
	for name, node := range w.nodes {
		live.Nodes[name] = node.DeepCopy()
		if w.runs(name, "kubelet") {
			live.Nodes[name].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
	}
	return live
}

// survey hands the machines over in a random order.
func (w *world) survey() preflight.Input {
	var layers []string
	for _, key := range sorted(w.layers) {
		layers = append(layers, w.layers[key])
	}
	in := preflight.Input{Record: w.stored(), Silent: map[string]error{}}
	in.Spec = fixture.Spec(w.t, w.listed(), layers...)
	if in.Record != nil {
		in.Recorded = in.Record.Hosts
	}
	for _, name := range sorted(w.hosts) {
		h := w.hosts[name]
		if _, recorded := in.Recorded[name]; !h.listed && !recorded {
			continue
		}
		m := fixture.Machine(name, h.address)
		m.Facts, m.Leaving = h.Host, !h.listed
		if h.dead || m.Leaving && h.Stamp == nil {
			m.Facts = nil
		}
		if h.dead && h.listed {
			in.Silent[name] = &remote.UnreachableError{Host: name, Err: errFailed}
		}
		in.Machines = append(in.Machines, m)
	}
	w.rand.Shuffle(len(in.Machines), func(i, j int) { in.Machines[i], in.Machines[j] = in.Machines[j], in.Machines[i] })
	return in
}

// decide takes a survey through the stages in the order that package cluster does.
func (w *world) decide(in preflight.Input) (*plan.Plan, error) {
	in.Topology, in.Misplaced = topology.Build(in.Input)
	err := preflight.Check(in)
	if err != nil {
		return nil, err
	}
	next := &record.Record{Format: record.Format, UID: "uid", Name: in.Spec.Name, Network: record.NetworkOf(in.Spec.Kubernetes)}
	if in.Record != nil {
		next = in.Record.Clone()
	} else if next.Keys, err = pki.NewKeys(record.KeyPair{}, w.now); err != nil {
		return nil, err
	}
	needs := render.Needs(in.Topology)
	software := fixture.Software(w.t, cmp.Or(in.Spec.Kubernetes.Version, "1.34"), needs)
	next.Kubernetes, next.Software = software[artifact.Ref{Component: release.KubeAPIServer, Arch: "amd64"}].Version, nil
	for _, ref := range needs {
		next.Software = append(next.Software, software[ref])
	}
	var state *desired.State
	if state, err = render.Render(render.Input{Cluster: in.Topology, Keys: next.Keys, Software: software, Now: w.now}); err != nil {
		return nil, err
	}
	w.last = plan.Input{Cluster: in.Topology, Desired: state, Live: w.observe(), Stored: in.Record, Record: next}
	return plan.Make(w.last)
}

func (w *world) plan() *plan.Plan {
	w.t.Helper()
	p, err := w.decide(w.survey())
	if err != nil {
		w.fatalf("no plan: %v", err)
	}
	w.checkPlan(p)
	return p
}

// up is one whole run, after which nothing may be left to do.
func (w *world) up() *world {
	w.t.Helper()
	w.note("up")
	p := w.plan()
	err := w.execute(p, 0)
	if err == nil && p.Partial {
		err = w.execute(w.plan(), 0)
	}
	if err != nil {
		w.fatalf("up failed: %v", err)
	}
	if p := w.plan(); !p.Empty() {
		w.fatalf("a second plan is not empty:\n%s", describe(p))
	}
	w.checkSettled()
	return w
}

// describe lists the differences as an operator reads them.
func describe(p *plan.Plan) string {
	var text []byte
	for _, op := range p.Ops {
		for _, c := range op.Changes {
			text = fmt.Appendf(text, "%s: %s %s (%s) %s\n", op.Subject(), c.Verb, c.What, c.Why, c.Diff)
		}
	}
	return string(text)
}
