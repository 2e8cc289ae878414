package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/record"
)

// dnsProbes bounds how many nodes ask the DNS Service at the end of a run.
const dnsProbes = 5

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
		if ready, _ := facts.NodeReady(p.Live.Nodes[hp.Node]); hp.IsNode() && !ready {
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

// addOns applies what runs as pods, once the nodes have settled and so can share it.
func (p *planner) addOns(access, settled *Op) {
	needs := p.all(access, settled)
	dns := p.deploy(desired.DNS, needs)
	probes := 0
	for _, hp := range p.hosts {
		if hp.IsNode() && probes < dnsProbes {
			probes++
			p.add(&Op{Host: hp.Host, Action: AwaitDNS{}}, hp.ready, needs, dns)
		}
	}
	p.prune(needs)
}

// deploy applies a group, and waits for its Deployments if they changed or are down.
func (p *planner) deploy(group string, needs *Op) *Op {
	applied := p.applyObjects(group, needs)
	await := AwaitWorkloads{Group: group}
	for _, o := range p.Desired.Objects {
		if o.Group == group && o.GetKind() == "Deployment" && (applied != nil || !available(p.Live.Objects[o.Ref()])) {
			await.Objects = append(await.Objects, o.Ref())
		}
	}
	if len(await.Objects) == 0 {
		return applied
	}
	return p.add(&Op{Action: await}, needs, applied)
}

func available(deployment *unstructured.Unstructured) bool {
	n, _, _ := unstructured.NestedInt64(deployment.Object, "status", "availableReplicas")
	return n > 0
}

func (p *planner) prune(needs *Op) {
	wanted := map[record.Object]bool{}
	for _, o := range p.Desired.Objects {
		wanted[o.Ref()] = true
	}
	var action PruneObjects
	var changes []Change
	for _, ref := range slices.Backward(p.Record.Objects) {
		if !wanted[ref] {
			action.Objects, changes = append(action.Objects, ref), append(changes, Change{Verb: Delete, What: ref.String()})
		}
	}
	if len(changes) > 0 {
		p.add(&Op{Action: action, Effect: Disrupts, Changes: changes}, needs)
	}
}
