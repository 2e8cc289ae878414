package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
)

// unseen reports whether the API could not be asked about what an earlier run has applied.
// That is applied again without being shown as a difference.
func (p *planner) unseen() bool { return !p.Live.Serving && p.Record.Spec != "" }

// applyNodes creates each Node, with its range, labels and taints, before its kubelet starts.
func (p *planner) applyNodes(needs *Op) {
	for _, hp := range p.hosts {
		if hp.want.Node == nil {
			continue
		}
		change := Change{Verb: Create, What: "Node " + hp.Node}
		node := new(corev1.Node)
		if live := p.Live.Nodes[hp.Node]; live != nil {
			change.Verb, node = Update, live.DeepCopy()
		}
		lines := hp.want.Node.ApplyTo(node)
		if len(lines) == 0 {
			continue
		}
		change.Diff = strings.Join(lines, "\n")
		op := &Op{Host: hp.Host, Action: ApplyNode{hp.want.Node}}
		if !p.unseen() || hp.Facts.Units["kubelet"].Applied == "" {
			op.Effect, op.Changes = Adds, []Change{change}
		}
		hp.ready = p.add(op, hp.ready, needs)
	}
}

func (p *planner) awaitNodes(api *Op) {
	for _, hp := range p.hosts {
		if ready, _ := facts.NodeReady(p.Live.Nodes[hp.Node]); hp.IsNode() && !ready && p.networked() {
			hp.ready = p.add(&Op{Host: hp.Host, Action: AwaitNode{}}, hp.ready, api)
		}
	}
}

func (p *planner) applyObjects(group string, needs *Op) *Op {
	action := ApplyObjects{Group: group}
	var changes []Change
	for _, o := range p.Desired.Objects {
		if o.Group != group {
			continue
		}
		change := Change{Verb: Create, What: o.Ref().String()}
		if live := p.Live.Objects[o.Ref()]; live != nil {
			lines := drift(o.Unstructured, live)
			if len(lines) == 0 {
				continue
			}
			change.Verb, change.Diff = Update, strings.Join(lines, "\n")
		}
		action.Objects = append(action.Objects, o)
		if !p.unseen() || !slices.Contains(p.Record.Objects, o.Ref()) {
			changes = append(changes, change)
		}
	}
	if len(action.Objects) == 0 {
		return nil
	}
	return p.add(&Op{Action: action, Effect: effectOf(changes), Changes: changes}, needs)
}
