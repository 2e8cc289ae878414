package plan

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// leavers removes the hosts that the spec no longer has, one at a time, and only when all
// that stay or arrive are well. It returns the operation after which the hosts have settled.
func (p *planner) leavers(stored, api *Op) *Op {
	isLeaving := func(h *topology.Host) bool { return h.Name == p.SaveSpecAfter }
	if p.SaveSpecAfter != "" && !slices.ContainsFunc(p.Leaving, isLeaving) {
		p.add(&Op{Action: SaveSpec{}}) // It never joined, or is out already.
	}
	if len(p.Leaving) == 0 {
		return p.ended(p.Ops...)
	}
	last := p.all(append(slices.Clone(p.Ops), stored, api)...)
	for _, h := range p.Leaving {
		last = p.leave(h, last)
		if h.Name == p.SaveSpecAfter {
			last = p.add(&Op{Action: SaveSpec{}}, last)
		}
	}
	return p.ended(last)
}

// leave adds the removal of one host, and returns its last operation.
func (p *planner) leave(h *topology.Host, last *Op) *Op {
	effect := Disrupts
	if h.Vanished && h.Preemptible {
		effect = Adds // it was meant to
	}
	step := func(action Action, changes ...Change) {
		last = p.add(&Op{Host: h, Action: action, Effect: effect, Changes: changes}, last)
	}
	if h.IsNode() && !h.Vanished {
		last = p.drain(h, last)
	}
	if h.Facts != nil {
		hooked := map[*topology.Host]*Op{h: last}
		p.hooks(p.Spec, spec.BeforeRemove, p.Desired, []*topology.Host{h}, hooked)
		last = hooked[h]
		if h.Is(spec.ControlPlane) {
			step(Retire{}, Change{Verb: Delete, What: "its API server"})
		}
	}
	if !p.memberIsDown(h) {
		last = p.leaveEtcd(h, last)
	}
	switch {
	case h.Vanished:
		step(DestroyMachine{}, Change{Verb: Delete, What: "any disk or address that its machine has left behind"})
	case h.Login == nil:
		step(DestroyMachine{}, Change{Verb: Delete, What: "the machine, with all data on it"})
	case h.Facts == nil:
		p.Notes = append(p.Notes, h.Name+" does not answer and will not be cleaned: "+
			"wipe it before it is used again, since it holds this cluster's credentials")
	case h.Is(spec.ControlPlane):
		step(Clean{DeleteBackups: true}, Change{Verb: Delete, What: "all that Slipway put there"},
			Change{Verb: Delete, What: "any unencrypted backup in " + layout.Backups,
				Why: "it holds the cluster's keys"})
	default:
		step(Clean{}, Change{Verb: Delete, What: "all that Slipway put there"})
	}
	step(Forget{}, Change{Verb: Delete, What: "its Node and its entry in the record"})
	return last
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
