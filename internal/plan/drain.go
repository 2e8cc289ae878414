package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/topology"
)

// Uncordon lifts the cordon that a drain has set, and no other.
type Uncordon struct{}

func (Uncordon) String() string { return "uncordon" }

// drained puts work between a drain and the end of its cordon, on a host that has pods.
func (p *planner) drained(hp *hostPlan, needs *Op, work func(needs *Op) *Op) *Op {
	if !hp.IsNode() {
		return work(needs)
	}
	return p.add(&Op{Host: hp.Host, Action: Uncordon{}}, work(p.drain(hp.Host, needs)))
}

// drain adds the eviction of a node's pods. It refuses the plan over a pod that nothing would put back.
func (p *planner) drain(h *topology.Host, needs *Op) *Op {
	changes := []Change{
		{Verb: Delete, What: "the pods on Node " + h.Node, Why: "evicted within their disruption budgets"},
	}
	pods, err := p.Pods()
	if err != nil {
		p.refusals = append(p.refusals,
			fmt.Errorf("%s: its pods are unknown, so it cannot be drained: %w", h.Name, err))
	}
	var bare []*corev1.Pod
	for _, pod := range pods {
		if pod.Spec.NodeName == h.Node && facts.Bare(pod) {
			bare = append(bare, pod)
		}
	}
	if len(bare) > 0 && !p.EvictBarePods {
		p.refusals = append(p.refusals, fmt.Errorf("%s: %w", h.Name, facts.BarePodsError(bare)))
	}
	for _, name := range facts.PodNames(bare) {
		changes = append(changes, Change{Verb: Delete, What: "pod " + name, Why: "no controller will put it back"})
	}
	return p.add(&Op{Host: h, Action: Drain{p.EvictBarePods}, Effect: Disrupts, Changes: changes}, needs)
}
