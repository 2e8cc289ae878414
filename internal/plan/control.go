package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/ports"
	"slipway/internal/topology"
)

// ControlUnits starts, stops or restarts units as they are. Unless it stops them, it waits until the first is healthy.
type ControlUnits struct {
	Verb  Verb
	Units []desired.Unit
	Gates []Gate
}

func (a ControlUnits) String() string { return string(a.Verb) + " " + strings.Join(a.Names(), " ") }

// Names returns the units' names.
func (a ControlUnits) Names() (names []string) {
	for _, u := range a.Units {
		names = append(names, u.Name)
	}
	return names
}

// Control applies a verb to the kubelets and then to the control plane, a host at a time. etcd and the pods run on.
func Control(t *topology.Cluster, verb Verb, skipped map[string]string) *Plan {
	p := &planner{Input: Input{Cluster: t, Skipped: skipped}}
	for _, name := range slices.Sorted(maps.Keys(skipped)) {
		p.Notes = append(p.Notes, fmt.Sprintf("%s %s and is left as it is", name, skipped[name]))
	}
	kubelet := desired.Unit{Name: "kubelet", Tier: desired.NodeAgents, Health: ports.KubeletHealthURL()}
	api := desired.Unit{Name: "kube-apiserver", Tier: desired.APIServer, Health: ports.APIHealthURL(t.Spec.API.Port)}
	last := p.control(verb, []desired.Unit{kubelet}, nil)
	p.control(verb, []desired.Unit{api, {Name: "kube-controller-manager"}, {Name: "kube-scheduler"}}, last)
	return &p.Plan
}

// control takes the hosts on which the first unit is stopped first, since the others' gates wait for them.
func (p *planner) control(verb Verb, units []desired.Unit, last *Op) *Op {
	var stopped, running []*topology.Host
	for _, h := range p.inPlay() {
		switch state := h.Facts.Units[units[0].Name]; {
		case state.Applied == "":
		case state.Active:
			running = append(running, h)
		default:
			stopped = append(stopped, h)
		}
	}
	for _, h := range append(stopped, running...) {
		action, op := ControlUnits{Verb: verb, Units: units}, &Op{Host: h, Effect: Disrupts}
		switch verb {
		case Start:
			op.Effect = Adds
		case Restart:
			action.Gates = p.gates(units[0], h)
		}
		for _, u := range units {
			op.Changes = append(op.Changes, Change{Verb: verb, What: u.Name})
		}
		op.Action = action
		last = p.add(op, last)
	}
	return last
}
