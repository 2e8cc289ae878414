package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"slipway/internal/desired"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/remote"
)

const hookOutputLines = 20

func (r *Rollout) runHook(ctx context.Context, a plan.RunHook, task progress.Task) error {
	// From here on the last good run no longer counts, and `down` knows the host, whatever becomes of this one.
	if err := onEachTarget(ctx, a, r.beginHook); err != nil {
		return err
	}
	hook := a.Targets[0].Hook
	var output []byte
	var err error
	if hook.Command != "" {
		output, err = r.Site.RunCommand(ctx, a, r.World.Machines, r.store.Current())
	} else {
		output, err = r.writer(a.Targets[0].Host.Name).RunHook(ctx, hook)
	}
	if _, lost := errors.AsType[*remote.UnreachableError](err); lost {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w%s\nmend the hook, or take it out of the spec, and run this again", err, hookTail(hook, string(output)))
	}
	task.Update("noting the run")
	return onEachTarget(ctx, a, func(ctx context.Context, t plan.HookTarget) error {
		return r.writer(t.Host.Name).EndHook(ctx, t.Hook)
	})
}

func (r *Rollout) beginHook(ctx context.Context, t plan.HookTarget) error {
	var stamp []byte
	if t.Host.Facts.Stamp == nil {
		stamp = r.store.Current().Stamp(t.Host.Name)
	}
	return r.writer(t.Host.Name).BeginHook(ctx, t.Hook, stamp)
}

func onEachTarget(ctx context.Context, a plan.RunHook, work func(context.Context, plan.HookTarget) error) error {
	errs := make([]error, len(a.Targets))
	var group errgroup.Group
	group.SetLimit(maxOps)
	for i, t := range a.Targets {
		group.Go(func() error { errs[i] = work(ctx, t); return nil })
	}
	_ = group.Wait()
	return errors.Join(errs...)
}

func hookTail(hook desired.Hook, output string) string {
	// The longest goes first, since one may be part of another.
	for _, secret := range slices.SortedFunc(slices.Values(hook.Secrets), func(a, b string) int { return len(b) - len(a) }) {
		if secret != "" {
			output = strings.ReplaceAll(output, secret, "(secret)")
		}
	}
	lines := slices.Collect(strings.Lines(output))
	var tail strings.Builder
	for _, line := range lines[max(0, len(lines)-hookOutputLines):] {
		tail.WriteString("\n  | " + strings.TrimRight(line, "\r\n"))
	}
	return tail.String()
}
