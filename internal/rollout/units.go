package rollout

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/release"
	"slipway/internal/topology"
)

// runUnits brings a tier up on one host. The change counts only once it is healthy;
// a serving host that fails gets its last good files back.
func (r *Rollout) runUnits(ctx context.Context, h *topology.Host, a plan.RunUnits, task progress.Task) error {
	awaitPods := func() {}
	if a.StartsKubeletAgain() {
		awaitPods = r.watchPods(ctx, h, task)
	}
	if err := r.awaitGates(ctx, h, a.Gates, task); err != nil {
		return err
	}
	if err := r.put(ctx, h, a.Put, task); err != nil {
		return err
	}
	if err := r.startUnits(ctx, h, a, task); err != nil {
		return r.handleFailure(ctx, h, a, err, task)
	}
	if err := r.writer(h.Name).MarkHealthy(ctx, a); err != nil {
		return err
	}
	awaitPods()
	return nil
}

// startUnits returns once the units are healthy.
func (r *Rollout) startUnits(ctx context.Context, h *topology.Host, a plan.RunUnits, task progress.Task) error {
	started, awaited := a.Units, a.Units
	if a.Client != nil && r.probe(ctx, h, a.Client.Unit) == nil {
		// systemd orders the two restarts by the units' After=, if the client's is asked for first.
		client := []plan.UnitStep{*a.Client}
		started, awaited = slices.Concat(client, a.Units), slices.Concat(a.Units, client)
	}
	var join *host.EtcdJoin
	if len(a.InitialMembers) > 0 {
		join = &host.EtcdJoin{Token: r.store.Current().UID, Members: memberList(a.InitialMembers)}
	}
	if err := r.writer(h.Name).StartUnits(ctx, started, join); err != nil {
		return err
	}
	return r.awaitUnits(ctx, h, awaited, task)
}

// handleFailure explains why units failed, and puts the last good files back if they were serving.
func (r *Rollout) handleFailure(
	ctx context.Context, h *topology.Host, a plan.RunUnits, cause error, task progress.Task,
) error {
	if ctx.Err() != nil {
		return cause
	}
	cause = r.withJournal(ctx, h, cause, a.Units)
	if !a.RollsBack {
		return fmt.Errorf("%w\nmend the cause and run `slipway up` again: it carries on from here", cause)
	}
	task.Update("putting back the last good files")
	return &rollbackError{cause: cause, failure: r.rollBack(ctx, h, a, task)}
}

func (r *Rollout) rollBack(ctx context.Context, h *topology.Host, a plan.RunUnits, task progress.Task) error {
	needsNothing := func(u plan.UnitStep) bool { return u.Was == "" || u.Verb == plan.Enable }
	served := slices.DeleteFunc(slices.Clone(a.Units), needsNothing)
	if err := r.writer(h.Name).RollBack(ctx, a.Tier, served); err != nil {
		return err
	}
	if err := r.awaitUnits(ctx, h, served, task); err != nil {
		return err
	}
	return r.writer(h.Name).MarkRolledBack(ctx, served)
}

// A rollbackError is a change that made a serving host unwell. After one, the run starts no further change.
type rollbackError struct {
	cause error
	// failure is set if putting the last good files back did not help.
	failure error
}

func (e *rollbackError) Error() string {
	if e.failure != nil {
		return fmt.Sprintf("%v\nputting back its last good files did not help (%v); no further host was restarted",
			e.cause, e.failure)
	}
	return e.cause.Error() + "\nits last good files are back and it is healthy again; no further host was restarted: " +
		"correct cluster.yaml and run `slipway up` again"
}

func (e *rollbackError) Unwrap() error { return e.cause }

func (r *Rollout) controlUnits(ctx context.Context, h *topology.Host, a plan.ControlUnits, task progress.Task) error {
	first, awaitPods := a.Units[0], func() {}
	if first.Name == release.Kubelet && a.Verb != plan.Stop {
		awaitPods = r.watchPods(ctx, h, task)
	}
	err := r.awaitGates(ctx, h, a.Gates, task)
	if err == nil {
		err = r.writer(h.Name).ControlUnits(ctx, a.Verb, a.Names())
	}
	if err == nil && a.Verb != plan.Stop {
		err = r.awaitUnits(ctx, h, []plan.UnitStep{{Unit: first}}, task)
	}
	if err != nil {
		return fmt.Errorf("%w; no further host was touched", err)
	}
	awaitPods()
	return nil
}
