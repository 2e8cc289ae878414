package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/decide"
	"slipway/internal/record"
)

// A shape is the cluster that a history begins with.
type shape struct {
	name       string
	onProvider bool
	sizes      map[string]int
}

var shapes = []shape{
	{"three of the user's servers", false, map[string]int{"master": 3}},
	{"three of a provider's machines", true, map[string]int{"master": 3}},
	{"three servers and a worker", false, map[string]int{"master": 3, "compute": 1}},
	{"one server and a worker", false, map[string]int{"master": 1, "compute": 1}},
	{"one machine and a worker", true, map[string]int{"master": 1, "compute": 1}},
	{"three API servers and three etcd hosts", true, map[string]int{"api": 3, "store": 3}},
}

// install returns a shape's cluster after its first `up`, with a pod and an object of the user's.
func (s shape) install() *cluster {
	c := newCluster(s.onProvider, s.sizes)
	if r := c.do(up()); r.err != nil {
		c.violate("the first `up` fails: %v", r.err)
		return c
	}
	c.addPod(sorted(c.api.nodes)[0], true)
	c.api.objects[foreignObject] = new(unstructured.Unstructured)
	return c
}

// A step is one thing that happens. It does nothing where it makes no sense, so any steps may be left out of a history.
type step func(*cluster)

// A history is what follows from one seed.
type history struct {
	seed  uint64
	shape int
	// fromNothing is set if the cluster has not been made yet.
	fromNothing bool
	steps       []step
}

func drawHistory(seed uint64) history {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	h := history{seed: seed, shape: d.IntN(len(shapes)), fromNothing: d.chance(6)}
	for turns := 1; turns > 0; turns-- {
		if d.chance(80) {
			h.steps = append(h.steps, d.specChange())
		}
		for d.chance(40) {
			h.steps = append(h.steps, d.harm())
		}
		for faults := 60; d.chance(faults); faults = 30 {
			h.steps = append(h.steps, d.fault())
		}
		h.steps = append(h.steps, d.command())
		if d.chance(20) {
			turns++
		}
	}
	return h
}

// play takes a copy of a shape's installed cluster through the steps, and then through an undisturbed `up`.
func (h history) play(installed []*cluster) *cluster {
	time.Sleep(time.Hour) // Every bubble's clock starts at the moment at which the clusters were installed.
	s := shapes[h.shape]
	c := installed[h.shape].clone(h.seed)
	if c.tell("the cluster is %s", s.name); h.fromNothing {
		c = newCluster(s.onProvider, s.sizes)
		c.seed, c.story = h.seed, []string{"the cluster is to be " + s.name}
	}
	for _, step := range h.steps {
		if step(c); c.violation != nil {
			return c
		}
	}
	c.converge()
	return c
}

// converge ends all harm, and then demands that one `up` takes the cluster to its spec.
func (c *cluster) converge() {
	c.heal()
	if c.audit.dismantled {
		c.set("protect", "protect: false")
		if r := c.do(down()); r.err != nil {
			c.violate("an undisturbed `down` fails: %v", r.err)
		}
		return
	}
	last := up()
	last.evictBarePods = true
	r := c.do(last)
	if r.err != nil && strings.Contains(r.err.Error(), "no upgrade begins") {
		// An upgrade never begins on an etcd that needs mending, so the operator does as the message says.
		upgrade := c.checkout.layers["version"]
		c.set("version", "")
		if r = c.do(last); r.err == nil {
			c.set("version", upgrade)
			r = c.do(last)
		}
	}
	if r.err != nil {
		c.violate("an undisturbed `up` fails: %v", r.err)
	}
	if c.violation != nil {
		return
	}
	c.checkSettled()
	if len(r.changes) == 0 {
		return // Its own plan was empty.
	}
	if d, err := c.plan(); err != nil || !d.Empty() {
		c.violate("after an undisturbed `up` the plan is not empty: %v\n%s", err, describe(d))
	}
}

func (c *cluster) heal() {
	c.tell("all harm ends")
	c.armed, c.rejected = nil, ""
	for _, name := range sorted(c.machines) {
		m := c.machines[name]
		m.noLogin, m.noTunnel, m.diskFull = false, false, false
		if m.off && !m.providerMade {
			c.boot(m)
		}
	}
	if c.checkout.layers[badChange] != "" {
		c.set(badChange, "")
	}
	if strings.Contains(c.checkout.manifests, string(neverReady)) {
		c.edit(func(k *checkout) { k.manifests = "" })
	}
	time.Sleep(2 * record.LeaseTime)
}

// shrink leaves out each step without which a history still fails.
func (h history) shrink(fails func(history) bool) history {
	for i := len(h.steps) - 1; i >= 0; i-- {
		shorter := h
		shorter.steps = slices.Delete(slices.Clone(h.steps), i, i+1)
		if fails(shorter) {
			return shorter.shrink(fails)
		}
	}
	return h
}

// describe returns a decision's changes, one a line.
func describe(d *decide.Decision) string {
	if d == nil {
		return ""
	}
	var text strings.Builder
	for _, op := range d.Ops {
		for _, c := range op.Changes {
			line := fmt.Sprintf("%s: %s %s %s %s", op.Subject(), c.Verb, c.What, c.Why, c.Diff)
			fmt.Fprintln(&text, strings.TrimSpace(line))
		}
	}
	return text.String()
}
