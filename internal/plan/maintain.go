package plan

import (
	"slices"
	"strings"
)

// Maintenance is work for every host in turn that no difference calls for.
type Maintenance struct{ Packages, Reboot bool }

// Maintain does that work on a drained host, and waits until all of its units are healthy again.
type Maintain struct {
	Maintenance
	Env map[string]string
	// Gates are those of its etcd and its API server.
	Gates []Gate
	Units []UnitStep
	// StaysOff is set for a container, which a reboot only stops: its provider must start it again.
	StaysOff bool
}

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
			action.StaysOff = p.Spec.Provider.Local != nil && hp.Login == nil
			for _, u := range hp.want.Units {
				action.Units = append(action.Units, UnitStep{Unit: u})
				action.Gates = append(action.Gates, p.gates(u, hp.Host)...)
			}
			op := &Op{Host: hp.Host, Action: action, Effect: Disrupts, Changes: []Change{{Verb: Run, What: p.Maintenance.String()}}}
			ends = append(ends, p.drained(hp, last, func(needs *Op) *Op { return p.add(op, needs) }))
		}
		last = p.all(ends...)
	}
}
