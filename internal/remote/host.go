package remote

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"
)

// A Host is one machine, reached over one connection. It is safe for concurrent use.
type Host struct {
	dialer *Dialer
	target Target
	route  func() (*route, error)
	link   link
	usage  usage
	sudo   sudoGuard
}

// Await waits until a machine that is booting accepts a login. When ctx ends it
// returns the last real error. A refused host key or an unusable key file ends it at once.
func (h *Host) Await(ctx context.Context) error {
	var last error
	delay, deniedDelay := 50*time.Millisecond, 250*time.Millisecond
	for {
		// A round trip, since a connection from before a reboot may still look alive.
		err := h.withConn(ctx, func(c *conn) error { return c.ping(ctx) })
		if healable(err) {
			pause := delay
			delay = min(delay*5/4, 2*time.Second)
			if errors.Is(err, errDenied) {
				// Since 9.8, sshd charges 5 s for each failed login and bans an address that owes 15.
				pause, deniedDelay = deniedDelay, min(10*deniedDelay, 5*time.Second)
			}
			if last, err = err, sleep(ctx, pause); err == nil {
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
func (h *Host) Resolved() (Target, error) {
	r, err := h.route()
	if err != nil {
		return Target{}, fmt.Errorf("%s: %w", h.target.Name, err)
	}
	t := h.target
	t.Address, t.Port, t.User, t.Strict = r.host, r.port, r.user, r.strict
	t.KeyFile, t.Bastion = r.keyFile(), r.via.String()
	return t, nil
}

// Login returns the user, and in base64 the key that the host accepted.
func (h *Host) Login(ctx context.Context) (user, key string, err error) {
	err = h.withConn(ctx, func(c *conn) error {
		if user = c.client.User(); c.key != nil {
			key = base64.StdEncoding.EncodeToString(c.key.Marshal())
		}
		return nil
	})
	return user, key, err
}

// Close ends the connection and whatever is using it. A later call connects again.
func (h *Host) Close() { h.link.drop() }

// withConn calls open with a live connection. If that proves dead it calls open once
// more with a fresh one, so open must not start anything on the host.
func (h *Host) withConn(ctx context.Context, open func(*conn) error) error {
	defer h.hold()()
	r, err := h.route()
	if err != nil {
		return fmt.Errorf("%s: %w", h.target.Name, err)
	}
	for retried := false; ; retried = true {
		c, err := h.link.get(ctx, h.dialer, r)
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
