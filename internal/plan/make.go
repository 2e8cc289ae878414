package plan

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// Input is all that a plan follows from.
type Input struct {
	*topology.Cluster
	Desired *desired.State
	Live    facts.Cluster
	// Stored is the newest record on any host; nil for a new cluster.
	Stored *record.Record
	// Record is Stored, or a new cluster's, with this run's source and software.
	Record *record.Record
	// Skipped says why each of some hosts is left alone. With Limited, that is for a --limit.
	Skipped map[string]string
	Limited bool
	// Revocations are the provider's firewall rules that the spec no longer has.
	Revocations []string
	// Pods returns all pods, or why they are unknown. Only a plan that drains calls it.
	Pods          func() ([]*corev1.Pod, error)
	EvictBarePods bool
	Extras
}

// Extras are what a command asks for besides the spec.
type Extras struct {
	// UpdatePackagesOn names a host whose packages are all brought up to date first.
	UpdatePackagesOn string
	Maintenance      Maintenance
	// SkipServices leaves the hosted services as they are.
	SkipServices bool
	// SaveSpecFirst saves the spec before the record changes.
	// SaveSpecAfter names a host, and saves it once that is out.
	SaveSpecFirst bool
	SaveSpecAfter string
}

type planner struct {
	Input
	Plan
	hosts []*hostPlan
	// staged ends when every host has its files; no restart comes before.
	staged *Op
	// rolled is the last batch of restarts. One failure there stops all that follow.
	rolled *Op
	// refusals are the reasons, found on the way, why the plan must not run.
	refusals []error
}

// Make returns the operations that take the cluster to its desired state. First install,
// repair, resume, scaling and upgrade differ only in what the hosts report.
func Make(in Input) (*Plan, error) {
	p := &planner{Input: in}
	p.Notes = in.Desired.Notes
	if err := p.checkStayers(); err != nil {
		return nil, err
	}
	if err := errors.Join(p.converge(), errors.Join(p.refusals...)); err != nil {
		return nil, err
	}
	p.revokeRules()
	if !p.Partial && !p.Empty() {
		done := slices.DeleteFunc(slices.Clone(p.Ops), func(op *Op) bool { return op.Deferred })
		p.add(&Op{Action: RecordSpec{}}, done...)
	}
	if p.SaveSpecFirst {
		p.Prepend(&Op{Action: SaveSpec{}})
	}
	return &p.Plan, nil
}

// converge adds the tiers in order. It stops early, with Partial set, where what follows cannot be compared yet.
func (p *planner) converge() error {
	stored, err := p.storeRecord()
	if err != nil {
		return err
	}
	if p.Record.Loading() {
		return p.load(stored)
	}
	if stored != nil {
		p.add(stored)
	}
	if err := p.guardUpgrade(p.stage(stored)); err != nil {
		return err
	}
	// A newcomer is let through the other hosts' firewalls before it speaks to them.
	admitted := p.ended(p.tier(desired.System, nil)...)
	p.tier(desired.Runtime, nil)
	p.importImages()
	etcd, err := p.etcd(p.all(stored, admitted))
	if err != nil || p.Partial {
		return err
	}
	api := p.apiServers(etcd)
	if p.Partial {
		return nil
	}
	return p.onTopOfAPI(stored, p.afterRestore(api))
}

// onTopOfAPI adds all that needs a working API.
func (p *planner) onTopOfAPI(stored, api *Op) error {
	p.tier(desired.Controllers, api)
	// No object is applied before the record names it.
	recorded := p.all(stored, api)
	access := p.all(recorded, p.applyObjects(desired.Service{Name: desired.Access}, recorded))
	p.applyNodes(access)
	p.tier(desired.NodeAgents, access)
	p.tier(desired.Edge, api)
	p.awaitNodes(api)
	p.tidy()
	settled := p.leavers(stored, api)
	if !p.SkipServices {
		if err := p.services(p.all(access, settled)); err != nil {
			return err
		}
	}
	p.afterInstall()
	p.maintain()
	if p.Record.Restore != nil {
		p.add(&Op{Action: RecordRestore{}}, slices.Clone(p.Ops)...)
	}
	return nil
}

// storeRecord returns an operation that is not in the plan yet, or nil.
func (p *planner) storeRecord() (*Op, error) {
	next := p.Record.Clone()
	next.Endpoint, next.APIPort = p.Endpoint, p.Spec.API.Port
	if next.Hosts == nil {
		next.Hosts = map[string]record.Host{}
	}
	for _, h := range p.Hosts {
		next.Hosts[h.Name] = h.Entry()
	}
	for _, h := range p.Leaving {
		if entry, ok := next.Hosts[h.Name]; ok && h.Facts == nil {
			entry.Retired = true
			next.Hosts[h.Name] = entry
		}
	}
	// Objects enter the record before they are applied, so that none is ever made and forgotten.
	for _, o := range p.Desired.Objects {
		isApplied := !p.SkipServices || o.Group == desired.Access
		if isApplied && o.Group != desired.Definitions && !slices.Contains(next.Objects, o.Ref()) {
			next.Objects = append(next.Objects, o.Ref())
		}
	}
	if err := p.chooseInitialMembers(next); err != nil {
		return nil, err
	}

	change := Change{Verb: Update, What: "the record"}
	behind := slices.ContainsFunc(p.With(spec.ControlPlane), func(h *topology.Host) bool {
		return h.Facts != nil && p.Stored != nil && p.Stored.NewerThan(h.Facts.Record)
	})
	switch {
	case p.Stored == nil:
		change = Change{Verb: Create, What: "certificate authorities and the record"}
	case next.Loading():
		change.Why = "it becomes the backup's, with its keys"
	case p.Stored.Network.OwnCNI && !next.Network.OwnCNI:
		changes := []Change{change, {Verb: Update, What: "the pod network", Why: "Slipway's takes the place " +
			"of yours, which you must have removed; the pods that run must then be replaced"}}
		return &Op{Action: StoreRecord{next}, Effect: Disrupts, Changes: changes}, nil
	case !next.SameAs(p.Stored):
	case behind:
		change.Why = "a control-plane host lacks the newest copy"
	default:
		return nil, nil
	}
	return &Op{Action: StoreRecord{next}, Effect: Adds, Changes: []Change{change}}, nil
}

// apiServers returns the operation after which the API answers. Of an API that does not answer now,
// only a new cluster's is known to be empty: any other must be looked at before the rest can be planned.
func (p *planner) apiServers(etcd *Op) *Op {
	ops := p.tier(desired.APIServer, etcd)
	isNew := !p.Record.Etcd.Formed() && p.Record.Restore == nil
	switch {
	case p.Live.Serving:
		return p.ended(ops...)
	case isNew:
		return p.all(ops...)
	}
	p.Partial = true
	p.Notes = append(p.Notes, "no API server answers: the same run plans the rest once one does")
	return p.add(&Op{Action: AwaitAPI{}}, append(ops, etcd)...)
}
