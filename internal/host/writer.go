package host

import (
	"context"
	"io"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/record"
)

// A writer changes a real host, which refuses each script once the run's lease has ended.
type writer struct {
	host  *SSH
	facts *facts.Host
	guard Guard
}

// Writer returns the means to change a host that has reported these facts.
func (h *SSH) Writer(reported *facts.Host, guard Guard) Writer {
	return &writer{host: h, facts: reported, guard: guard}
}

// fenced runs a script behind the lines that end it once the lease has.
func (w *writer) fenced(ctx context.Context, runner record.Runner, text string, stdin io.Reader) ([]byte, error) {
	if w.guard != nil {
		fence, err := w.guard()
		if err != nil {
			return nil, err
		}
		text = fence.Script() + text
	}
	return runner.Run(ctx, text, stdin)
}

// output runs a script in a session of its own, so that it can take input, and can be interrupted.
func (w *writer) output(ctx context.Context, name, text string, stdin io.Reader) ([]byte, error) {
	return w.fenced(ctx, w.host.named(name), text, stdin)
}

// run is for a script that can share root's shell, and whose commands hold no secret and so can be logged.
func (w *writer) run(ctx context.Context, name string, s *script) error {
	_, err := w.fenced(ctx, w.host.inShell(name, s.commands...), s.String(), nil)
	return err
}

// runInOwnSession is run for a script that may leave processes behind, or that Ctrl-C must reach.
func (w *writer) runInOwnSession(ctx context.Context, name string, s *script) error {
	_, err := w.fenced(ctx, w.host.named(name, s.commands...), s.String(), nil)
	return err
}

func (w *writer) WriteRecord(ctx context.Context, r *record.Record) error {
	_, err := w.fenced(ctx, w.host.inShell("write the record"), record.WriteScript(layout.Record, r.Encode()), nil)
	return err
}

func (w *writer) KeepRecord(ctx context.Context, suffix string) error {
	s := newScript()
	s.run("cp -p", layout.Record, layout.Record+suffix)
	return w.run(ctx, "copy the record aside", s)
}

func (w *writer) Reboot(ctx context.Context) error {
	s := newScript()
	s.raw(`mkdir -p "$run_dir"`)
	s.run("touch", rebootMark)
	// The delay lets this script end before sshd does.
	s.raw("systemd-run --quiet --on-active=0.3 --timer-property=AccuracySec=10ms systemctl reboot")
	return w.run(ctx, "reboot", s)
}
