package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/openssh"
	"slipway/internal/wait"
)

var (
	// errTurnedAway is how sshd behaves past MaxStartups, which other people's logins count towards.
	errTurnedAway = errors.New("closed the connection before the login")
	errDenied     = errors.New("refused the login")
)

// turnedAwayPhrase is how ssh reports errTurnedAway.
const turnedAwayPhrase = "kex_exchange_identification"

// connect logs in at the end of r. The connection lasts until ctx ends.
func (d *Dialer) connect(ctx context.Context, r *route) (*conn, error) {
	server, limit := r.via.String()+" "+r.address(), maxStartups
	if r.proxyCommand != "" || r.openSSH && r.via != nil {
		server, limit = "through a command", maxProxyStartups
	}
	startups := lookup(&d.mu, d.startups, server, func() semaphore { return make(semaphore, limit) })
	if err := startups.acquire(ctx); err != nil {
		return nil, err
	}
	defer startups.release()

	for delay := 20 * time.Millisecond; ; delay *= 2 {
		c, err := d.connectSomehow(ctx, r)
		if !errors.Is(err, errTurnedAway) || delay >= time.Second {
			return c, err
		}
		if err := wait.Sleep(ctx, delay+rand.N(delay)); err != nil {
			return nil, err
		}
	}
}

// connectSomehow tries the built-in client, which is quicker, and then the operator's ssh.
func (d *Dialer) connectSomehow(ctx context.Context, r *route) (*conn, error) {
	if r.openSSH {
		return d.connectOpenSSH(ctx, r)
	}
	c, builtInErr := d.connectBuiltIn(ctx, r)
	if p, ok := errors.AsType[*problem](builtInErr); !ok || p.login != r || r.onlyVouched {
		return c, builtInErr
	}
	if _, err := exec.LookPath("ssh"); err != nil {
		return nil, builtInErr
	}
	c, err := d.connectOpenSSH(ctx, r)
	if errors.Is(err, errDenied) {
		return nil, builtInErr // It names the keys that were offered.
	}
	return c, err
}

func (d *Dialer) connectBuiltIn(ctx context.Context, r *route) (*conn, error) {
	for {
		keys, err := d.keys.offer(r)
		if err != nil {
			return nil, err
		}
		c, err := d.login(ctx, r, keys)
		if !errors.Is(err, errDenied) || keys.locked == nil {
			return c, err
		}
		// Asking between logins lets the user take their time.
		d.keys.unlock(keys.locked)
	}
}

// timeout bounds one login. A ProxyCommand gets longer, since it may first have to sign in to a cloud.
func (d *Dialer) timeout(r *route) time.Duration {
	if r.proxyCommand != "" {
		return 3 * d.opts.Timeout
	}
	return d.opts.Timeout
}

// reach opens a stream to r's sshd, and says how much of the timeout is left.
func (d *Dialer) reach(ctx context.Context, r *route) (c *conn, left time.Duration, err error) {
	if r.proxyCommand != "" {
		show := func(line string) { d.opts.Progress.Note("%s: %s", r.name, line) }
		proxy, err := openssh.StartProxy(ctx, r.proxyCommand, show)
		if err != nil {
			return nil, 0, err
		}
		return newConn(ctx, proxy, nil), d.timeout(r), nil
	}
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
			c.kill(fmt.Errorf("connected to %s, but no SSH login completed within %s", r.address(), d.timeout(r)))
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
		err = explainHandshake(err, r, keys, authenticating)
		if proxy, ok := c.stream.Conn.(*openssh.Process); ok && errors.Is(err, errTurnedAway) {
			err = explainProxy(err, proxy.Messages(), r)
		}
		return nil, err
	}
	d.lastLogin.Store(new(time.Now()))
	c.start(ssh.NewClient(transport, channels, requests), d.pulse)
	return c, nil
}

// overdue waits out a login's time. Hundreds of logins share one link, so that time lasts while the others still come in.
func (d *Dialer) overdue(ctx context.Context, left time.Duration) bool {
	for wait.Sleep(ctx, left) == nil {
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
			login:  r,
		}
	case errors.Is(err, errLocked), strings.Contains(err.Error(), "unable to authenticate"):
		if !authenticating {
			return &problem{
				cause:  fmt.Errorf("%s does not allow logins with a key", r.address()),
				advice: "set PubkeyAuthentication yes in its sshd_config",
				login:  r,
			}
		}
		return &problem{
			cause:  fmt.Errorf("%s %w as %s (%s)", r.address(), errDenied, r.user, keys),
			advice: "check ssh.user and ssh.keyFile, and that the key is in that user's authorized_keys",
			final:  keys.namedUnusable,
			login:  r,
		}
	}
	if _, noAlgorithm := errors.AsType[*ssh.AlgorithmNegotiationError](err); noAlgorithm {
		return &problem{cause: fmt.Errorf("%s: %w", r.address(), err), advice: "install OpenSSH's client", login: r}
	}
	return fmt.Errorf("%s: %w", r.address(), err)
}

// explainProxy says why a ProxyCommand ended before the login, unless an sshd behind it has only turned us away.
func explainProxy(turnedAway error, said string, r *route) error {
	if said == "" || strings.Contains(said, turnedAwayPhrase) {
		return turnedAway
	}
	return &problem{
		cause:  fmt.Errorf("its ProxyCommand failed%s", lastLines(said)),
		advice: "check that `ssh " + r.alias + "` logs in",
	}
}
