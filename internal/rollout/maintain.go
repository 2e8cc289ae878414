package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

// rebootLimit allows for a server that tests its memory.
const rebootLimit = 20 * time.Minute

func (r *Rollout) maintain(ctx context.Context, h *topology.Host, a plan.Maintain, task progress.Task) error {
	if a.Packages {
		if err := r.awaitGates(ctx, h, a.Gates, task); err != nil {
			return err
		}
		task.Update("updating packages")
		if err := r.installPackages(ctx, h, plan.InstallPackages{Upgrade: true, Env: a.Env}, task); err != nil {
			return err
		}
	}
	if a.Reboot {
		// The packages may have taken long, so the gates are asked again.
		if err := r.awaitGates(ctx, h, a.Gates, task); err != nil {
			return err
		}
		if err := r.Lock.Across(ctx, h.Name, func() error { return r.reboot(ctx, h, a, task) }); err != nil {
			return err
		}
		// With the lock went the certainty that no one else has changed anything.
		stored, err := r.reader(h.Name).Record(ctx)
		if err != nil || stored != nil && stored.NewerThan(r.store.Current()) {
			return cmp.Or(err, record.ErrLockLost)
		}
	}
	if err := r.awaitUnits(ctx, h, a.Units, task); err != nil {
		return fmt.Errorf("%w\nit stays drained, and no further host was touched", r.withJournal(ctx, h, err, a.Units))
	}
	return nil
}

func (r *Rollout) reboot(ctx context.Context, h *topology.Host, a plan.Maintain, task progress.Task) error {
	if err := r.writer(h.Name).Reboot(ctx); err != nil {
		return err
	}
	task.Update("waiting for it to come back")
	reader := r.reader(h.Name)
	err := wait.Patiently(ctx, rebootLimit, func(ctx context.Context) error {
		if a.StaysOff {
			if err := r.startIfStopped(ctx, h); err != nil {
				return err
			}
		}
		rebooted, err := reader.HasRebooted(ctx)
		if _, keyChanged := errors.AsType[*remote.HostKeyError](err); keyChanged {
			return wait.Final(err)
		}
		if err == nil && !rebooted {
			return errors.New("it has not gone down yet")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; it stays drained, and no further host was touched", err)
	}
	fresh, err := reader.Facts(ctx, false)
	if err == nil {
		r.newClocks.Store(h.Name, fresh.Clock)
	}
	return err
}

// startIfStopped has the provider start one machine, and leaves the others as they are.
func (r *Rollout) startIfStopped(ctx context.Context, h *topology.Host) error {
	fleet, err := r.Site.Provider().List(ctx)
	want, stopped := provider.Want{UID: fleet.UID, Balancer: r.World.Balancer}, false
	for _, m := range fleet.Machines {
		if m.State == provider.Running || m.Name == h.Name {
			want.Machines = append(want.Machines, provider.Wanted{Name: m.Name, Pool: m.Pool})
			stopped = stopped || m.State == provider.Stopped
		}
	}
	if stopped {
		_, err = r.Site.Provider().Apply(ctx, want)
	}
	return err
}
