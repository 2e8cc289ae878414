package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/openssh"
)

// connectOpenSSH has the operator's ssh log in. Slipway then opens its channels through that ssh's control socket,
// so scripts and tunnels work as they do over the built-in client.
func (d *Dialer) connectOpenSSH(ctx context.Context, r *route) (*conn, error) {
	if r.controlPath != "" {
		if socket, err := net.Dial("unix", r.controlPath); err == nil {
			return d.attach(ctx, socket, UnknownKey)
		}
	}
	// Pinning no key makes the file, with its header, before ssh adds to it.
	if _, err := pin(ctx, d.opts.KnownHosts, ""); err != nil {
		return nil, err
	}
	login := openssh.Login{Host: r.forOpenSSH(), ConnectTimeout: d.timeout(r),
		OnTouch: func() { d.opts.Progress.Note("%s: touch your security key", r.name) }}
	// Logins that need no answer from the operator go side by side, and the others take turns on the terminal.
	master, err := d.config.LogIn(ctx, login)
	if errors.Is(explainOpenSSH(err, r), errDenied) && d.opts.UseTerminal != nil {
		d.opts.UseTerminal(func(screen io.Writer) {
			login.Screen = screen
			login.OnTouch = func() { _, _ = fmt.Fprintf(screen, "%s: touch your security key\n", r.name) }
			master, err = d.config.LogIn(ctx, login)
		})
	}
	if err != nil {
		return nil, explainOpenSSH(err, r)
	}
	return d.attach(ctx, master, master.Key)
}

// forOpenSSH describes r to ssh.
func (r *route) forOpenSSH() *openssh.Host {
	if r == nil {
		return nil
	}
	return &openssh.Host{
		Alias: r.alias, User: r.user, Port: r.port, KeyFiles: r.existingKeys(), OnlyKeyFiles: r.onlyVouched,
		KnownHosts: r.knownHosts, Vouched: r.vouched, KeyAlias: r.keyAlias, Strict: r.strict || r.onlyVouched,
		Via: r.via.forOpenSSH(), ProxyCommand: r.proxyCommand,
	}
}

func explainOpenSSH(err error, r *route) error {
	failed, ok := errors.AsType[*openssh.LoginError](err)
	if !ok {
		return err
	}
	switch said := failed.Said; {
	case strings.Contains(said, "Host key verification failed"):
		return &HostKeyError{Host: r.name, Problem: KeyRefusedByOpenSSH, Detail: said}
	case strings.Contains(said, "Permission denied"), strings.Contains(said, "Too many authentication failures"):
		err = fmt.Errorf("%s %w: %w", r.address(), errDenied, err)
	case strings.Contains(said, turnedAwayPhrase):
		err = fmt.Errorf("%s %w: %w", r.address(), errTurnedAway, err)
	}
	return &problem{cause: err, advice: fmt.Sprintf("check that `ssh -l %s -p %d %s` logs in", r.user, r.port, r.alias)}
}

// attach opens a connection over a control socket.
func (d *Dialer) attach(ctx context.Context, socket net.Conn, key string) (*conn, error) {
	c := newConn(ctx, socket, nil)
	transport, channels, requests, err := ssh.NewControlClientConn(c.stream)
	if err != nil {
		c.kill(err)
		return nil, err
	}
	c.key = key
	c.start(ssh.NewClient(transport, channels, requests), d.pulse)
	return c, nil
}
