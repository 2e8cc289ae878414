package host

import (
	"context"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/remote"
)

func (w *writer) BeginHook(ctx context.Context, hook desired.Hook, stamp []byte) error {
	s := newScript()
	s.raw("exclusive")
	if stamp != nil {
		s.raw(record.WriteScript(layout.Stamp, stamp))
	}
	if _, ours := w.facts.Files[hook.Mark()]; !ours {
		s.run("adopt", hook.Mark())
	}
	s.run("make_folder", layout.Hooks)
	s.run("true >", hook.Mark())
	return w.run(ctx, "begin hook "+hook.Name, s)
}

// RunHook runs the hook from a file, so that its #! line counts; /run and /tmp often forbid that.
// The output goes to a file too: a daemon that the hook starts would hold a pipe open.
func (w *writer) RunHook(ctx context.Context, hook desired.Hook) ([]byte, error) {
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
	return w.output(ctx, "run hook "+hook.Name, s.String(), nil)
}

func (w *writer) EndHook(ctx context.Context, hook desired.Hook) error {
	s := newScript()
	s.raw("exclusive")
	s.run("printf %s >"+remote.Quote(hook.Mark()), hook.Hash)
	return w.run(ctx, "end hook "+hook.Name, s)
}
