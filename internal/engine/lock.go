package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/wait"
	"slipway/internal/world"
)

// lockRetry is the pause between two tries for a lock that is someone else's.
const lockRetry = 2 * time.Second

// withLock does work with a context that ends if the lock is lost. While another has it, it tries until LockTimeout.
func (r *run) withLock(ctx context.Context, work func(context.Context) error) error {
	began := time.Now()
	for try := 1; ; try++ {
		err := r.tryWithLock(ctx, work)
		held, isHeld := errors.AsType[*record.HeldError](err)
		if !isHeld || time.Since(began) >= r.LockTimeout {
			return err
		}
		if try == 1 {
			r.Progress.Note("waiting up to %s for the lock, which is held by %s", r.LockTimeout, held.Holder)
		}
		if err := wait.Sleep(ctx, min(lockRetry, r.LockTimeout)); err != nil {
			return err
		}
	}
}

func (r *run) tryWithLock(ctx context.Context, work func(context.Context) error) error {
	holder, unclaim, err := r.Site.Claim()
	if err != nil {
		return err
	}
	defer unclaim()
	if !r.Changed {
		r.history = history{entry: record.Run{
			Began: time.Now().UTC(), Who: holder.Who, Command: r.Command, Slipway: r.Version, Limit: r.Intent.Limit,
		}}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.lock = record.NewLock(ctx, holder, r.Intent.Spec.Stretch(record.LeaseTime), cancel)
	defer r.lock.Release(ctx)
	r.observer = r.newObserver()
	r.observer.Lock = func(ctx context.Context, holders []*world.Machine) error {
		return r.lock.Take(ctx, r.leasers(holders))
	}
	return work(ctx)
}

func (e *Engine) leasers(machines []*world.Machine) map[string]record.Leaser {
	hosts := map[string]record.Leaser{}
	for _, m := range machines {
		hosts[m.Name] = e.Site.Leaser(m)
	}
	return hosts
}

// Unlock breaks the lock if agree lets it, and returns who had it; nil if no one did.
func (e *Engine) Unlock(ctx context.Context, agree func(record.Holder) error) (*record.Holder, error) {
	machines, err := e.newObserver().Machines(ctx)
	if err != nil {
		return nil, err
	}
	hosts := e.leasers(slices.DeleteFunc(machines, func(m *world.Machine) bool { return !m.Is(spec.ControlPlane) }))
	held, err := record.Holding(ctx, hosts)
	if held == nil || err != nil {
		return nil, err
	}
	if err := agree(held.Holder); err != nil {
		return nil, err
	}
	broken, err := record.Break(ctx, hosts, held.Holder)
	if broken == nil || err != nil {
		return nil, err
	}
	action := fmt.Sprintf("wait %s, until no host would obey that run", broken.Lapses)
	return &broken.Holder, progress.Do(e.Progress, "cluster", action, func(progress.Task) error {
		return wait.Sleep(ctx, broken.Lapses)
	})
}
