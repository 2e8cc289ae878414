package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"slipway/internal/wait"
)

// A Host is one machine, reached over one connection. It is safe for concurrent use.
type Host struct {
	dialer *Dialer
	target Target
	route  func() (*route, error)
	link   link
	usage  usage
	sudo   sudoGuard
	shells shellPool
	// noForwarding is set once sshd has forbidden a tunnel. From then on relays take their place.
	noForwarding atomic.Bool
	relayLinks   [maxRelayLinks]link
}

// Await waits until a machine that is booting accepts a login. When ctx ends it
// returns the last real error. A refused host key or an unusable key file ends it at once.
func (h *Host) Await(ctx context.Context) error {
	var last error
	delay := 50 * time.Millisecond
	for {
		// A round trip, since a connection from before a reboot may still look alive.
		err := h.withConn(ctx, func(c *conn) error { return c.ping(ctx) })
		if healable(err) {
			pause := delay
			delay = min(delay*5/4, 2*time.Second)
			if errors.Is(err, errDenied) {
				// Since 9.8, sshd charges 5 s for each failed login and bans an address that owes 15.
				// Both clients have tried.
				pause = 10 * h.dialer.pulse
			}
			if last, err = err, wait.Sleep(ctx, pause); err == nil {
				continue
			}
		}
		if err != nil && last != nil && ctx.Err() != nil {
			return fmt.Errorf("%w (stopped waiting: %w)", last, ctx.Err())
		}
		return err
	}
}

func healable(err error) bool {
	if p, ok := errors.AsType[*problem](err); ok && p.final {
		return false
	}
	_, ok := errors.AsType[*UnreachableError](err)
	return ok
}

// Resolved returns the target with ~/.ssh/config and the defaults filled in. It does not connect.
// The options make ssh take the same way and trust the same host keys, with the provider's in vouchedFile.
func (h *Host) Resolved(vouchedFile string) (t Target, options []string, err error) {
	r, err := h.route()
	if err != nil {
		return Target{}, nil, fmt.Errorf("%s: %w", h.target.Name, err)
	}
	t = h.target
	t.Address, t.Port, t.User, t.KeyFile = r.host, r.port, r.user, cmp.Or(r.existingKeys()...)
	return t, r.forOpenSSH().Options(vouchedFile, h.dialer.config.Flags()...), nil
}

// Name returns the host's name in the spec.
func (h *Host) Name() string { return h.target.Name }

// UnknownKey stands for the key of a connection that the operator's own ssh had open already.
const UnknownKey = "unknown"

// A Login says how a connection got in.
type Login struct {
	User string
	// Key is the SHA-256 fingerprint of the key that the host accepted, if any.
	Key string
	// Address is what was connected to. It is empty if a ProxyCommand made the connection.
	Address string
}

// Login logs in, unless there is a connection already.
func (h *Host) Login(ctx context.Context) (Login, error) {
	var login Login
	err := h.withConn(ctx, func(c *conn) error {
		r, _ := h.route() // resolved before connecting
		login = Login{User: r.user, Key: c.key}
		if r.proxyCommand == "" {
			login.Address = r.host
		}
		return nil
	})
	return login, err
}

// Close ends the connections and whatever is using them. A later call connects again.
func (h *Host) Close() {
	h.link.drop()
	for i := range h.relayLinks {
		h.relayLinks[i].drop()
	}
}

// withConn calls open with a live connection. If that proves dead it calls open once
// more with a fresh one, so open must not start anything on the host.
func (h *Host) withConn(ctx context.Context, open func(*conn) error) error {
	return h.withLink(ctx, &h.link, open)
}

func (h *Host) withLink(ctx context.Context, l *link, open func(*conn) error) error {
	defer h.hold()()
	r, err := h.route()
	if err != nil {
		return fmt.Errorf("%s: %w", h.target.Name, err)
	}
	for retried := false; ; retried = true {
		c, err := l.get(ctx, h.dialer, r)
		if err == nil {
			err = open(c)
			// A host that fell silent would only double the wait.
			if errors.Is(err, errLost) && !errors.Is(err, errSilent) && !errors.Is(err, errClosed) && !retried {
				continue
			}
		}
		return h.blame(ctx, err)
	}
}

// blame gives a transport error its public type and the host's name.
func (h *Host) blame(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", h.target.Name, ctx.Err())
	}
	if keyErr, ok := errors.AsType[*HostKeyError](err); ok {
		return keyErr
	}
	return &UnreachableError{Host: h.target.Name, Err: err}
}
