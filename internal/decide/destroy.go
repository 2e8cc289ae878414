package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/render"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// Destroy destroys the provider's machines and cleans the user's own. It needs neither the API nor a quorum.
type Destroy struct{}

// Scope implements Goal.
func (Destroy) Scope() world.Scope { return world.Scope{HostsOnly: true, CloudUse: true} }

func (Destroy) decide(r *round) (*Decision, error) {
	if len(r.Limit) > 0 {
		return nil, errors.New("`down` takes the whole cluster: for one host, use `slipway node remove`")
	}
	if err := r.refusedLogins().Join(); err != nil {
		return nil, err
	}
	stored, err := r.unprotectedRecord()
	if err != nil {
		return nil, err
	}
	d := &Decision{Plan: new(plan.Plan), Stored: stored, Record: stored, Unreachable: world.Causes{}}
	going := r.machinesToRemove(d)
	teardown, err := r.teardown(going, stored)
	if err != nil {
		return nil, err
	}
	use, unseen := r.cloudUse(stored)
	teardown.CloudUse, d.LeftDisks = use, use.Disks
	notes := append(d.Notes, unseen...)
	d.Plan = plan.Down(teardown)
	d.Notes = notes
	if stored != nil && r.world.MajorityAnswers(stored) {
		d.Lock = stored.Holders()
	}
	return d, nil
}

// checkProtected fails if the cluster is protected. The spec's value wins; if unset, the recorded one applies.
func (r *round) checkProtected(recorded bool, command string) error {
	if *cmp.Or(r.Spec.Protect, &recorded) {
		return fmt.Errorf("cluster %s is protected: to run `%s` all the same, write protect: false in the spec",
			r.Spec.Name, command)
	}
	return nil
}

// unprotectedRecord returns the record, which may be nil, of a cluster that may go. One whose
// record or lock cannot be seen counts as protected and locked, unless the spec says protect: false.
func (r *round) unprotectedRecord() (*record.Record, error) {
	stored, unknown := r.world.Record.Get()
	if err := r.checkProtected(stored != nil && stored.Protected, "down"); err != nil {
		return nil, err
	}
	if stored != nil {
		unknown = r.checkLockable(stored)
	}
	if unknown != nil && r.Spec.Protect == nil {
		return nil, fmt.Errorf("%w\ncluster %s may be protected, or in use by another run: "+
			"to remove it all the same, add --set protect=false", unknown, r.Spec.Name)
	}
	return stored, nil
}

// refusedLogins returns the user's hosts that do not prove who they are, or cannot say who has the lock.
func (r *round) refusedLogins() world.Causes {
	causes := world.Causes{}
	for _, m := range r.world.Machines {
		err := m.Facts.Err()
		_, wrongKey := errors.AsType[*remote.HostKeyError](err)
		_, noRoot := errors.AsType[*remote.SudoError](err)
		if m.UserProvided != nil && !m.Leaving && (wrongKey || noRoot && m.Is(spec.ControlPlane)) {
			causes[m.Name] = err
		}
	}
	return causes
}

// machinesToRemove returns the names of the provider's machines, and of the user's own that carry this
// cluster's UID. It notes in the decision those of the user's that it cannot ask, or must leave alone.
func (r *round) machinesToRemove(d *Decision) map[string]bool {
	going, uid := map[string]bool{}, r.world.UID
	if d.Stored != nil {
		uid = d.Stored.UID
	}
	for _, m := range r.world.Machines {
		reported, err := m.Facts.Get()
		switch {
		case m.UserProvided == nil:
			going[m.Name] = true
		case errors.Is(err, world.ErrForeignHost):
		case err != nil:
			d.Unreachable[m.Name] = err
			if m.Leaving {
				// Only the record knows a host that the spec has dropped, and the record is about to go.
				d.Notes = append(d.Notes, fmt.Sprintf(
					"%s at %s is in no spec, so no later `down` will find it: wipe it yourself", m.Name, m.Address))
			}
		default:
			name, its := reported.Cluster()
			// With the control plane already cleaned, the first stamp of that name stands for the record.
			if uid == "" && name == r.Spec.Name {
				uid = its
			}
			going[m.Name] = its != "" && its == uid
			if its != "" && its != uid {
				d.Notes = append(d.Notes,
					fmt.Sprintf("%s belongs to another cluster (%s, UID %s), and is left alone", m.Name, name, its))
			}
		}
	}
	return going
}

func (r *round) teardown(going map[string]bool, stored *record.Record) (plan.Teardown, error) {
	t := plan.Teardown{Spec: r.Spec, Fleet: r.world.Fleet.Fleet}
	in := r.world.TopologyInput(r.Spec, stored)
	for _, m := range in.Machines {
		if going[m.Name] && m.UserProvided != nil {
			h := &topology.Host{Facts: m.Facts}
			h.Name = m.Name
			t.UserProvided = append(t.UserProvided, h)
		}
	}
	in.Machines = slices.DeleteFunc(in.Machines, func(m topology.Machine) bool {
		return !going[m.Name] || m.Facts == nil || m.Facts.Stamp == nil
	})
	placed, _ := topology.Build(in) // What would stop an `up` must not stop a `down`.
	input := &render.Input{Cluster: placed, Secrets: r.Secrets, Files: r.Files}
	t.Hooked, t.Hooks = append(placed.Hosts, placed.Leaving...), &desired.State{Hooks: map[string][]desired.Hook{}}
	for _, h := range t.Hooked {
		hooks, err := input.Hooks(h)
		if err != nil {
			return t, err
		}
		t.Hooks.Hooks[h.Name] = hooks
	}
	return t, nil
}
