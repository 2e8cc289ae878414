package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/rollout"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// A Result is how an `up` ended, and how to use the cluster.
type Result struct {
	Summary
	Changed bool `json:"changed"`
	Nodes   int  `json:"nodes"`
	// Waiting is set while the nodes wait for the user's own pod network.
	Waiting    bool   `json:"waitingForPodNetwork,omitempty"`
	Registry   string `json:"registry,omitempty"`
	Kubeconfig string `json:"kubeconfig"`
	Kubectl    string `json:"kubectl,omitempty"`
	// Sent is how many bytes of programs went from this machine to the hosts.
	Sent int64         `json:"bytesSent"`
	Took time.Duration `json:"-"`
}

// Up takes the cluster to what the spec says, from wherever it is.
func (c *Cluster) Up(ctx context.Context, errand Errand) (result *Result, err error) {
	c.errand = errand
	began := time.Now()
	err = c.locked(ctx, func(ctx context.Context, r *run) error {
		d, err := r.up(ctx)
		if err != nil {
			return err
		}
		if result, err = r.finish(ctx, d); err != nil {
			return err
		}
		result.Took = time.Since(began)
		return leftOut(d.Silent)
	})
	return result, err
}

func (r *run) up(ctx context.Context) (*decision, error) {
	s, err := r.makeMachines(ctx)
	if err != nil {
		return nil, err
	}
	d, err := r.converge(ctx, s)
	if r.errand.Restore = nil; err == nil && d.Partial {
		// etcd answers again, or has its data, so now the rest can be compared.
		if d, err = r.again(ctx, s.fleet); err == nil && d.Partial {
			err = errors.New("etcd runs but has no quorum: see `slipway exec --role etcd -- journalctl -u etcd -n 30`")
		}
	}
	if err == nil {
		d, err = r.afterLeavers(ctx, d)
	}
	if err == nil {
		d, err = r.finishInterim(ctx, d)
	}
	switch {
	case err != nil:
		return nil, err
	case r.errand.RotateCA:
		return r.rotateCA(ctx, d)
	case r.errand.RotateEncryption:
		return r.rotateEncryption(ctx, d)
	}
	return d, nil
}

// maxFollowUps is how many more plans an interim one can need: one once the API answers, and one for the last step.
const maxFollowUps = 2

// finishInterim plans and applies again while the last plan led only part of the way.
func (r *run) finishInterim(ctx context.Context, d *decision) (*decision, error) {
	for round := 0; d.interim; round++ {
		if round == maxFollowUps {
			return nil, errors.New("the cluster is only part of the way to its spec: `slipway plan` shows what is left")
		}
		f, err := r.listMachines(ctx)
		if err != nil {
			return nil, err
		}
		if d, err = r.again(ctx, f); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// again is one more pass from facts to rollout.
func (r *run) again(ctx context.Context, f *fleet) (*decision, error) {
	s, err := r.survey(ctx, f, r.lock)
	if err != nil {
		return nil, err
	}
	return r.converge(ctx, s)
}

// makeMachines starts what has stopped, and then, once the cluster as it stands has been
// locked and its plan approved, makes what is missing.
func (r *run) makeMachines(ctx context.Context) (*survey, error) {
	f, err := r.listMachines(ctx)
	if err != nil {
		return nil, err
	}
	if r.provider != nil && f.UID == "" && r.errand.needsCluster() {
		return nil, r.absent()
	}
	if r.errand.Restore != nil {
		err = r.checkBackup(f)
	} else if r.errand.Reviewed != nil {
		err = r.checkSaved(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	r.changed = len(r.machineChanges(f, true)) > 0
	if f.UID == "" && r.spec.Provider.Local != nil {
		// No host is left idle while a first build takes minutes.
		if err := r.fillForFirstRun(ctx); err != nil {
			return nil, err
		}
	}
	if f, err = r.applyMachines(ctx, f, false); err != nil {
		return nil, err
	}
	s, err := r.survey(ctx, f, r.lock)
	if err != nil || len(f.create) == 0 {
		return s, err
	}
	switch {
	case r.errand.Restore != nil: // the hosts that are left may be too few to lock, or to plan for
	case s.record != nil:
		if _, err := r.approve(ctx, s); err != nil {
			return nil, err
		}
	case slices.ContainsFunc(s.machines, func(m *Machine) bool { return m.is(spec.ControlPlane) && m.err != nil }):
		return s, nil // preflight will say so
	}
	if f, err = r.applyMachines(ctx, f, true); err != nil {
		return nil, err
	}
	return r.survey(ctx, f, r.lock)
}

// fillForFirstRun fetches the software for hosts that do not exist yet: a new cluster's, or a backup's.
func (r *run) fillForFirstRun(ctx context.Context) error {
	var saved *record.Record
	if r.errand.Restore != nil {
		saved = r.errand.Restore.Record
	}
	choice, err := r.chooseRelease(ctx, &topology.Cluster{Spec: r.spec}, saved, nil)
	if err != nil {
		return err
	}
	return r.fill(ctx, choice.Release)
}

// approve plans under the lock, and asks about whatever disrupts and has not been agreed to.
func (r *run) approve(ctx context.Context, s *survey) (*decision, error) {
	if s.record == nil && r.errand.needsCluster() {
		return nil, errors.Join(joinSorted(s.silent()), r.absent())
	}
	if m := s.find(r.errand.Join); m != nil && m.err != nil {
		return nil, m.err
	}
	d, err := r.decide(ctx, s)
	if err != nil {
		return nil, err
	}
	if differs, err := r.fetchSent(ctx, d.release, d.Plan); err != nil {
		return nil, err
	} else if differs {
		if d, err = r.decide(ctx, s); err == nil {
			_, err = r.fetchSent(ctx, d.release, d.Plan)
		}
		if err != nil {
			return nil, err
		}
	}
	keepers := topology.Names(d.topology.With(spec.ControlPlane))
	if s.record != nil && !s.record.Loading() {
		keepers = s.record.Keepers()
	}
	if err := r.lock.Require(keepers); err != nil {
		return nil, errors.Join(err, joinSorted(d.Silent))
	}
	ask := false
	for _, op := range d.Ops {
		if key := op.Subject() + ": " + op.Action.String(); op.Effect == plan.Disrupts && !r.approved[key] {
			r.approved[key], ask = true, true
		}
	}
	if ask {
		return d, r.Confirm(d.Preview)
	}
	return d, nil
}

func (r *run) converge(ctx context.Context, s *survey) (*decision, error) {
	d, err := r.approve(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := once(&r.errand.Approved); err != nil {
		return nil, err
	}
	for _, note := range d.Notes {
		if !slices.Contains(r.told, note) {
			r.told = append(r.told, note)
			r.Progress.Note("%s", note)
		}
	}
	r.changed = r.changed || !d.Plan.Empty()
	entry, err := r.noted(d)
	if err != nil {
		return nil, err
	}
	stored := s.record
	roll := &rollout.Rollout{
		Entry: entry, Backup: r.errand.Restore,
		WriteBackup: func(ctx context.Context, w io.Writer) error {
			recipients, err := parseRecipients(r.spec.Backup.Recipients)
			if err != nil {
				return err
			}
			return r.writeBackup(ctx, w, d.clients, d.topology, stored, recipients)
		},
		Topology: d.topology, Hosts: s.connections(), Lock: r.lock, Etcd: d.etcd, Kube: d.kube, Stored: s.record,
		Open: r.open, RunHere: r.runHere(s), Helm: r.helm(d), DrainTimeout: r.DrainTimeout, GateLimit: r.allow(gateLimit), Progress: r.Progress,
		Revive:  r.revive,
		Destroy: func(ctx context.Context, name string) error { return r.provider.Remove(ctx, s.UID, name) },
	}
	if s.record, err = roll.Run(ctx, d.Plan); !d.Partial {
		// A later pass must not patch or reboot again.
		r.errand.Maintenance, r.errand.Upgrade = plan.Maintenance{}, false
	}
	r.sent += roll.Sent.Load()
	// The spec must follow a host that is out, even if something after that failed.
	if s.record != nil && s.record.Hosts[r.errand.Remove].Pool == "" {
		err = errors.Join(err, once(&r.errand.Removed))
	}
	if err != nil {
		return nil, errors.Join(err, leftOut(d.Silent))
	}
	return d, nil
}

// revive starts any local host that has stopped. Real machines come back by themselves.
func (r *run) revive(ctx context.Context) error {
	if r.spec.Provider.Local == nil {
		return nil
	}
	f, err := r.listMachines(ctx)
	if err == nil {
		_, err = r.applyMachines(ctx, f, false)
	}
	return err
}

// afterLeavers lets the balancer and the hosts' firewalls forget the machines that they had to admit until the end.
func (r *run) afterLeavers(ctx context.Context, d *decision) (*decision, error) {
	if len(d.topology.Leaving) == 0 {
		return d, nil
	}
	f, err := r.listMachines(ctx)
	if err == nil {
		f, err = r.applyMachines(ctx, f, false)
	}
	if err != nil || !slices.ContainsFunc(d.topology.Hosts, func(h *topology.Host) bool { return h.Facts != nil && h.Facts.Firewall }) {
		return d, err
	}
	return r.again(ctx, f)
}

// finish leaves a kubeconfig, and says how to use the cluster.
func (r *run) finish(ctx context.Context, d *decision) (*Result, error) {
	result := &Result{Changed: r.changed, Sent: r.sent, Nodes: len(d.topology.Nodes()), Kubeconfig: r.state.kubeconfig(), Summary: r.summary(d.record)}
	result.Registry = render.RegistryAddress(d.topology)
	for _, node := range d.topology.Nodes() {
		if node.Facts == nil {
			result.Nodes--
		}
	}
	result.Waiting = d.Unnetworked
	kubeconfig, err := r.kubeconfig(d.record)
	if err != nil {
		return nil, err
	}
	if result.Kubectl, err = r.program(ctx, d.release, release.Kubectl); err != nil {
		r.Progress.Note("no kubectl for this machine: %v", err)
	}
	return result, errors.Join(r.state.save(result.Summary, d.record), renameio.WriteFile(result.Kubeconfig, kubeconfig, 0o600))
}

func (c *Cluster) summary(r *record.Record) Summary {
	return Summary{Name: r.Name, Provider: c.spec.ProviderName(), UID: r.UID, Kubernetes: r.Kubernetes, Endpoint: endpoint(r).URL(), Hosts: len(r.Hosts)}
}

func leftOut(silent map[string]error) error {
	if len(silent) == 0 {
		return nil
	}
	return fmt.Errorf("%w\nthe other hosts were not held up; run `slipway up` again when all answer", joinSorted(silent))
}

func joinSorted(errs map[string]error) error {
	var list []error
	for _, name := range slices.Sorted(maps.Keys(errs)) {
		list = append(list, errs[name])
	}
	return errors.Join(list...)
}
