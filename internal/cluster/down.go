package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/remote"
	"slipway/internal/rollout"
	"slipway/internal/spec"
)

// Down destroys the provider's machines and cleans the user's own. It reports whether there was a cluster.
// It needs neither the API nor a quorum: only a live holder of the lock stops it.
func (c *Cluster) Down(ctx context.Context) (existed bool, err error) {
	if len(c.Limit) > 0 {
		return false, errors.New("`down` takes the whole cluster: for one host, use `slipway node remove`")
	}
	err = c.locked(ctx, func(ctx context.Context, r *run) (err error) {
		existed, err = r.down(ctx)
		return err
	})
	return existed, err
}

func (r *run) down(ctx context.Context) (existed bool, err error) {
	c := r.Cluster
	f, err := c.listMachines(ctx)
	if err != nil {
		return false, err
	}
	s, err := c.survey(ctx, f, r.lock)
	if err != nil {
		return false, err
	}
	if err := c.checkProtected(s.record != nil && s.record.Protected, "down"); err != nil {
		return true, err
	}
	own, missed := c.toClean(s)
	if err := refused(s); err != nil {
		return true, err
	}
	made := slices.DeleteFunc(slices.Clone(s.machines), func(m *Machine) bool { return m.Own != nil })
	hooks, runHooks, err := c.farewell(s, append(made, own...))
	if err != nil {
		return true, err
	}
	preview := &Preview{Cluster: c.spec.Name, Plan: hooks, Silent: missed}
	for _, m := range f.Machines {
		preview.Machines = append(preview.Machines, plan.Change{Verb: plan.Delete, What: "machine " + m.Name, Why: "with all data on it"})
	}
	if f.UID != "" {
		preview.Machines = append(preview.Machines, plan.Change{Verb: plan.Delete, What: "the networks, rules and load balancer made for them"})
	}
	for _, m := range own {
		preview.Machines = append(preview.Machines, plan.Change{Verb: plan.Delete, What: "all that Slipway put on " + m.Name, Why: "its pods and etcd data too"})
	}
	if !preview.Empty() {
		if err := c.Confirm(preview); err != nil {
			return true, err
		}
	}
	if err := runHooks(ctx); err != nil {
		return true, err
	}

	// The keepers go last: while they have the record, a `down` that failed can find every host again.
	keepers := slices.DeleteFunc(slices.Clone(own), func(m *Machine) bool { return m.Facts.Record == nil })
	others := slices.DeleteFunc(own, func(m *Machine) bool { return m.Facts.Record != nil })
	if err := c.clean(ctx, others); err != nil {
		return true, err
	}
	for _, name := range slices.Sorted(maps.Keys(missed)) {
		// Only the record knows a host that the spec has dropped, and the record is about to go.
		if m := s.find(name); m.Leaving {
			c.Progress.Note("%s at %s is in no spec, so no later `down` will find it: wipe it yourself", name, m.Address)
		}
	}
	r.lock.Release(ctx)
	if err := c.clean(ctx, keepers); err != nil {
		return true, err
	}
	if f.UID != "" {
		if err := c.provider.Destroy(ctx, f.UID); err != nil {
			return true, err
		}
	}
	if len(missed) > 0 {
		return true, fmt.Errorf("%w\nthese hosts were not cleaned; run `slipway down` again when they answer", joinSorted(missed))
	}
	c.state.remove()
	return !preview.Empty(), nil
}

// refused stops a `down` at a host that does not prove who it is, or a keeper that cannot say who has the lock.
func refused(s *survey) error {
	errs := map[string]error{}
	for _, m := range s.machines {
		_, stranger := errors.AsType[*remote.HostKeyError](m.err)
		_, noRoot := errors.AsType[*remote.SudoError](m.err)
		if m.Own != nil && !m.Leaving && (stranger || noRoot && m.is(spec.ControlPlane)) {
			errs[m.Name] = m.err
		}
	}
	if len(errs) == 0 {
		return nil
	}
	return fmt.Errorf("%w\nnothing was removed", joinSorted(errs))
}

// toClean returns the user's own hosts that carry this cluster's UID, and those that cannot be asked.
func (c *Cluster) toClean(s *survey) (own []*Machine, missed map[string]error) {
	missed = map[string]error{}
	uid := s.UID
	if s.record != nil {
		uid = s.record.UID
	}
	for _, m := range s.machines {
		if m.Own == nil {
			continue
		}
		if m.Facts == nil {
			if !errors.Is(m.err, errStranger) {
				missed[m.Name] = m.err
			}
			continue
		}
		name, its := m.Facts.Cluster()
		// With the control plane already cleaned, the first stamp of that name stands for the record.
		if uid == "" && name == c.spec.Name {
			uid = its
		}
		if its != "" && its == uid {
			own = append(own, m)
		} else if its != "" {
			c.Progress.Note("%s belongs to another cluster (%s, UID %s), and is left alone", m.Name, name, its)
		}
	}
	return own, missed
}

func (c *Cluster) clean(ctx context.Context, machines []*Machine) error {
	var mu sync.Mutex
	failed := map[string]error{}
	each(machines, func(m *Machine) {
		if err := progress.Do(c.Progress, m.Name, "clean", func(progress.Task) error { return rollout.Clean(ctx, m.Conn, m.Facts.LoginKey) }); err != nil {
			mu.Lock()
			defer mu.Unlock()
			failed[m.Name] = err
		}
	})
	return joinSorted(failed)
}
