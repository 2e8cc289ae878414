package plan

import (
	"slices"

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
	// Upgrade names a host whose packages are all brought up to date first.
	Upgrade     string
	Maintenance Maintenance
	// Held says why each of some hosts is left alone. With Limited, so are the services.
	Held    map[string]string
	Limited bool
}

type planner struct {
	Input
	Plan
	hosts []*hostPlan
	// staged ends when every host has its files; no restart comes before.
	staged *Op
	// rolled is the last batch of restarts. One failure there stops all that follow.
	rolled *Op
}

// Make returns the operations that take the cluster to its desired state. First install,
// repair, resume, scaling and upgrade differ only in what the hosts report.
func Make(in Input) (*Plan, error) {
	p := &planner{Input: in}
	p.Notes = in.Desired.Notes
	stored, err := p.storeRecord()
	if err != nil {
		return nil, err
	}
	store := stored
	if p.Record.Loading() {
		stored = nil // the record is replaced only once the backup has proved good
	} else if stored != nil {
		p.add(stored)
	}
	if err := p.guardUpgrade(p.stage(stored)); err != nil {
		return nil, err
	}
	// A newcomer is let through the other hosts' firewalls before it speaks to them.
	admitted := p.ended(p.tier(desired.System, nil)...)
	if p.Record.Loading() {
		p.load(store)
		return &p.Plan, nil
	}
	p.tier(desired.Runtime, nil)
	p.importImages()
	etcd, err := p.etcd(p.all(stored, admitted))
	if err != nil || p.Partial {
		return &p.Plan, err
	}
	api := p.afterRestore(p.apiServers(etcd))
	p.tier(desired.Controllers, api)
	access := p.all(api, p.applyObjects(desired.Access, p.all(stored, api)))
	p.applyNodes(access)
	p.tier(desired.NodeAgents, access)
	p.tier(desired.Edge, api)
	p.awaitNodes(api)
	p.tidy()
	settled, err := p.leavers(stored, api)
	if err == nil && !p.Limited {
		err = p.services(p.all(access, settled))
	}
	if err != nil {
		return nil, err
	}
	p.afterInstall()
	p.maintain()
	if p.Record.Restore != nil {
		p.add(&Op{Action: RecordRestore{}}, slices.Clone(p.Ops)...)
	}
	if !p.Empty() {
		p.add(&Op{Action: RecordSpec{}}, slices.Clone(p.Ops)...)
	}
	return &p.Plan, nil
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
		if !slices.Contains(next.Objects, o.Ref()) && (!p.Limited || o.Group == desired.Access) {
			next.Objects = append(next.Objects, o.Ref())
		}
	}
	if err := p.chooseFounders(next); err != nil {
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
	case !next.SameAs(p.Stored):
	case behind:
		change.Why = "a control-plane host lacks the newest copy"
	default:
		return nil, nil
	}
	return &Op{Action: StoreRecord{next}, Effect: Adds, Changes: []Change{change}}, nil
}

// apiServers returns the operation after which the API answers.
func (p *planner) apiServers(etcd *Op) *Op {
	ops := p.tier(desired.APIServer, etcd)
	switch {
	case p.Live.Serving:
		return p.ended(ops...)
	case len(ops) == 0:
		p.Notes = append(p.Notes, "no API server answers, so Nodes and objects could not be compared")
		return p.add(&Op{Action: AwaitAPI{}}, etcd)
	}
	return p.all(ops...)
}
