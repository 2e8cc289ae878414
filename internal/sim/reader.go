package sim

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"slipway/internal/facts"
	"slipway/internal/host"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// loginTime is how long it takes to learn that a host does not answer.
const loginTime = 2 * time.Second

// A reader is one run's connection to one machine.
type reader struct {
	*run
	name string
}

var errNoRoute = errors.New("no route to host")

// login returns the machine, if the run can get in. The cluster must be locked.
func (h reader) login() (*machine, error) {
	m := h.machines[h.name]
	if m == nil || m.off || m.noLogin || m.providerMade && !slices.Contains(h.cloud.rules, sshRule) {
		return nil, &remote.UnreachableError{Host: h.name, Err: errNoRoute}
	}
	return m, nil
}

// tunnel is login for a request to one of the machine's ports.
func (h reader) tunnel() (*machine, error) {
	m, err := h.login()
	if err == nil && m.noTunnel {
		return nil, fmt.Errorf("%s: sshd forbids forwarding", h.name)
	}
	return m, err
}

// ask puts a question to a machine, by way of login or of tunnel.
func (h reader) ask(
	ctx context.Context, what string, way func() (*machine, error), question func(*machine) error,
) error {
	err := h.read(ctx, h.name+what, func() error {
		m, err := way()
		if err != nil {
			return err
		}
		return question(m)
	})
	if errors.Is(err, errNoRoute) {
		_ = wait.Sleep(ctx, loginTime)
	}
	return err
}

func nothing(*machine) error { return nil }

func (h reader) Await(ctx context.Context) error { return h.ask(ctx, "await", h.login, nothing) }

// LogIn leaves a refusal to the question that follows.
func (reader) LogIn(context.Context) error { return nil }

func (h reader) AwaitCloudInit(ctx context.Context) error { return h.Await(ctx) }

func (h reader) CheckTunnel(ctx context.Context) error {
	return h.ask(ctx, "tunnel", h.tunnel, nothing)
}

func (h reader) Facts(ctx context.Context, _ bool) (reported *facts.Host, err error) {
	err = h.ask(ctx, "facts", h.login, func(m *machine) error { reported = m.report(); return nil })
	return reported, err
}

func (h reader) Record(ctx context.Context) (stored *record.Record, err error) {
	err = h.ask(ctx, "record", h.login, func(m *machine) error { stored = m.Record; return nil })
	return stored, err
}

func (h reader) Lease(ctx context.Context, request record.LeaseRequest) error {
	return h.ask(ctx, "lease", h.login, func(m *machine) error { return m.lease.answer(request) })
}

func (h reader) Probe(ctx context.Context, url string, _ int) error {
	return h.ask(ctx, url, h.tunnel, func(m *machine) error {
		if !strings.Contains(url, "//127.0.0.1:") {
			return nil // It is a hosted service's, and its objects have been awaited.
		}
		for name, u := range m.defined {
			switch {
			case u.Health != url || !m.runs(name):
			case h.healthy(m, name):
				return nil
			default:
				return &host.StatusError{Reason: "it is not ready"}
			}
		}
		return errors.New("connection refused")
	})
}

func (h reader) LookUp(ctx context.Context, _ netip.Addr, _ string) (netip.Addr, error) {
	return h.spec.Kubernetes.ServiceCIDR.Addr().Next(), h.ask(ctx, "dns", h.tunnel, func(m *machine) error {
		if !m.up(release.KubeProxy) {
			return errors.New("DNS does not answer")
		}
		return nil
	})
}

func (h reader) Process(ctx context.Context, unit string) (state facts.Process, err error) {
	err = h.ask(ctx, unit, h.login, func(m *machine) error {
		state.Running = m.runs(unit)
		if p := m.processes[unit]; p.flaw == exits {
			state.Restarts = int(time.Since(p.readyAt).Seconds())
		}
		return nil
	})
	return state, err
}

func (reader) Installation(context.Context, []string) (*facts.Installation, error) {
	return nil, errNotSimulated
}

func (reader) Journal(context.Context, []string, bool) string { return "" }

func (h reader) HasRebooted(ctx context.Context) (rebooted bool, err error) {
	err = h.ask(ctx, "boot", h.login, func(*machine) error { rebooted = true; return nil })
	return rebooted, err
}
