// Package decide turns what was observed and what the operator wants into one plan, or into a refusal.
// It opens no connection and reads no file or clock. Its only other input is randomness, for new keys.
package decide

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"slipway/internal/backup"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// An Intent is what the operator brings to a run. No round changes it.
type Intent struct {
	Spec    *spec.Config
	Secrets spec.Secrets
	Files   render.Files
	// Limit confines the run to these hosts and pools.
	Limit []string
	// Refresh moves the components to this Slipway's versions.
	Refresh       bool
	EvictBarePods bool
	// Adopt lets the run take over a cluster that kubeadm made.
	Adopt bool
	// AsFirstRelease leaves out what later releases have corrected, so that a plan which the first one saved
	// still does exactly what was reviewed.
	AsFirstRelease bool
	// NewUID is the cluster's if it turns out not to exist.
	NewUID string
	// NewTokenKey makes the service-account key of a new cluster, or of a rotation.
	NewTokenKey pki.KeyMaker
}

// A Goal is what one round works towards.
type Goal interface {
	// Scope says what must be observed for it.
	Scope() world.Scope
	decide(*round) (*Decision, error)
}

// A Decision is one round's plan, with what follows it and what it was made from.
type Decision struct {
	*plan.Plan
	Cluster string
	// Next is the goal of the next round, which takes a new look. It is nil after the last.
	Next Goal
	// Unreachable says why each host that the plan leaves out gave no facts.
	Unreachable world.Causes
	// Unlisted are the hosts that would go only because this spec lacks them.
	Unlisted []string
	// Prefetch is set when the software is to be fetched before the first machine is made.
	Prefetch bool

	// Stored is the record that the plan starts from, and Record the one that it works with. Either may be nil.
	Stored, Record *record.Record
	// These are zero for a plan that only has the provider act.
	Topology *topology.Cluster
	Release  release.Release
	Desired  *desired.State
	// LeftDisks are the cloud's disks that outlive a cluster which the plan destroys.
	LeftDisks []facts.CloudDisk
	// Backup is the one that the plan restores.
	Backup *backup.Backup
}

// Plan decides one round. Every error is a refusal, except a *MissingSoftware.
func Plan(w *world.World, in *Intent, goal Goal, catalog Catalog) (*Decision, error) {
	r := &round{Intent: in, world: w, catalog: catalog, removing: goal.Scope().Removing}
	d, err := goal.decide(r)
	if err != nil {
		return nil, err
	}
	d.Cluster = in.Spec.Name
	return d, nil
}

// A round is the inputs of one decision.
type round struct {
	*Intent
	world   *world.World
	catalog Catalog
	// removing names the host that the command takes out.
	removing string
}

// Incomplete says what could not be compared with the spec, if anything.
func (d *Decision) Incomplete() error {
	switch {
	case len(d.Unreachable) > 0:
		return fmt.Errorf("the plan leaves out what does not answer: %s", strings.Join(d.Unreachable.Names(), ", "))
	case d.Partial && d.Empty():
		return errors.New("the plan leaves out all that needs etcd or the API; `slipway status` says why they are down")
	}
	return nil
}

// LeftOut returns the error of a run that went on without some hosts, or nil.
func (d *Decision) LeftOut() error {
	if len(d.Unreachable) == 0 {
		return nil
	}
	command := "`slipway up`"
	if d.Desired == nil {
		command = "this"
	}
	return fmt.Errorf("%w\nthe other hosts were not held up; run %s again when all answer",
		d.Unreachable.Join(), command)
}

// SavedRecord returns the record of the backup that the plan restores, or nil.
func (d *Decision) SavedRecord() *record.Record {
	if d.Backup == nil {
		return nil
	}
	return d.Backup.Record
}

// ErrAbsent returns the error of a command that needs a cluster and finds none.
func ErrAbsent(cluster string) error {
	return fmt.Errorf("cluster %s does not exist yet: run `slipway up`", cluster)
}

// existing returns the record of a cluster that must exist, and whose lock can be had.
func (r *round) existing() (*record.Record, error) {
	stored, err := r.world.Record.Get()
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		return nil, ErrAbsent(r.Spec.Name)
	}
	return stored, cmp.Or(checkNotShared(stored), r.checkLockable(stored))
}

// checkLockable refuses a record that most of its holders have not confirmed.
func (r *round) checkLockable(stored *record.Record) error {
	if r.world.MajorityAnswers(stored) {
		return nil
	}
	holders, causes := stored.Holders(), world.Causes{}
	for _, name := range holders {
		if m := r.world.Find(name); m != nil {
			causes[name] = m.Facts.Err()
		}
	}
	err := fmt.Errorf("cannot lock the cluster: that takes %d of the control-plane hosts (%s):\n%w",
		len(holders)/2+1, strings.Join(holders, ", "), causes.Join())
	if len(holders) == 2 {
		return fmt.Errorf("%w\nbring that host back, or run `slipway node replace` or `slipway node remove` on it", err)
	}
	return err
}
