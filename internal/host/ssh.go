package host

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/remote"
)

// SSH is a real host. It is a Reader and a record.Leaser.
type SSH struct {
	name string
	conn *remote.Host
	log  *slog.Logger
}

// Over returns the host behind a connection. Each script's name, result and duration go to the log.
func Over(name string, conn *remote.Host, log *slog.Logger) *SSH {
	return &SSH{name: name, conn: conn, log: log.With("host", name)}
}

// named returns a runner that logs its scripts under a name, with their main commands if those are given.
// The whole text is left out, since it may hold keys. Each script has a session of its own.
func (h *SSH) named(script string, commands ...string) record.Runner {
	return loggedRunner{h, script, commands, h.conn.Run}
}

// inShell is named for scripts that take no input and leave no process behind, which can share root's shell.
func (h *SSH) inShell(script string, commands ...string) record.Runner {
	run := func(ctx context.Context, text string, _ io.Reader) ([]byte, error) {
		return h.conn.RunInShell(ctx, text)
	}
	return loggedRunner{h, script, commands, run}
}

type loggedRunner struct {
	host     *SSH
	script   string
	commands []string
	run      func(ctx context.Context, text string, stdin io.Reader) ([]byte, error)
}

func (r loggedRunner) Run(ctx context.Context, text string, stdin io.Reader) ([]byte, error) {
	began := time.Now()
	out, err := r.run(ctx, text, stdin)
	fields := []any{"name", r.script, "took", time.Since(began).Round(time.Millisecond), "error", err}
	if len(r.commands) > 0 {
		fields = append(fields, "commands", strings.Join(r.commands, "; "))
	}
	r.host.log.Info("script", fields...)
	return out, err
}

// Await implements Reader.
func (h *SSH) Await(ctx context.Context) error { return h.conn.Await(ctx) }

// LogIn implements Reader.
func (h *SSH) LogIn(ctx context.Context) error {
	_, err := h.conn.Login(ctx)
	return err
}

// AwaitCloudInit implements Reader.
func (h *SSH) AwaitCloudInit(ctx context.Context) error {
	_, err := h.named("wait for cloud-init").Run(ctx, "cloud-init status --wait || true", nil)
	return err
}

// Facts implements Reader.
func (h *SSH) Facts(ctx context.Context, verify bool) (*facts.Host, error) {
	reported, err := facts.Gather(ctx, h.name, h.inShell("gather facts"), verify)
	if err != nil {
		return nil, err
	}
	login, err := h.conn.Login(ctx)
	reported.LoginUser, reported.LoginKey, reported.LoginAddress = login.User, login.Key, login.Address
	return reported, err
}

// Record implements Reader.
func (h *SSH) Record(ctx context.Context) (*record.Record, error) {
	return facts.ReadRecord(ctx, h.name, h.named("read the record"))
}

// Lease implements record.Leaser.
func (h *SSH) Lease(ctx context.Context, request record.LeaseRequest) error {
	return record.RunLease(ctx, h.inShell(string(request.Verb)+" the lease"), request)
}

// Process implements Reader.
func (h *SSH) Process(ctx context.Context, unit string) (facts.Process, error) {
	out, err := h.inShell("ask about "+unit).Run(ctx, "systemctl show -p MainPID -p NRestarts "+remote.Quote(unit), nil)
	lines := strings.Fields(string(out))
	process := facts.Process{Running: !slices.Contains(lines, "MainPID=0")}
	for _, line := range lines {
		if count, isRestarts := strings.CutPrefix(line, "NRestarts="); isRestarts {
			process.Restarts, _ = strconv.Atoi(count)
		}
	}
	return process, err
}

// rebootMark is gone after a reboot. The boot ID would not tell, since a container keeps its machine's.
const rebootMark = layout.RunDir + "/rebooting"

// HasRebooted implements Reader.
func (h *SSH) HasRebooted(ctx context.Context) (bool, error) {
	out, err := h.named("look for a new boot").Run(ctx, "[ -e "+rebootMark+" ] || echo new", nil)
	return err == nil && len(out) > 0, err
}
