package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/preflight"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/render"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// A request is what a goal adds to following the spec.
type request struct {
	plan.Extras
	// again is the next goal after a round that only prepares for this one's work.
	// afterwards is the next goal when the work is done, and leaves something to tidy.
	again, afterwards Goal
	// mayCreate lets the run make a cluster that does not exist.
	mayCreate bool
	// mustAnswer names a host without which the run has no point.
	mustAnswer string
	// keys, if set, replace the record's.
	keys *record.Keys
}

// converge plans the way to the spec. What the provider has to do comes first, in a round of its own.
func (r *round) converge(req request) (*Decision, error) {
	if d := r.restoreAccess(); d != nil {
		d.Next = req.again
		return d, nil
	}
	stored, err := r.world.Record.Get()
	if err != nil {
		return nil, r.explainUnknownRecord(err)
	}
	if stored == nil && !req.mayCreate {
		return nil, ErrAbsent(r.Spec.Name)
	}
	if err := checkNotShared(stored); err != nil {
		return nil, err
	}
	stored = r.withoutDeadPartner(stored)
	if stored.Loading() {
		return nil, errors.New("a restore was cut short before etcd had its data: " +
			"run `slipway restore` with that file again")
	}
	if m := r.world.Find(r.removing); m != nil && m.Is(spec.Etcd) && !stored.Etcd.Formed() && stored.Restore == nil {
		return nil, fmt.Errorf("%s cannot leave before etcd has first run on all of its hosts: "+
			"finish the install with `slipway up`, or run `slipway down` and start again", m.Name)
	}
	if m := r.world.Find(req.mustAnswer); m != nil && !m.Answers() {
		return nil, m.Facts.Err()
	}
	if err := r.checkCloud(); err != nil {
		return nil, err
	}
	machines := r.applyMachines(r.want(r.NewUID, r.missing()), len(r.Limit) == 0)
	if machines != nil && stored == nil && !r.anyHostIsStamped() {
		return r.firstMachines(machines, req)
	}
	// Where the hosted services go cannot be shown while a pool that may take them is empty.
	req.SkipServices = req.SkipServices || slices.ContainsFunc(r.missing(), r.isFirstOfItsPool)
	d, err := r.planHosts(stored, req)
	if err != nil || machines == nil {
		return d, err
	}
	// The hosts' plan is made and agreed to first, so that a run which is refused or declined has made nothing.
	d.Defer()
	d.Ops, d.Next = slices.Insert(d.Ops, 0, machines), req.again
	if req.SkipServices && len(r.missing()) > 0 {
		d.Notes = append(d.Notes, "the same run plans the hosted services once the new machines answer")
	}
	return d, nil
}

// withoutDeadPartner lets one of two control-plane hosts hold the lock alone, while the run takes out the other,
// which does not answer. Every record that counts is on both, so the one that answers has the newest.
func (r *round) withoutDeadPartner(stored *record.Record) *record.Record {
	if stored == nil || r.removing == "" {
		return stored
	}
	holders := stored.Holders()
	if len(holders) != 2 || !slices.Contains(holders, r.removing) || r.world.Find(r.removing).Answers() {
		return stored
	}
	next := stored.Clone()
	entry := next.Hosts[r.removing]
	entry.Retired = true
	next.Hosts[r.removing] = entry
	return next
}

func (r *round) isFirstOfItsPool(wanted provider.Wanted) bool {
	staysInPool := func(m *world.Machine) bool { return m.Pool == wanted.Pool && !m.Leaving }
	return !slices.ContainsFunc(r.world.Machines, staysInPool)
}

// explainUnknownRecord adds whatever else preflight finds, so that one report has every problem.
func (r *round) explainUnknownRecord(cause error) error {
	in := preflight.Input{Input: r.world.TopologyInput(r.Spec, nil), Unreachable: r.world.Unreachable()}
	in.NoTunnel = r.noTunnel(nil)
	in.Topology, in.Misplaced = topology.Build(in.Input)
	return cmp.Or(preflight.Check(in), cause)
}

func (r *round) anyHostIsStamped() bool {
	return slices.ContainsFunc(r.world.Machines, func(m *world.Machine) bool {
		known, err := m.Facts.Get()
		return err == nil && known.Stamp != nil
	})
}

// planHosts compares the hosts that exist, etcd and the API with the spec. stored is nil for a new cluster.
func (r *round) planHosts(stored *record.Record, req request) (*Decision, error) {
	d := &Decision{Stored: stored, Unreachable: r.world.Unreachable()}
	skipped, err := r.place(d)
	if err != nil {
		return nil, err
	}
	live, err := r.live(stored)
	if err != nil {
		return nil, err
	}
	choice, err := r.chooseRelease(d.Topology, stored, skipped)
	if err != nil {
		return nil, err
	}
	d.Release = choice.Release
	if d.Record, err = r.nextRecord(d, live, req.keys); err != nil {
		return nil, err
	}
	if d.Desired, err = r.render(d, live); err != nil {
		return nil, err
	}
	in := plan.Input{
		Cluster: d.Topology, Desired: d.Desired, Live: live, Stored: stored, Record: d.Record, Extras: req.Extras,
		Skipped: skipped, Limited: len(r.Limit) > 0, Pods: r.world.Pods.Get, EvictBarePods: r.EvictBarePods,
	}
	if in.Limited {
		in.SkipServices = true
	} else {
		in.Revocations = r.world.Revocations
	}
	warnings, err := r.checkUpgrade(in)
	if err != nil {
		return nil, err
	}
	if d.Plan, err = plan.Make(in); err != nil {
		return nil, err
	}
	d.Lock, d.Unlisted = lockHolders(d), r.unlisted(d)
	d.Notes = slices.Concat(d.Notes, warnings, choice.Notes, r.notes(d), r.cloudNotes())
	interim := choice.Interim || d.AwaitsNetwork || d.Desired.Interim && !in.SkipServices && !d.Unnetworked
	switch {
	case d.Partial:
		d.Next = req.again
	case interim || len(d.Topology.Leaving) > 0:
		// The balancer and the firewalls admit a leaving host until it is out.
		d.Next = req.afterwards
	}
	return d, nil
}

// place gives the decision its topology, or every reason not to start. It returns the hosts to leave alone.
func (r *round) place(d *Decision) (skipped map[string]string, err error) {
	if b := r.world.Bastion; b != nil && b.Leaving {
		return nil, fmt.Errorf("%s is the only way in to the other machines, and so cannot leave: "+
			"run `slipway up` with a second bastion first", b.Name)
	}
	in := preflight.Input{Input: r.world.TopologyInput(r.Spec, d.Stored), Record: d.Stored, Unreachable: d.Unreachable}
	if skipped, err = r.skipHosts(&in.Input, d.Stored, d.Unreachable); err != nil {
		return nil, err
	}
	in.NoTunnel = r.noTunnel(skipped)
	in.Topology, in.Misplaced = topology.Build(in.Input)
	if err := preflight.Check(in); err != nil {
		return nil, err
	}
	d.Topology = in.Topology
	if d.Stored == nil || d.Stored.Loading() {
		return skipped, nil
	}
	return skipped, r.checkLockable(d.Stored)
}

// noTunnel returns the hosts that the run may change, and whose health it could not check.
func (r *round) noTunnel(skipped map[string]string) world.Causes {
	causes := world.Causes{}
	for _, m := range r.world.Machines {
		if m.NoTunnel != nil && !m.Leaving && skipped[m.Name] == "" {
			causes[m.Name] = m.NoTunnel
		}
	}
	return causes
}

// live returns what etcd and the API hold. The planner takes silence for an outage, so what is unknown stops here.
func (r *round) live(stored *record.Record) (live facts.Cluster, err error) {
	if stored == nil || stored.Loading() {
		return live, nil
	}
	if live.Etcd, err = r.world.Etcd.Get(); err != nil {
		return live, fmt.Errorf("cannot tell whether etcd is serving, so nothing may be restarted:\n%w", err)
	}
	if live.API, err = r.world.API.Get(); err != nil {
		return live, fmt.Errorf("cannot tell what the API holds, so nothing may be restarted:\n%w", err)
	}
	live.UnhealthyEtcd, live.UnhealthyAPI = map[string]bool{}, map[string]bool{}
	for _, m := range r.world.Machines {
		live.UnhealthyEtcd[m.Name], live.UnhealthyAPI[m.Name] = m.UnhealthyEtcd != nil, m.UnhealthyAPI != nil
	}
	return live, nil
}

// nextRecord makes keys only for a cluster that preflight has found to be empty.
func (r *round) nextRecord(d *Decision, live facts.Cluster, keys *record.Keys) (*record.Record, error) {
	next := &record.Record{
		Format: record.Format, UID: cmp.Or(r.world.UID, r.NewUID), Name: r.Spec.Name,
		Network: record.NetworkOf(r.Spec.Kubernetes), APIPort: r.Spec.API.Port,
	}
	if d.Stored != nil {
		next = d.Stored.Clone()
	} else {
		issuer, err := r.issuer()
		if err != nil {
			return nil, err
		}
		if next.Keys, err = pki.NewKeys(issuer, r.NewTokenKey, r.world.Now); err != nil {
			return nil, err
		}
	}
	// Preflight lets only an adopted cluster move to Slipway's pod network.
	next.Network.OwnCNI = r.Spec.Kubernetes.PodNetwork == spec.NoNetwork
	next.Source, next.Kubernetes = d.Release.Source, d.Release.Kubernetes
	next.Keys, next.Protected = *cmp.Or(keys, &next.Keys), *cmp.Or(r.Spec.Protect, &next.Protected)
	// Higher limits take a restart, so a cluster that has grown gets them when an upgrade restarts it anyway.
	isUpgrade := d.Stored != nil && d.Stored.Kubernetes != next.Kubernetes && !next.SharedWithKubeadm()
	if (d.Stored == nil || isUpgrade) && !r.AsFirstRelease {
		next.SizedFor = max(next.SizedFor, render.SizeFor(len(d.Topology.Nodes())))
	}
	if d.Stored == nil || render.DNSHasLeftOldPort(live.API) {
		next.DNSPort = ports.DNS
	}
	var err error
	next.Software, err = r.software(d.Release, d.Stored, render.Needs(d.Topology))
	return next, err
}

func (r *round) render(d *Decision, live facts.Cluster) (*desired.State, error) {
	software := map[artifact.Ref]record.Software{}
	for _, s := range d.Record.Software {
		software[s.Ref()] = s
	}
	gatewayAPI := r.servesGatewayAPI(d)
	definitions, err := r.definitions(d, live.API, gatewayAPI)
	if err != nil {
		return nil, err
	}
	state, err := render.Render(render.Input{
		Cluster: d.Topology, Keys: d.Record.Keys, Software: software, Secrets: r.Secrets, Files: r.Files,
		Live: live.API, DNSOnOldPort: d.Record.DNSPort != ports.DNS, AsFirstRelease: r.AsFirstRelease, Now: r.world.Now,
		GatewayAPI: gatewayAPI, Definitions: definitions, Adoption: d.Record.Stage(), SizedFor: d.Record.SizedFor,
	})
	if err == nil && r.catalog.Bundled != nil {
		err = checkPackages(d.Topology, state)
	}
	return state, err
}

// lockHolders are the record's, or the spec's control plane where the plan writes the record afresh.
func lockHolders(d *Decision) []string {
	if d.Stored == nil || d.Stored.Loading() {
		return topology.Names(d.Topology.With(spec.ControlPlane))
	}
	return d.Stored.Holders()
}

func (r *round) unlisted(d *Decision) (names []string) {
	for _, h := range d.Topology.Leaving {
		disrupts := func(op *plan.Op) bool { return op.Host == h && op.Effect == plan.Disrupts }
		if h.Name != r.removing && !h.Vanished && slices.ContainsFunc(d.Ops, disrupts) {
			names = append(names, h.Name)
		}
	}
	return names
}
