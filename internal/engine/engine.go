// Package engine is the loop behind every command that changes a cluster: observe, decide, ask, apply.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"slipway/internal/decide"
	"slipway/internal/observe"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/rollout"
	"slipway/internal/world"
)

// A Site is where the cluster runs.
type Site interface {
	observe.Site
	rollout.Site
	Leaser(m *world.Machine) record.Leaser
	// Claim keeps other runs from this machine out, and says in whose name the lock is taken.
	Claim() (holder record.Holder, release func(), err error)
}

// Software is the cache on the operator's machine. Filling it changes nothing in a cluster.
type Software interface {
	Catalog(ctx context.Context) (decide.Catalog, error)
	// Supply adds to the catalog what a decision has missed.
	Supply(ctx context.Context, missing *decide.MissingSoftware) error
	// FetchSent fetches what a plan sends. It reports whether any of that differs from the plan's description.
	FetchSent(ctx context.Context, r release.Release, p *plan.Plan) (differs bool, err error)
	// Prefetch fetches all that hosts will need which do not exist yet. saved is a backup's record, or nil.
	Prefetch(ctx context.Context, saved *record.Record) error
}

// Options are the operator's say in how a run goes.
type Options struct {
	// Confirm is asked before anything is deleted or restarted. An error stops the run.
	Confirm func(*decide.Decision) error
	// Show, if set, is given a plan that needs no consent, and yet undoes someone's edits.
	Show func(*decide.Decision) error
	// Reviewed, if set, is the plan that the first round must come to.
	Reviewed *SavedPlan
	// SaveSpec writes the command's edit of the spec. The plan says when.
	SaveSpec func() error
	// Verify hashes every installed program, not only those whose size or time has changed.
	Verify                    bool
	DrainTimeout, LockTimeout time.Duration
	// SkipCloudCheck makes machines without first asking the cloud about them.
	SkipCloudCheck bool
	// Command and Version are for the history.
	Command, Version string
}

// An Engine works on one cluster, with one intent.
type Engine struct {
	Options
	Site     Site
	Software Software
	Intent   *decide.Intent
	Progress progress.Reporter
}

// An Outcome is how a run ended.
type Outcome struct {
	// Last is the last round's decision, and Record the record as that round left it.
	Last    *decide.Decision
	Record  *record.Record
	Changed bool
	// Sent is how many bytes of programs went from this machine to the hosts.
	Sent int64
}

// A run is one command on its way through its rounds.
type run struct {
	*Engine
	Outcome
	// goal is the next round's. It is nil at the end.
	goal     decide.Goal
	lock     *record.Lock
	observer *observe.Observer
	consent  consent
	history  history
	rounds   roundCounter
	told     map[string]bool
	saveSpec func() error
}

// Run takes the cluster to a goal, from wherever it is.
func (e *Engine) Run(ctx context.Context, goal decide.Goal) (*Outcome, error) {
	r := &run{Engine: e, goal: goal, consent: consent{}, told: map[string]bool{}}
	r.saveSpec = func() error { return nil }
	if e.SaveSpec != nil {
		r.saveSpec = sync.OnceValue(e.SaveSpec)
	}
	if err := r.withLock(ctx, r.loop); err != nil {
		return nil, err
	}
	return &r.Outcome, nil
}

// loop is the whole of a run. Up to apply, a round only reads.
func (r *run) loop(ctx context.Context) error {
	for r.goal != nil {
		w, err := r.observer.World(ctx, r.goal.Scope())
		if err != nil {
			return err
		}
		d, err := r.decideRound(ctx, w)
		if err != nil {
			return r.refusal(err)
		}
		if err := r.authorize(d); err != nil {
			return err
		}
		switch err := r.apply(ctx, w, d); {
		case errors.Is(err, rollout.ErrOutdated): // The same goal gets a new look.
		case err != nil:
			return errors.Join(err, d.LeftOut())
		default:
			r.goal = d.Next
		}
	}
	return nil
}

// decideRound returns a decision whose software is at hand.
func (r *run) decideRound(ctx context.Context, w *world.World) (*decide.Decision, error) {
	// A later round may no longer find the host that --limit names, if the first has removed it.
	firstRound := r.Last == nil
	if firstRound {
		if err := decide.CheckLimit(w, r.Intent.Spec, r.Intent.Limit); err != nil {
			return nil, err
		}
	}
	d, err := r.decide(ctx, w, r.goal)
	if err != nil {
		return nil, err
	}
	if r.Reviewed != nil && firstRound {
		if err := r.checkReviewed(d); err != nil {
			return nil, err
		}
		r.consent.give(d.Plan)
	}
	if d.Prefetch {
		return d, r.Software.Prefetch(ctx, d.SavedRecord())
	}
	// A program that was built with another Go is not the one that the record describes.
	differs, err := r.Software.FetchSent(ctx, d.Release, d.Plan)
	if err != nil || !differs {
		return d, err
	}
	if d, err = r.decide(ctx, w, r.goal); err == nil {
		_, err = r.Software.FetchSent(ctx, d.Release, d.Plan)
	}
	return d, err
}

// decide asks again for as long as a decision misses software that can be supplied.
func (e *Engine) decide(ctx context.Context, w *world.World, goal decide.Goal) (*decide.Decision, error) {
	var supplied error
	for {
		catalog, err := e.Software.Catalog(ctx)
		if err != nil {
			return nil, err
		}
		d, err := decide.Plan(w, e.Intent, goal, catalog)
		missing, misses := errors.AsType[*decide.MissingSoftware](err)
		if !misses || supplied != nil && supplied.Error() == missing.Error() {
			return d, err
		}
		if err := e.Software.Supply(ctx, missing); err != nil {
			return nil, err
		}
		supplied = missing
	}
}

func (r *run) refusal(cause error) error {
	if r.Changed {
		return cause
	}
	if _, destroys := r.goal.(decide.Destroy); destroys {
		return fmt.Errorf("%w\nnothing was removed", cause)
	}
	return fmt.Errorf("%w\nnothing was changed", cause)
}

// authorize lets a plan through once the run holds the lock that it needs, and the operator has agreed to it.
func (r *run) authorize(d *decide.Decision) error {
	if err := r.rounds.count(d); err != nil {
		return err
	}
	if len(d.Lock) > 0 {
		if err := r.lock.Require(d.Lock); err != nil {
			return errors.Join(err, d.Unreachable.Join())
		}
	}
	if !r.consent.covers(d.Plan) {
		if err := r.Confirm(d); err != nil {
			return err
		}
		r.consent.give(d.Plan)
	} else if d.UndoesEdits && r.Show != nil {
		return r.Show(d)
	}
	return nil
}

func (r *run) apply(ctx context.Context, w *world.World, d *decide.Decision) error {
	for _, note := range d.Notes {
		if !r.told[note] {
			r.told[note] = true
			r.Progress.Note("%s", note)
		}
	}
	entry, err := r.history.add(d, r.Intent.Spec, r.goal)
	if err != nil {
		return err
	}
	roll := &rollout.Rollout{
		Site: r.Site, Spec: r.Intent.Spec, World: w, Decision: d, Lock: r.lock, Entry: entry,
		SaveSpec: r.saveSpec, DrainTimeout: r.DrainTimeout, Progress: r.Progress,
	}
	r.Last, r.Changed = d, r.Changed || !d.Empty()
	r.Record, err = roll.Run(ctx)
	r.Sent += roll.Sent.Load()
	return err
}

// Plan returns the first round of an `up`. It takes no lock, and changes nothing.
func (e *Engine) Plan(ctx context.Context) (*decide.Decision, error) {
	goal := decide.Converge{}
	w, err := e.newObserver().World(ctx, goal.Scope())
	if err != nil {
		return nil, err
	}
	if err := decide.CheckLimit(w, e.Intent.Spec, e.Intent.Limit); err != nil {
		return nil, err
	}
	return e.decide(ctx, w, goal)
}

func (e *Engine) newObserver() *observe.Observer {
	return &observe.Observer{
		Site: e.Site, Spec: e.Intent.Spec, Secrets: e.Intent.Secrets,
		Verify: e.Verify, Adopt: e.Intent.Adopt, Progress: e.Progress, Patient: true, CheckCloud: !e.SkipCloudCheck,
	}
}
