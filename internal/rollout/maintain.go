package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

// rebootLimit allows for a server that tests its memory.
const rebootLimit = 20 * time.Minute

func (r *Rollout) maintain(ctx context.Context, h *topology.Host, a plan.Maintain, task progress.Task) error {
	for _, gate := range a.Gates {
		if err := r.awaitPeers(ctx, h, gate, task); err != nil {
			return err
		}
	}
	if a.Packages {
		task.Update("updating packages")
		if err := r.installPackages(ctx, h, plan.InstallPackages{Upgrade: true, Env: a.Env}); err != nil {
			return err
		}
	}
	if a.Reboot {
		if err := r.Lock.Across(ctx, h.Name, func() error { return r.reboot(ctx, h, task) }); err != nil {
			return err
		}
		// With the lock went the certainty that no one else has changed anything.
		if stored, err := facts.ReadRecord(ctx, h.Name, r.Hosts[h.Name]); err != nil || stored != nil && stored.NewerThan(r.store.Current()) {
			return cmp.Or(err, record.ErrLockLost)
		}
	}
	if err := r.awaitUnits(ctx, h, a.Units, task); err != nil {
		return fmt.Errorf("%w\nit stays drained, and no further host was touched", r.withJournal(ctx, h, err, a.Units))
	}
	return nil
}

// reboot knows a new boot by a file under /run that has gone, since a container keeps its machine's boot ID.
func (r *Rollout) reboot(ctx context.Context, h *topology.Host, task progress.Task) error {
	const mark = layout.RunDir + "/rebooting"
	// The delay lets this script end before sshd does.
	if err := r.sh(ctx, h, "mkdir -p "+layout.RunDir+"; touch "+mark+"; systemd-run --quiet --on-active=0.3 --timer-property=AccuracySec=10ms systemctl reboot"); err != nil {
		return err
	}
	host := r.Hosts[h.Name]
	err := wait.Patiently(ctx, rebootLimit, func(ctx context.Context) error {
		task.Update("waiting for it to come back")
		if err := r.Revive(ctx); err != nil {
			return err
		}
		out, err := host.Run(ctx, "[ -e "+mark+" ] || echo new", nil)
		if _, changed := errors.AsType[*remote.HostKeyError](err); changed {
			return wait.Final(err)
		} else if err == nil && len(out) == 0 {
			return errors.New("it has not gone down yet")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; it stays drained, and no further host was touched", err)
	}
	fresh, err := facts.Gather(ctx, h.Name, host, false)
	if err == nil {
		h.Facts.Clock = fresh.Clock
	}
	return err
}
