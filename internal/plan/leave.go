package plan

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/spec"
	"slipway/internal/topology"
)

// leavers removes the hosts that the spec no longer has, one at a time, and only when all
// that stay or arrive are well. It returns the operation after which the hosts have settled.
func (p *planner) leavers(stored, api *Op) (*Op, error) {
	if len(p.Leaving) == 0 {
		return p.ended(p.Ops...), nil
	}
	if err := p.checkStayers(); err != nil {
		return nil, err
	}
	before := slices.Clone(p.Ops)
	last := p.all(append(before, stored, api)...)
	for _, h := range p.Leaving {
		effect := Disrupts
		if h.Vanished && h.Preemptible {
			effect = Adds // it was meant to
		}
		step := func(action Action, change Change) {
			last = p.add(&Op{Host: h, Action: action, Effect: effect, Changes: []Change{change}}, last)
		}
		if h.IsNode() && !h.Vanished {
			step(Drain{}, Change{Verb: Delete, What: "the pods on Node " + h.Node, Why: "evicted within their disruption budgets"})
		}
		if h.Facts != nil {
			hooked := map[*topology.Host]*Op{h: last}
			p.hooks(p.Spec, spec.BeforeRemove, p.Desired, []*topology.Host{h}, hooked)
			last = hooked[h]
		}
		if h.Is(spec.ControlPlane) && h.Facts != nil {
			step(Retire{}, Change{Verb: Delete, What: "its API server"})
		}
		if h.Facts != nil {
			last = p.leaveEtcd(h, last)
		}
		switch {
		case h.Vanished:
			step(Dispose{}, Change{Verb: Delete, What: "any disk or address that its machine has left behind"})
		case h.Login == nil:
			step(Dispose{}, Change{Verb: Delete, What: "the machine, with all data on it"})
		case h.Facts != nil:
			step(Dispose{Own: true}, Change{Verb: Delete, What: "all that Slipway put there"})
		default:
			p.Notes = append(p.Notes, fmt.Sprintf("%s does not answer and will not be cleaned: wipe it before it is used again, since it holds this cluster's credentials", h.Name))
		}
		step(Forget{}, Change{Verb: Delete, What: "its Node and its entry in the record"})
	}
	return p.ended(last), nil
}

// checkStayers refuses a removal after which the hosts that answer would be no majority.
func (p *planner) checkStayers() error {
	for _, role := range []spec.Role{spec.Etcd, spec.ControlPlane} {
		leaving := slices.DeleteFunc(slices.Clone(p.Leaving), func(h *topology.Host) bool { return !h.Is(role) })
		if stay, answer := len(p.With(role)), len(answering(p.With(role))); len(leaving) > 0 && answer <= stay/2 {
			return fmt.Errorf("removing %s would lose the quorum: %d hosts with the role %s would stay, and %d of them answer; bring the others back, or replace those first",
				strings.Join(topology.Names(leaving), ", "), stay, role, answer)
		}
	}
	return nil
}
