package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/remote"
)

const hookOutputLines = 20

func (r *Rollout) runHook(ctx context.Context, a plan.RunHook, task progress.Task) error {
	hook := a.Targets[0].Hook
	var output []byte
	var err error
	if hook.Command != "" {
		output, err = r.RunHere(ctx, a, r.store.Current())
	} else {
		output, err = r.shell(a.Targets[0].Host).Run(ctx, hookScript(hook), nil)
		if exit, ok := errors.AsType[*remote.ExitError](err); ok && exit.Stderr == "" {
			err = fmt.Errorf("exit status %d", exit.Code)
		}
	}
	if err != nil {
		return fmt.Errorf("%w%s\nmend the hook and run this again", err, hookTail(hook, string(output)))
	}
	task.Update("noting the run")
	for _, t := range a.Targets {
		s := newScript()
		s.raw("exclusive")
		if t.Host.Facts.Stamp == nil {
			s.raw(record.WriteScript(layout.Stamp, r.store.Current().Stamp(t.Host.Name)))
		}
		if _, ours := t.Host.Facts.Files[t.Hook.Mark()]; !ours {
			s.run("adopt", t.Hook.Mark())
		}
		s.run("make_folder", layout.Hooks)
		s.run("printf %s >"+remote.Quote(t.Hook.Mark()), t.Hook.Hash)
		if err := r.sh(ctx, t.Host, s.String()); err != nil {
			return err
		}
	}
	return nil
}

// hookScript runs the hook from a file, so that its #! line counts; /run and /tmp often forbid that.
func hookScript(hook desired.Hook) string {
	s := newScript()
	s.raw(`(umask 077; mkdir -p "$state_dir"); file=$(mktemp "$state_dir/hook.XXXXXX"); trap 'rm -f "$file"' EXIT`)
	s.run(`printf %s >"$file"`, hook.Script)
	s.raw(`chmod 700 "$file"`)
	s.export(hook.Env)
	s.raw(`"$file" </dev/null 2>&1`)
	return s.String()
}

// export sets variables, whose names Slipway or the spec has checked.
func (s *script) export(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.run("export", name+"="+env[name])
	}
}

func hookTail(hook desired.Hook, output string) string {
	for _, secret := range hook.Secrets {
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
