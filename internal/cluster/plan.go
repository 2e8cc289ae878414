package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/topology"
)

// A Preview is all that a run would do.
type Preview struct {
	Cluster string
	// Machines are the provider's changes. What a new machine then gets is planned once it answers.
	Machines []plan.Change
	*plan.Plan
	// Silent has, for each host that is left out, why it gave no facts.
	Silent map[string]error
	// Held says why each of some hosts is left alone.
	Held map[string]string
	// Unlisted are the hosts that would go only because this spec lacks them.
	Unlisted []string
	stored   *record.Record
}

// Empty reports whether there is nothing to do.
func (p *Preview) Empty() bool { return len(p.Machines) == 0 && p.Plan.Empty() }

// Incomplete names the hosts that could not be compared, if there are any.
func (p *Preview) Incomplete() error {
	if len(p.Silent) == 0 {
		return nil
	}
	return fmt.Errorf("the plan leaves out what does not answer: %s", strings.Join(slices.Sorted(maps.Keys(p.Silent)), ", "))
}

// Plan compares the cluster with the spec, and changes nothing.
func (c *Cluster) Plan(ctx context.Context) (*Preview, error) {
	f, err := c.listMachines(ctx)
	if err != nil {
		return nil, err
	}
	return c.preview(ctx, f, nil)
}

func (c *Cluster) preview(ctx context.Context, f *fleet, lock *record.Lock) (*Preview, error) {
	s, err := c.survey(ctx, f, lock)
	if err != nil {
		return nil, err
	}
	if s.record == nil && len(c.machineChanges(f, true)) > 0 {
		r, err := release.ForNewCluster(&c.spec.Cluster, c.spec.Source)
		p := &plan.Plan{Notes: release.SupportWarningsForNew(r.Kubernetes, time.Now())}
		return &Preview{Cluster: c.spec.Name, Machines: c.machineChanges(f, true), Plan: p}, err
	}
	d, err := c.decide(ctx, s)
	if err != nil {
		return nil, err
	}
	return d.Preview, nil
}

// A decision is a plan, with what it was made from.
type decision struct {
	*Preview
	*survey
	*clients
	topology *topology.Cluster
	release  release.Release
	desired  *desired.State
	// interim is set when the plan leads only part of the way to the spec, so that another must follow.
	interim bool
}

// decide takes a survey through the stages that open no connection, with one look at etcd and the API between them.
func (c *Cluster) decide(ctx context.Context, s *survey) (d *decision, err error) {
	d = &decision{survey: s, Preview: &Preview{Cluster: c.spec.Name, Machines: c.machineChanges(s.fleet, true), Silent: s.silent(), stored: s.record}}
	if s.record.Loading() && c.errand.Restore == nil {
		return nil, errors.New("a restore was cut short before etcd had its data: run `slipway restore` with that file again")
	}
	if b := s.bastion; b != nil && b.Leaving {
		return nil, fmt.Errorf("%s is the only way in to the other machines, and so cannot leave: run `slipway up` with a second bastion first", b.Name)
	}
	in := s.topologyInput(c.spec)
	if d.Held, err = c.heldHosts(s, &in); err != nil {
		return nil, err
	}
	maps.DeleteFunc(d.Silent, func(name string, _ error) bool { return d.Held[name] != "" })
	var misplaced error
	d.topology, misplaced = topology.Build(in)
	if err := preflight.Check(preflight.Input{Input: in, Topology: d.topology, Misplaced: misplaced, Record: s.record, Silent: d.Silent, NoTunnel: s.noTunnel()}); err != nil {
		return nil, err
	}
	choice, err := c.chooseRelease(ctx, d.topology, s.record, d.Held)
	if err != nil {
		return nil, err
	}
	d.release = choice.Release
	next, err := c.nextRecord(s, d.release)
	if err != nil {
		return nil, err
	}
	if d.clients, err = connect(d.topology, s.connections(), next); err != nil {
		return nil, err
	}
	var live facts.Cluster
	if !next.Loading() {
		if live, err = d.observePatiently(ctx, d.topology, s.record); err != nil {
			return nil, err
		}
	}
	if s.record == nil || render.DNSHasLeftOldPort(live) {
		next.DNSPort = ports.DNS
	}

	needs := render.Needs(d.topology)
	software, err := c.software(ctx, d.release, s.record, needs)
	if err != nil {
		return nil, err
	}
	next.Software = nil
	for _, ref := range needs {
		next.Software = append(next.Software, software[ref])
	}
	input := render.Input{Cluster: d.topology, Keys: next.Keys, Software: software, Secrets: c.secrets, Live: live,
		DNSOnOldPort: next.DNSPort != ports.DNS, Now: time.Now()}
	if err := c.readFiles(&input); err != nil {
		return nil, err
	}
	var upgrade string
	if c.errand.Upgrade {
		upgrade = c.errand.Join
	}
	if d.desired, err = render.Render(input); err == nil && c.bundle != nil {
		err = checkPackages(d.topology, d.desired)
	}
	if err != nil {
		return nil, err
	}
	planning := plan.Input{Cluster: d.topology, Desired: d.desired, Live: live, Stored: s.record, Record: next,
		Upgrade: upgrade, Maintenance: c.errand.Maintenance, Held: d.Held, Limited: len(c.Limit) > 0}
	warnings, err := checkUpgrade(ctx, d, planning)
	if err != nil {
		return nil, err
	}
	if d.Plan, err = plan.Make(planning); err != nil {
		return nil, err
	}
	d.Notes = slices.Concat(d.Notes, warnings, choice.Notes)
	d.interim = choice.Interim || d.desired.Interim && !planning.Limited && !d.Unnetworked
	for _, h := range d.topology.Leaving {
		if h.Name != c.errand.Remove && !h.Vanished && !d.Partial {
			d.Unlisted = append(d.Unlisted, h.Name)
		}
	}
	c.addNotes(d)
	return d, nil
}

// nextRecord makes keys only for a cluster that preflight has found to be empty.
func (c *Cluster) nextRecord(s *survey, r release.Release) (*record.Record, error) {
	var next *record.Record
	if s.record != nil {
		next = s.record.Clone()
	} else {
		issuer, err := c.issuer()
		if err != nil {
			return nil, err
		}
		keys, err := pki.NewKeys(issuer, time.Now())
		if err != nil {
			return nil, err
		}
		next = &record.Record{Format: record.Format, UID: cmp.Or(s.UID, newUID()), Name: c.spec.Name, Keys: keys, Network: record.NetworkOf(c.spec.Kubernetes)}
	}
	next.Source, next.Kubernetes = r.Source, r.Kubernetes
	next.Keys, next.Protected = *cmp.Or(c.keys, &next.Keys), *cmp.Or(c.spec.Protect, &next.Protected)
	return next, nil
}

// addNotes makes a note, not a failure, of a preemptible member that does not answer, and of an entry without a machine.
func (c *Cluster) addNotes(d *decision) {
	if issuer, err := c.issuer(); d.record != nil && d.record.Keys.Rotation == nil && !c.errand.RotateCA && c.spec.CA != nil && (err != nil || issuer.Cert != d.record.Keys.CA.Cert) {
		d.Notes = append(d.Notes, "the spec's ca is not the cluster's; `slipway certs rotate-ca` moves to it")
	}
	for _, h := range d.topology.Hosts {
		if h.Preemptible && d.Silent[h.Name] != nil {
			delete(d.Silent, h.Name)
			d.Notes = append(d.Notes, fmt.Sprintf("%s is preemptible and does not answer; if it is gone for good, run `slipway node remove %[1]s`", h.Name))
		}
	}
	for _, m := range d.machines {
		if len(m.Outdated) > 0 && !m.Leaving {
			d.Notes = append(d.Notes, fmt.Sprintf("%s is out of date (%s); `slipway node replace %[1]s` makes it anew", m.Name, strings.Join(m.Outdated, "; ")))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.spec.Hosts)) {
		if d.find(name) == nil && !c.spec.IsOwn(name) && len(d.create) == 0 && c.errand.Remove == "" {
			d.Notes = append(d.Notes, fmt.Sprintf("hosts.%s has no effect: there is no such machine", name))
		}
	}
}
