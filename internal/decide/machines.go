package decide

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"slipway/internal/plan"
	"slipway/internal/provider"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// restoreAccess plans what must come before the cluster can be seen or locked at all: starting machines,
// mending their network, and adding firewall rules. It takes nothing away. It returns nil if there is no such work.
func (r *round) restoreAccess() *Decision {
	w := r.world
	cutOff := r.lacksMajority() || slices.ContainsFunc(w.Machines, func(m *world.Machine) bool {
		return m.Is(spec.ControlPlane, spec.Etcd) && !m.Leaving && !m.Answers() && r.whySkipped(m.Name, m.Pool) == ""
	})
	if w.UID == "" || !cutOff && len(w.Repairs) == 0 {
		return nil
	}
	var bastions []provider.Wanted
	if cutOff && w.Bastion == nil && len(w.Fleet.Machines) > 0 && r.Spec.OnCloud() {
		isOther := func(m provider.Wanted) bool { return !slices.Contains(r.Spec.Pools[m.Pool].Roles, spec.Bastion) }
		bastions = slices.DeleteFunc(r.missing(), isOther)
	}
	want := r.want(w.UID, bastions)
	// Preflight has not seen this spec yet, and may refuse another port.
	want.Balancer.Port = cmp.Or(w.Balancer.Port, want.Balancer.Port)
	op := r.applyMachines(want, true)
	if op == nil {
		return nil
	}
	d := r.providerOnly(op)
	d.Notes = []string{"the same run plans the rest once the machines answer"}
	return d
}

// providerOnly is a round in which only the provider acts. It is under the lock if that can be had.
func (r *round) providerOnly(op *plan.Op) *Decision {
	d := &Decision{Plan: plan.InTurn(op)}
	if stored, err := r.world.Record.Get(); err == nil && stored != nil && r.world.MajorityAnswers(stored) {
		d.Stored, d.Record, d.Lock = stored, stored, stored.Holders()
	}
	return d
}

// firstMachines plans the machines of a cluster that is known not to exist, and so has no lock yet.
func (r *round) firstMachines(op *plan.Op, req request) (*Decision, error) {
	if err := r.checkNoneMissingIsSkipped(); err != nil {
		return nil, err
	}
	first, err := release.ForNewCluster(&r.Spec.Cluster, r.Spec.Source)
	if err != nil {
		return nil, err
	}
	d := r.providerOnly(op)
	d.Next, d.Prefetch = req.again, r.prefetches()
	d.Notes = append(r.cloudNotes(), release.SupportWarningsForNew(first.Kubernetes, r.world.Now)...)
	return d, nil
}

// prefetches reports whether these are a local cluster's first machines, which would idle through a long build.
func (r *round) prefetches() bool { return r.world.UID == "" && r.Spec.Provider.Local != nil }

func (r *round) checkNoneMissingIsSkipped() error {
	for _, m := range r.world.Missing {
		if why := r.whySkipped(m.Name, m.Pool); why != "" {
			return errNeedsEveryHost(m.Name, why)
		}
	}
	return nil
}

// missing returns the machines that this run may make. One that removes a host makes none.
func (r *round) missing() []provider.Wanted {
	return slices.DeleteFunc(slices.Clone(r.world.Missing), func(m provider.Wanted) bool {
		return r.removing != "" || r.whySkipped(m.Name, m.Pool) != ""
	})
}

// lacksMajority reports whether too few hosts answer for the lock or for etcd's quorum, as after a power cut.
// Even a machine that is leaving is then started, since it may be needed until it is out.
func (r *round) lacksMajority() bool {
	stored, err := r.world.Record.Get()
	if err == nil && stored != nil {
		members := slices.Collect(maps.Keys(stored.Etcd.Members))
		return !r.world.MajorityAnswers(stored) || stored.Etcd.Formed() && !r.world.MostAnswer(members)
	}
	return err != nil || !slices.ContainsFunc(r.world.Machines, func(m *world.Machine) bool {
		return m.Is(spec.ControlPlane) && m.State == provider.Running
	})
}

// Want returns what the provider would run for a spec, once it had made every machine.
func Want(w *world.World, in *Intent) provider.Want {
	r := &round{Intent: in, world: w}
	return r.want(in.NewUID, r.missing())
}

// want is what the provider should run: what exists, and the new machines. newUID is for a provider that has nothing.
func (r *round) want(newUID string, create []provider.Wanted) provider.Want {
	w := r.world
	if stored, err := w.Record.Get(); err == nil && stored != nil {
		newUID = stored.UID
	}
	want, needsLeavers := provider.Want{UID: cmp.Or(w.UID, newUID)}, r.lacksMajority()
	for _, m := range w.Machines {
		providerMade := m.UserProvided == nil && m.State != ""
		mayStart := r.whySkipped(m.Name, m.Pool) == "" && (!m.Leaving || needsLeavers)
		if providerMade && (m.State == provider.Running || mayStart) {
			want.Machines = append(want.Machines, provider.Wanted{Name: m.Name, Pool: m.Pool})
		}
	}
	want.Machines = append(want.Machines, create...)
	if !w.Balanced {
		return want
	}
	want.Balancer = provider.Balancer{Port: r.Spec.API.Port, CheckPath: "/readyz"}
	for _, m := range want.Machines {
		pool, inSpec := r.Spec.Pools[m.Pool]
		if slices.Contains(pool.Roles, spec.ControlPlane) || !inSpec && slices.Contains(w.Balancer.Members, m.Name) {
			want.Balancer.Members = append(want.Balancer.Members, m.Name)
		}
	}
	slices.Sort(want.Balancer.Members)
	return want
}

// applyMachines returns the provider's operation, or nil if it has nothing to do.
// Without forAdditions, additions to the firewall are made only together with other work.
func (r *round) applyMachines(want provider.Want, forAdditions bool) *plan.Op {
	w := r.world
	if !w.HasProvider {
		return nil
	}
	changes := append(machineChanges(w.Fleet, want), balancerChanges(w.Balancer, want.Balancer)...)
	if len(changes)+len(w.Repairs) == 0 && (len(w.Additions) == 0 || !forAdditions) {
		return nil
	}
	op := &plan.Op{Action: plan.ApplyMachines{Want: want}, Effect: plan.Adds}
	for _, what := range slices.Concat(w.Repairs, w.Additions) {
		op.Changes = append(op.Changes, plan.Change{Verb: plan.Update, What: what})
	}
	op.Changes = append(op.Changes, changes...)
	return op
}

func machineChanges(have world.Fleet, want provider.Want) (changes []plan.Change) {
	states := map[string]provider.State{}
	for _, m := range have.Machines {
		states[m.Name] = m.State
	}
	for _, m := range want.Machines {
		switch states[m.Name] {
		case "":
			changes = append(changes, plan.Change{Verb: plan.Create, What: "machine " + m.Name, Why: "and install it"})
		case provider.Stopped:
			changes = append(changes, plan.Change{Verb: plan.Start, What: "machine " + m.Name})
		}
	}
	return changes
}

func balancerChanges(have, want provider.Balancer) []plan.Change {
	if len(want.Members) == 0 || want.Port == have.Port && slices.Equal(want.Members, have.Members) {
		return nil
	}
	change := plan.Change{Verb: plan.Update, What: "the API's load balancer"}
	change.Why = "for " + strings.Join(want.Members, ", ")
	if have.Port == 0 {
		change.Verb = plan.Start
	}
	return []plan.Change{change}
}
