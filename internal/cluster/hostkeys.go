package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/wait"
)

// publishLimit is how long after a machine was made its host keys are still waited for.
const publishLimit = 4 * time.Minute

func keyAlias(m provider.Machine) string {
	if m.ID == "" {
		return ""
	}
	return "slipway-" + m.ID
}

// learnHostKeys pins the keys that a cloud publishes. A machine for which it publishes none is pinned on first use.
func (c *Cluster) learnHostKeys(ctx context.Context, machines []*Machine, patience bool) error {
	cloud, publishes := c.provider.(provider.Publisher)
	if !publishes {
		return nil
	}
	pinned := c.dialer.Pinned()
	unknown := slices.DeleteFunc(slices.Clone(machines), func(m *Machine) bool {
		return m.ID == "" || m.State != provider.Running || pinned[keyAlias(m.Machine.Machine)]
	})
	errs := make([]error, len(unknown))
	each(unknown, func(m *Machine) {
		keys, pending := cloud.HostKeys(ctx, m.Machine.Machine)
		if booting := func() bool { return patience && pending && time.Since(m.Created).Abs() < publishLimit }; booting() {
			_ = progress.Do(c.Progress, m.Name, "wait for its first boot", func(progress.Task) error {
				for pause := time.Second / 4; booting() && wait.Sleep(ctx, pause) == nil; pause = min(2*pause, 5*time.Second) {
					keys, pending = cloud.HostKeys(ctx, m.Machine.Machine)
				}
				return ctx.Err()
			})
		}
		errs[slices.Index(unknown, m)] = c.dialer.Pin(ctx, keyAlias(m.Machine.Machine), keys)
	})
	return errors.Join(append(errs, context.Cause(ctx))...)
}
