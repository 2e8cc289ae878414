package plan

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
)

// applyNodes creates each Node, with its range, labels and taints, before its kubelet starts.
// A restore may make a Node anew after it was seen, and so applies them all.
func (p *planner) applyNodes(needs *Op) {
	for _, hp := range p.hosts {
		if hp.want.Node == nil {
			continue
		}
		change := Change{Verb: Create, What: "Node " + hp.Node}
		node := new(corev1.Node)
		if live := p.Live.Nodes[hp.Node]; live != nil && p.Record.Restore == nil {
			change.Verb, node = Update, live.DeepCopy()
		}
		lines := hp.want.Node.ApplyTo(node)
		if len(lines) == 0 {
			continue
		}
		change.Diff = strings.Join(lines, "\n")
		op := &Op{Host: hp.Host, Action: ApplyNode{hp.want.Node}, Effect: Adds, Changes: []Change{change}}
		hp.ready = p.add(op, hp.ready, needs)
	}
}

func (p *planner) awaitNodes(api *Op) {
	for _, hp := range p.hosts {
		ready, _ := facts.NodeReady(p.Live.Nodes[hp.Node])
		if hp.IsNode() && !ready && p.networked() {
			hp.ready = p.add(&Op{Host: hp.Host, Action: AwaitNode{}}, hp.ready, api)
		}
	}
}

// applyObjects applies those of a service's objects that differ, and returns nil if none does.
func (p *planner) applyObjects(s desired.Service, needs *Op) *Op {
	action, op := ApplyObjects{Group: s.Name}, &Op{Effect: Adds}
	for _, o := range p.Desired.Objects {
		if o.Group != s.Name {
			continue
		}
		change := Change{Verb: Create, What: o.Ref().String()}
		if live := p.Live.Objects[o.Ref()]; live != nil {
			lines := drift(o.Unstructured, live)
			if len(lines) == 0 {
				continue
			}
			change.Verb, change.Diff = Update, strings.Join(lines, "\n")
			if isEdited(o, live) {
				p.noteEdit(o.Ref().String(), s.Key)
			}
			if facts.IsWorkload(o.GetKind()) && interrupts(s.Updates, o.Unstructured, live, lines) {
				op.Effect, change.Why = Disrupts, "its pods may be replaced"
			}
		}
		action.Objects, op.Changes = append(action.Objects, o), append(op.Changes, change)
	}
	if len(action.Objects) == 0 {
		return nil
	}
	op.Action = action
	return p.add(op, needs)
}

// interrupts reports whether updating a workload could cost requests. lines are the differences.
func interrupts(updates desired.Updates, want, live *unstructured.Unstructured, lines []string) bool {
	changes := func(field *regexp.Regexp) bool { return slices.ContainsFunc(lines, field.MatchString) }
	added := facts.WorkloadOf(want).Wanted - facts.WorkloadOf(live).Wanted
	switch updates {
	case desired.ScaleUpFreely:
		return added <= 0 || changes(podTemplate)
	case desired.RollFreely:
		return added < 0 || changes(containerImage)
	}
	return true
}

var (
	podTemplate    = regexp.MustCompile(`^~ spec\.template\.`)
	containerImage = regexp.MustCompile(`^~ spec\.template\.spec\.containers\[\d+]\.image:`)
)
