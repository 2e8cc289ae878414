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
	// named returns what runs the scripts of one name.
	named func(script string, commands ...string) record.Runner
	facts *facts.Host
	guard Guard
}

// Writer returns the means to change a host that has reported these facts.
func (h *SSH) Writer(reported *facts.Host, guard Guard) Writer {
	return &writer{named: h.named, facts: reported, guard: guard}
}

func (w *writer) output(ctx context.Context, name, text string, stdin io.Reader, commands ...string) ([]byte, error) {
	if w.guard != nil {
		fence, err := w.guard()
		if err != nil {
			return nil, err
		}
		text = fence.Script() + text
	}
	return w.named(name, commands...).Run(ctx, text, stdin)
}

// run is for a script whose commands hold no secret, and so can be logged.
func (w *writer) run(ctx context.Context, name string, s *script) error {
	_, err := w.output(ctx, name, s.String(), nil, s.commands...)
	return err
}

func (w *writer) WriteRecord(ctx context.Context, r *record.Record) error {
	_, err := w.output(ctx, "write the record", record.WriteScript(layout.Record, r.Encode()), nil)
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
