package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

const (
	// packageLockLimit allows for the unattended upgrade that a new cloud image begins with.
	packageLockLimit = 15 * time.Minute
	packageLockPause = 2 * time.Second
)

// installPackages tries again for as long as another process uses the host's package manager.
func (r *Rollout) installPackages(
	ctx context.Context, h *topology.Host, a plan.InstallPackages, task progress.Task,
) error {
	for began, reported := time.Now(), false; ; reported = true {
		err := r.writer(h.Name).InstallPackages(ctx, a)
		if errors.Is(err, host.ErrNoLookup) {
			return fmt.Errorf("%w: %s", err, r.lookupRemedy())
		}
		if _, locked := errors.AsType[*host.PackageLockError](err); !locked {
			return err
		}
		if time.Since(began) > packageLockLimit {
			return fmt.Errorf("the package manager is still busy after %s: %w; let that end, and run this again",
				packageLockLimit, err)
		}
		if !reported {
			r.Progress.Note("%s: waiting for the package manager's lock: %v", h.Name, err)
		}
		task.Update("waiting for the package manager's lock")
		if err := wait.Sleep(ctx, packageLockPause); err != nil {
			return err
		}
	}
}

func (r *Rollout) lookupRemedy() string {
	if p := r.Spec.Provider.OpenStack; p != nil && p.ProviderNetwork == "" {
		return "set provider.openstack.nameServers, and restart the machines or make them anew"
	}
	return "give it a name server that works, or a proxy, or install the packages yourself"
}
