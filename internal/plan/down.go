package plan

import (
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// ReleaseLock gives the lock up, before the hosts that keep it are cleaned.
type ReleaseLock struct{}

func (ReleaseLock) String() string { return "release the lock" }

// DeleteLoadBalancers deletes each Service of that type, and waits until the cloud's controller has let it go.
type DeleteLoadBalancers struct{}

func (DeleteLoadBalancers) String() string { return "delete the Services' load balancers" }

// A Teardown is all that goes with a cluster.
type Teardown struct {
	Spec *spec.Config
	// Hooks has the hooks of each host in Hooked.
	Hooks  *desired.State
	Hooked []*topology.Host
	// UserProvided are the hosts to clean.
	UserProvided []*topology.Host
	Fleet        provider.Fleet
	CloudUse     facts.CloudUse
}

// Down returns the operations that remove a whole cluster. Only deleting load balancers needs the API.
func Down(t Teardown) *Plan {
	p := new(Plan)
	p.hooks(t.Spec, spec.BeforeRemove, t.Hooks, t.Hooked, map[*topology.Host]*Op{})
	// The hosts with the record go last: while they have it, a `down` that failed can find every host again.
	hooked := p.deleteLoadBalancers(t.CloudUse.LoadBalancers, p.all(p.Ops...))
	released := p.add(&Op{Action: ReleaseLock{}}, append(p.clean(t.UserProvided, false, hooked), hooked)...)
	cleaned := p.all(append(p.clean(t.UserProvided, true, released), released)...)
	if t.Fleet.UID == "" {
		return p
	}
	var changes []Change
	for _, m := range t.Fleet.Machines {
		changes = append(changes, Change{Verb: Delete, What: "machine " + m.Name, Why: "with all data on it"})
	}
	changes = append(changes, Change{Verb: Delete, What: "the networks, rules and load balancer made for them"})
	for _, disk := range t.CloudUse.Disks {
		changes = append(changes, Change{Verb: Keep, What: disk.String(), Why: mayHoldData})
	}
	p.add(&Op{Action: DestroyCluster{}, Effect: Disrupts, Changes: changes}, cleaned)
	return p
}

// deleteLoadBalancers comes while the cloud's controller still runs. What it has made would hold the network.
func (p *Plan) deleteLoadBalancers(services []record.Object, needs *Op) *Op {
	if len(services) == 0 {
		return needs
	}
	op := &Op{Action: DeleteLoadBalancers{}, Effect: Disrupts}
	for _, service := range services {
		op.Changes = append(op.Changes, Change{Verb: Delete, What: service.String(), Why: "with its load balancer"})
	}
	return p.add(op, needs)
}

// clean adds the cleaning of those hosts that have a copy of the record, or of those that have none.
func (p *Plan) clean(hosts []*topology.Host, withRecord bool, needs *Op) (ops []*Op) {
	for _, h := range hosts {
		if hasRecord := h.Facts.Record != nil; hasRecord != withRecord {
			continue
		}
		change := Change{Verb: Delete, What: "all that Slipway put on " + h.Name, Why: "its pods and etcd data too"}
		ops = append(ops, p.add(&Op{Host: h, Action: Clean{}, Effect: Disrupts, Changes: []Change{change}}, needs))
	}
	return ops
}
