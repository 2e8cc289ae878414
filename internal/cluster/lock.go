package cluster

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
)

// run is one holding of the lock.
type run struct {
	*Cluster
	lock     *record.Lock
	approved map[string]bool
	// told are the notes that the operator has seen.
	told    []string
	changed bool
	sent    int64
	// entry is this run's in the history.
	entry record.Run
}

// locked does work with a context that ends if the lock is lost. While another has it, it tries again until LockTimeout.
func (c *Cluster) locked(ctx context.Context, work func(context.Context, *run) error) error {
	for began, told := time.Now(), false; ; told = true {
		err := c.tryLocked(ctx, work)
		held, ok := errors.AsType[*record.HeldError](err)
		if !ok || time.Since(began) >= c.LockTimeout {
			return err
		}
		if !told {
			c.Progress.Note("waiting up to %s for the lock, which is held by %s", c.LockTimeout, held.Holder)
		}
		if err := wait.Sleep(ctx, min(2*time.Second, c.LockTimeout)); err != nil {
			return err
		}
	}
}

func (c *Cluster) tryLocked(ctx context.Context, work func(context.Context, *run) error) error {
	holder, unclaim, err := c.state.claim(c.operator())
	if err != nil {
		return err
	}
	defer unclaim()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run{Cluster: c, lock: record.NewLock(ctx, holder, c.allow(record.LeaseTime), cancel), approved: map[string]bool{},
		entry: record.Run{Began: time.Now().UTC(), Who: holder.Who, Command: c.Command, Slipway: c.Version, Limit: c.Limit}}
	defer r.lock.Release(ctx)
	return work(ctx, r)
}

// Unlock breaks the lock if agree lets it, and returns who had it; nil if no one did.
func (c *Cluster) Unlock(ctx context.Context, agree func(record.Holder) error) (*record.Holder, error) {
	machines, err := c.Machines(ctx)
	if err != nil {
		return nil, err
	}
	hosts := map[string]record.Runner{}
	for _, m := range slices.DeleteFunc(machines, func(m *Machine) bool { return !m.is(spec.ControlPlane) }) {
		hosts[m.Name] = m.Conn
	}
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
	return &broken.Holder, progress.Do(c.Progress, "cluster", fmt.Sprintf("wait %s, until no host would obey that run", broken.Lapses), func(progress.Task) error {
		return wait.Sleep(ctx, broken.Lapses)
	})
}
