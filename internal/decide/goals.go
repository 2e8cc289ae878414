package decide

import (
	"cmp"
	"fmt"

	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// Converge takes the cluster to what the spec says, from wherever it is.
type Converge struct{}

// Scope implements Goal.
func (Converge) Scope() world.Scope { return world.Scope{} }

func (g Converge) decide(r *round) (*Decision, error) {
	switch stored, err := r.world.Record.Get(); {
	case stored.Stage() == record.TakingOver:
		return r.resumeAdoption(stored)
	case err == nil && stored == nil && r.Adopt:
		return r.beginAdoption()
	}
	return r.converge(request{again: g, afterwards: g, mayCreate: true})
}

// Join is Converge for a spec that has gained a host, which must answer.
type Join struct {
	Host           string
	UpdatePackages bool
}

// Scope implements Goal.
func (Join) Scope() world.Scope { return world.Scope{} }

func (g Join) decide(r *round) (*Decision, error) {
	req := request{again: g, afterwards: Converge{}, mustAnswer: g.Host, Extras: plan.Extras{SaveSpecFirst: true}}
	if g.UpdatePackages {
		req.UpdatePackagesOn = g.Host
	}
	return r.converge(req)
}

// Remove takes a host out, although the spec still has it. The spec is saved without it once it is out.
type Remove struct{ Host string }

// Scope implements Goal.
func (g Remove) Scope() world.Scope { return world.Scope{Removing: g.Host} }

func (g Remove) decide(r *round) (*Decision, error) {
	return r.converge(request{again: g, afterwards: g, Extras: plan.Extras{SaveSpecAfter: g.Host}})
}

// Replace takes a host out, and then makes or installs it anew. The hosted services wait for the new one.
type Replace struct{ Host string }

// Scope implements Goal.
func (g Replace) Scope() world.Scope { return world.Scope{Removing: g.Host} }

func (g Replace) decide(r *round) (*Decision, error) {
	d, err := r.converge(request{again: g, afterwards: Converge{}, Extras: plan.Extras{SkipServices: true}})
	if err != nil {
		return nil, err
	}
	d.Next = cmp.Or[Goal](d.Next, Converge{})
	d.Notes = append(d.Notes, fmt.Sprintf("once %s is out, the same run makes or installs a host in its place; "+
		"if that part fails, `slipway up` finishes it", g.Host))
	return d, nil
}

// Maintain is Converge, and then work on every host in turn.
type Maintain struct{ plan.Maintenance }

// Scope implements Goal.
func (Maintain) Scope() world.Scope { return world.Scope{Pods: true} }

func (g Maintain) decide(r *round) (*Decision, error) {
	return r.converge(request{again: g, afterwards: Converge{}, Extras: plan.Extras{Maintenance: g.Maintenance}})
}

// Control starts, stops or restarts the kubelets and the control plane as they are.
type Control struct{ Verb plan.Verb }

// Scope implements Goal.
func (Control) Scope() world.Scope { return world.Scope{HostsOnly: true} }

func (g Control) decide(r *round) (*Decision, error) {
	stored, err := r.existing()
	if err != nil {
		return nil, err
	}
	d := &Decision{Stored: stored, Record: stored, Unreachable: r.world.Unreachable()}
	in := r.world.TopologyInput(r.Spec, stored)
	skipped, err := r.skipHosts(&in, stored, d.Unreachable)
	if err != nil {
		return nil, err
	}
	if d.Topology, err = topology.Build(in); err != nil {
		return nil, err
	}
	if err := r.noTunnel(skipped).Join(); err != nil {
		return nil, err
	}
	d.Plan = plan.Control(d.Topology, g.Verb, skipped)
	d.Lock = stored.Holders()
	return d, nil
}
