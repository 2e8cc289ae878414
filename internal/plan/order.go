package plan

import (
	"cmp"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/spec"
)

// tier adds one tier on all hosts. What is not serving starts at once; what is serving then rolls.
func (p *planner) tier(tier desired.Tier, needs *Op) []*Op {
	started := p.startTier(tier, needs)
	return append(started, p.rollTier(tier, needs, p.ended(started...))...)
}

// startTier adds what costs no service: starts, reloads, and the restarts of a tier that is down anyway.
func (p *planner) startTier(tier desired.Tier, needs *Op) []*Op {
	restarts := func(hp *hostPlan) bool { return hp.tiers[tier] != nil && hp.tiers[tier].effect == Disrupts }
	down := p.isDown(tier)
	if down && slices.ContainsFunc(p.hosts, restarts) {
		needs = p.add(&Op{Action: ConfirmDown{tier}}, needs, p.staged)
	}
	var ops []*Op
	// Each unit's first reload goes alone, so that a bad file stops there.
	firstReload := map[string]*Op{}
	for _, hp := range p.hosts {
		t := hp.tiers[tier]
		if t == nil || restarts(hp) && !down {
			continue
		}
		op := p.runUnits(hp, t, t.RunUnits, needs)
		for _, u := range t.Units {
			if u.Verb != Reload {
				continue
			}
			if first := firstReload[u.Name]; first != nil {
				op.Needs = append(op.Needs, first)
			} else {
				firstReload[u.Name] = op
			}
		}
		ops = append(ops, op)
	}
	return ops
}

// isDown reports whether a tier is known to be down as a whole. No member of it may turn healthy until most restart.
func (p *planner) isDown(tier desired.Tier) bool {
	return tier == desired.Etcd && p.Live.Etcd == nil || tier == desired.APIServer && !p.Live.Serving
}

// batches puts the hosts that the cluster depends on one at a time, and then the workers several at a time.
// An unhealthy host goes first, since the others' gates wait for it.
func (p *planner) batches(hosts []*hostPlan) [][]*hostPlan {
	var unhealthy, healthy, workers []*hostPlan
	for _, hp := range hosts {
		switch {
		case slices.Equal(hp.Roles, []spec.Role{spec.Worker}):
			workers = append(workers, hp)
		case p.Live.UnhealthyEtcd[hp.Name] || p.Live.UnhealthyAPI[hp.Name]:
			unhealthy = append(unhealthy, hp)
		default:
			healthy = append(healthy, hp)
		}
	}
	// The first worker goes alone, so that a bad change stops there.
	first := min(1, len(workers))
	batches := slices.Collect(slices.Chunk(slices.Concat(unhealthy, healthy, workers[:first]), 1))
	size := p.Spec.Rollout.Batch(len(p.With(spec.Worker)))
	return slices.AppendSeq(batches, slices.Chunk(workers[first:], size))
}

// rollTier restarts what is serving, in batches.
func (p *planner) rollTier(tier desired.Tier, needs, after *Op) []*Op {
	var ops []*Op
	for _, batch := range p.batches(p.withTier(tier)) {
		turn := p.all(needs, after, p.staged, p.rolled)
		var ends []*Op
		for _, hp := range batch {
			ends = append(ends, p.restart(hp, tier, turn))
		}
		p.rolled, ops = p.all(ends...), append(ops, ends...)
	}
	return ops
}

// withTier returns the hosts on which a tier still has work.
func (p *planner) withTier(tier desired.Tier) []*hostPlan {
	return slices.DeleteFunc(slices.Clone(p.hosts), func(hp *hostPlan) bool { return hp.tiers[tier] == nil })
}

// restart adds one serving host's turn, and returns the operation that ends it.
func (p *planner) restart(hp *hostPlan, tier desired.Tier, turn *Op) *Op {
	t := hp.tiers[tier]
	t.Gates = p.gates(t.Units[0].Unit, hp.Host)
	p.stepAside(hp, t)
	run := func(needs *Op) *Op { return p.runUnits(hp, t, t.RunUnits, needs) }
	switch {
	case tier == desired.NodeAgents && p.changesMinor(hp.Host):
		hp.ready = p.drained(hp, p.all(turn, hp.ready), run)
		return hp.ready
	case tier == desired.Etcd:
		restarted := run(turn)
		return cmp.Or(p.mendAPIServer(hp, restarted), restarted)
	}
	return run(turn)
}

// runUnits adds a tier's operation on one host, and takes the tier off the host's list.
func (p *planner) runUnits(hp *hostPlan, t *tierPlan, action Action, needs *Op) *Op {
	op := &Op{Host: hp.Host, Action: action, Effect: t.effect, Changes: t.changes}
	delete(hp.tiers, t.Tier)
	// etcd and the control plane do not run in containers, and need not wait for the runtime.
	if t.Tier >= desired.Etcd && t.Tier <= desired.Controllers {
		hp.base = p.add(op, hp.base, needs)
	} else {
		hp.ready = p.add(op, hp.ready, needs)
		if t.Tier == desired.System {
			hp.base = op
		}
	}
	return op
}
