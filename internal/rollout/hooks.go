package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/remote"
)

const hookOutputLines = 20

func (r *Rollout) runHook(ctx context.Context, a plan.RunHook, task progress.Task) error {
	// From here on the last good run no longer counts, and `down` knows the host, whatever becomes of this one.
	if err := r.markHook(ctx, a, false); err != nil {
		return err
	}
	hook := a.Targets[0].Hook
	var output []byte
	var err error
	if hook.Command != "" {
		output, err = r.RunHere(ctx, a, r.store.Current())
	} else {
		output, err = r.shell(a.Targets[0].Host).Run(ctx, hookScript(hook), nil)
	}
	if _, lost := errors.AsType[*remote.UnreachableError](err); lost {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w%s\nmend the hook, or take it out of the spec, and run this again", err, hookTail(hook, string(output)))
	}
	task.Update("noting the run")
	return r.markHook(ctx, a, true)
}

// markHook leaves the hook's hash on each of its hosts, or until it is done, an empty mark.
func (r *Rollout) markHook(ctx context.Context, a plan.RunHook, done bool) error {
	errs := make([]error, len(a.Targets))
	var group errgroup.Group
	group.SetLimit(maxOps)
	for i, t := range a.Targets {
		s := newScript()
		s.raw("exclusive")
		if done {
			s.run("printf %s >"+remote.Quote(t.Hook.Mark()), t.Hook.Hash)
		} else {
			if t.Host.Facts.Stamp == nil {
				s.raw(record.WriteScript(layout.Stamp, r.store.Current().Stamp(t.Host.Name)))
			}
			if _, ours := t.Host.Facts.Files[t.Hook.Mark()]; !ours {
				s.run("adopt", t.Hook.Mark())
			}
			s.run("make_folder", layout.Hooks)
			s.run("true >", t.Hook.Mark())
		}
		group.Go(func() error { errs[i] = r.sh(ctx, t.Host, s.String()); return nil })
	}
	_ = group.Wait()
	return errors.Join(errs...)
}

// hookScript runs the hook from a file, so that its #! line counts; /run and /tmp often forbid that.
// The output goes to a file too: a daemon that the hook starts would hold a pipe open.
func hookScript(hook desired.Hook) string {
	s := newScript()
	s.raw(`dir=$(mktemp -d "$state_dir/hook.XXXXXX"); trap 'rm -rf "$dir"' EXIT; trap 'exit 143' TERM HUP`)
	s.run(`printf %s >"$dir/script"`, hook.Script)
	s.raw(`chmod 700 "$dir/script"; status=0`)
	s.raw("(")
	s.raw(`set -- "$dir/script"; cd /`)
	s.export(hook.Env)
	s.raw(`exec "$1"`)
	s.raw(`) </dev/null >"$dir/output" 2>&1 || status=$?`)
	s.raw(`tail -c 1000000 "$dir/output"; exit $status`)
	return s.String()
}

// export sets variables, whose names Slipway or the spec has checked.
func (s *script) export(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.run("export", name+"="+env[name])
	}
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
