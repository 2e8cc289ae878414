package plan

import (
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/spec"
)

// Maintenance is work for every host in turn that no difference calls for.
type Maintenance struct{ Packages, Reboot bool }

// Maintain does that work on a drained host, and waits until all of its units are healthy again.
type Maintain struct {
	Maintenance
	Env map[string]string
	// Gates are its etcd and API server, with the peers that must be healthy first.
	Gates []RunUnits
	Units []UnitStep
}

// Uncordon lifts the cordon that a drain has set, and no other.
type Uncordon struct{}

func (Uncordon) String() string { return "uncordon" }

func (m Maintenance) String() string {
	var work []string
	if m.Packages {
		work = append(work, "update packages")
	}
	if m.Reboot {
		work = append(work, "reboot")
	}
	return strings.Join(work, " and ")
}

// maintain comes when all else has succeeded. The first failure stops it, with that host still drained.
func (p *planner) maintain() {
	if p.Maintenance == (Maintenance{}) {
		return
	}
	last := p.all(slices.Clone(p.Ops)...)
	for _, batch := range p.batches(p.hosts) {
		var ends []*Op
		for _, hp := range batch {
			action := Maintain{Maintenance: p.Maintenance, Env: hp.want.ProxyEnv}
			for _, u := range hp.want.Units {
				action.Units = append(action.Units, UnitStep{Unit: u})
				if peers, quorum := p.peers(u.Tier, hp.Host); quorum > 0 && (u.Tier == desired.Etcd || hp.Is(spec.ControlPlane)) {
					action.Gates = append(action.Gates, RunUnits{Units: []UnitStep{{Unit: u}}, Peers: peers, Quorum: quorum})
				}
			}
			op := &Op{Host: hp.Host, Action: action, Effect: Disrupts, Changes: []Change{{Verb: Run, What: p.Maintenance.String()}}}
			ends = append(ends, p.drained(hp, last, func(needs *Op) *Op { return p.add(op, needs) }))
		}
		last = p.all(ends...)
	}
}

// drained puts work between a drain and the end of its cordon, on a host that has pods.
func (p *planner) drained(hp *hostPlan, needs *Op, work func(needs *Op) *Op) *Op {
	if !hp.IsNode() {
		return work(needs)
	}
	drain := p.add(&Op{Host: hp.Host, Action: Drain{}, Effect: Disrupts,
		Changes: []Change{{Verb: Delete, What: "the pods on Node " + hp.Node, Why: "evicted within their disruption budgets"}}}, needs)
	return p.add(&Op{Host: hp.Host, Action: Uncordon{}}, work(drain))
}
