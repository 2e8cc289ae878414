package rollout

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"slipway/internal/plan"
)

// An outcome is how one operation ended. One that was never started is not ok, and has no error.
type outcome struct {
	done chan struct{}
	ok   bool
	err  error
}

// An execution is one pass through a plan's graph.
type execution struct {
	run      func(context.Context, *plan.Op) error
	outcomes map[*plan.Op]*outcome
	slots    *semaphore.Weighted
	// rolledBack is set by the first operation that had to put a host's last good files back.
	rolledBack atomic.Bool
}

// execute runs each operation as soon as its preconditions hold, and returns all failures.
func execute(ctx context.Context, ops []*plan.Op, run func(context.Context, *plan.Op) error) error {
	e := &execution{run: run, outcomes: make(map[*plan.Op]*outcome, len(ops)), slots: semaphore.NewWeighted(maxOps)}
	for _, op := range ops {
		e.outcomes[op] = &outcome{done: make(chan struct{})}
	}
	var wg sync.WaitGroup
	for _, op := range ops {
		wg.Go(func() {
			own := e.outcomes[op]
			defer close(own.done)
			if e.awaitPreconditions(op) {
				own.ok, own.err = e.attempt(ctx, op)
			}
		})
	}
	wg.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var errs []error
	var outdated error
	for _, op := range ops {
		if err := e.outcomes[op].err; errors.Is(err, ErrOutdated) {
			outdated = err
		} else {
			errs = append(errs, err)
		}
	}
	// Any real failure ends the run, so no new plan must follow it.
	return cmp.Or(errors.Join(errs...), outdated)
}

// awaitPreconditions waits until all that come before an operation have ended, and reports whether it may start.
func (e *execution) awaitPreconditions(op *plan.Op) bool {
	for _, earlier := range op.After {
		<-e.outcomes[earlier].done
	}
	met := true
	for _, needed := range op.Needs {
		<-e.outcomes[needed].done
		met = met && e.outcomes[needed].ok
	}
	return met
}

func (e *execution) attempt(ctx context.Context, op *plan.Op) (ok bool, err error) {
	if _, onlyJoins := op.Action.(plan.Join); onlyJoins || op.Deferred {
		return true, nil
	}
	if err := e.slots.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer e.slots.Release(1)
	// A node that took its change well in the same batch still gets its pods back.
	if _, uncordons := op.Action.(plan.Uncordon); e.rolledBack.Load() && !uncordons {
		return false, nil
	}
	err = e.run(ctx, op)
	if _, rolledBack := errors.AsType[*rollbackError](err); rolledBack {
		e.rolledBack.Store(true)
	}
	return err == nil, err
}
