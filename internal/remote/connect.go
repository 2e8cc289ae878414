package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

var (
	// errTurnedAway is how sshd behaves past MaxStartups, which other people's logins count towards.
	errTurnedAway = errors.New("closed the connection before the login")
	errDenied     = errors.New("refused the login")
)

// connect logs in at the end of r. The connection lasts until ctx ends.
func (d *Dialer) connect(ctx context.Context, r *route) (*conn, error) {
	startups := lookup(&d.mu, d.startups, r.via.String()+" "+r.address(), func() semaphore {
		return make(semaphore, maxStartups)
	})
	if err := startups.acquire(ctx); err != nil {
		return nil, err
	}
	defer startups.release()

	for delay := 20 * time.Millisecond; ; {
		keys, err := d.keys.offer(r)
		if err != nil {
			return nil, err
		}
		c, err := d.login(ctx, r, keys)
		switch {
		case err == nil:
			return c, nil
		case errors.Is(err, errDenied) && keys.locked != nil:
			// Asking between logins lets the user take their time.
			d.keys.unlock(keys.locked)
		case errors.Is(err, errTurnedAway) && delay < time.Second:
			if err := sleep(ctx, delay+rand.N(delay)); err != nil {
				return nil, err
			}
			delay *= 2
		default:
			return nil, err
		}
	}
}

// reach opens a stream to r's sshd, and says how much of the timeout is left.
func (d *Dialer) reach(ctx context.Context, r *route) (c *conn, left time.Duration, err error) {
	dial := new(net.Dialer).DialContext
	var bastion *conn
	if r.via != nil {
		shared := lookup(&d.mu, d.bastions, fmt.Sprint(r.via, r.via.strict), func() *link { return new(link) })
		if bastion, err = shared.get(ctx, d, r.via); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", r.via.name, err)
		}
		dial = bastion.tunnel
	}
	deadline := time.Now().Add(d.opts.Timeout)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	stream, err := dial(limited, "tcp", r.address())
	if err == nil {
		return newConn(ctx, stream, bastion), time.Until(deadline), nil
	}
	if !time.Now().Before(deadline) {
		err = fmt.Errorf("no answer from %s within %s", r.address(), d.opts.Timeout)
	}
	if bastion != nil {
		err = fmt.Errorf("from %s: %w", r.via.name, err)
	}
	return nil, 0, err
}

func (d *Dialer) login(ctx context.Context, r *route, keys *offer) (*conn, error) {
	trust, err := d.trustFor(r)
	if err != nil {
		return nil, err
	}
	c, left, err := d.reach(ctx, r)
	if errors.Is(err, errLost) && !errors.Is(err, errSilent) {
		c, left, err = d.reach(ctx, r) // the bastion had dropped us
	}
	if err != nil {
		return nil, err
	}
	if err := d.handshakes.acquire(ctx); err != nil {
		return nil, err
	}
	defer d.handshakes.release()

	loggingIn, done := context.WithCancel(ctx)
	defer done()
	go func() {
		if d.overdue(loggingIn, left) {
			c.kill(fmt.Errorf("%s accepted the connection, but no SSH login completed within %s", r.address(), d.opts.Timeout))
		}
	}()
	authenticating := false
	transport, channels, requests, err := ssh.NewClientConn(c.stream, r.address(), &ssh.ClientConfig{
		Config: ssh.Config{Ciphers: []string{
			ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305,
			ssh.CipherAES128CTR, ssh.CipherAES192CTR, ssh.CipherAES256CTR,
		}},
		User: r.user,
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			authenticating = true
			return noting(keys.signers, &c.key), nil
		})},
		HostKeyAlgorithms: trust.algorithms(),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return trust.check(ctx, key) },
	})
	if err != nil {
		if c.life.Err() != nil {
			return nil, context.Cause(c.life)
		}
		c.kill(err)
		return nil, explainHandshake(err, r, keys, authenticating)
	}
	d.lastLogin.Store(new(time.Now()))
	c.start(ssh.NewClient(transport, channels, requests), d.pulse)
	return c, nil
}

// overdue waits out a login's time. Hundreds of logins share one link, so that time lasts while the others still come in.
func (d *Dialer) overdue(ctx context.Context, left time.Duration) bool {
	for sleep(ctx, left) == nil {
		last := d.lastLogin.Load()
		if last == nil {
			return true
		}
		if left = d.opts.Timeout/2 - time.Since(*last); left <= 0 {
			return true
		}
	}
	return false
}

func explainHandshake(err error, r *route, keys *offer, authenticating bool) error {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	switch {
	case hungUp && !authenticating:
		return &problem{
			cause:  fmt.Errorf("%s %w", r.address(), errTurnedAway),
			advice: "look in sshd's log for MaxStartups or a ban on this address",
		}
	case strings.Contains(err.Error(), "Too many authentication failures"):
		return &problem{
			cause:  fmt.Errorf("%s %w as %s after too many keys (%s)", r.address(), errDenied, r.user, keys),
			advice: "name the right key with ssh.keyFile",
		}
	case errors.Is(err, errLocked), strings.Contains(err.Error(), "unable to authenticate"):
		if !authenticating {
			return &problem{
				cause:  fmt.Errorf("%s does not allow logins with a key", r.address()),
				advice: "set PubkeyAuthentication yes in its sshd_config",
			}
		}
		return &problem{
			cause:  fmt.Errorf("%s %w as %s (%s)", r.address(), errDenied, r.user, keys),
			advice: "check ssh.user and ssh.keyFile, and that the key is in that user's authorized_keys",
			final:  keys.namedUnusable,
		}
	}
	return fmt.Errorf("%s: %w", r.address(), err)
}
