package site

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/observe"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/wait"
	"slipway/internal/world"
)

// publishLimit is how long after a machine was made its host keys are still waited for.
const publishLimit = 4 * time.Minute

// PinHostKeys implements observe.Site. A machine for which its cloud publishes no key is pinned on first use.
func (s *Site) PinHostKeys(ctx context.Context, machines []*world.Machine, patience bool) error {
	cloud, publishes := s.provider.(provider.Publisher)
	if !publishes {
		return nil
	}
	pinned := s.dialer.Pinned()
	unknown := slices.DeleteFunc(slices.Clone(machines), func(m *world.Machine) bool {
		return m.ID == "" || m.State != provider.Running || pinned[m.KeyAlias()]
	})
	errs := make([]error, len(unknown))
	observe.Each(unknown, func(m *world.Machine) {
		keys, pending := cloud.HostKeys(ctx, m.Machine)
		booting := func() bool { return patience && pending && time.Since(m.Created).Abs() < publishLimit }
		if booting() {
			_ = progress.Do(s.Progress, m.Name, "wait for its first boot", func(progress.Task) error {
				for pause := time.Second / 4; booting() && wait.Sleep(ctx, pause) == nil; {
					keys, pending = cloud.HostKeys(ctx, m.Machine)
					pause = min(2*pause, 5*time.Second)
				}
				return ctx.Err()
			})
		}
		errs[slices.Index(unknown, m)] = s.dialer.Pin(ctx, m.KeyAlias(), keys)
	})
	return errors.Join(append(errs, context.Cause(ctx))...)
}
