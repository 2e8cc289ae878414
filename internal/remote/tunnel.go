package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/crypto/ssh"
)

// Dial connects to a "tcp" or "unix" address from the host. ctx bounds only the
// connecting. The connection supports deadlines, as net/http, TLS and gRPC need.
func (h *Host) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	var stream net.Conn
	var refusal error
	err := h.withConn(ctx, func(c *conn) (err error) {
		stream, err = c.tunnel(ctx, network, address)
		if err == nil {
			stream = heldTunnel{stream, h.hold()}
		} else if !errors.Is(err, errLost) {
			// The host is reachable; the address is not.
			refusal, err = err, nil
		}
		return err
	})
	if p, ok := errors.AsType[*problem](refusal); ok {
		return nil, fmt.Errorf("%s: %w; %s", h.target.Name, p, p.advice)
	}
	if refusal != nil {
		return nil, fmt.Errorf("%s: %w", h.target.Name, refusal)
	}
	return stream, err
}

// A heldTunnel keeps its host's connection from being closed as idle.
type heldTunnel struct {
	net.Conn
	release func()
}

func (t heldTunnel) Close() error {
	defer t.release()
	return t.Conn.Close()
}

func (c *conn) tunnel(ctx context.Context, network, address string) (net.Conn, error) {
	channel, err := c.client.DialContext(ctx, network, address)
	if err == nil {
		return withDeadlines(channel), nil
	}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case refused && refusal.Reason == ssh.Prohibited:
		return nil, &problem{
			cause:  fmt.Errorf("sshd forbids forwarding to %s", address),
			advice: "set AllowTcpForwarding to yes or local in its sshd_config, and check DisableForwarding, PermitOpen and the key's options in authorized_keys",
			final:  true,
		}
	case refused:
		return nil, refusedError{address, refusal.Message}
	}
	// A malformed address and a dead connection fail alike, so ask which it was.
	if err := c.ping(ctx); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("connecting to %s: %w", address, err)
}

// A refusedError is sshd's word that it has tried an address, and could not connect.
type refusedError struct{ address, reason string }

func (e refusedError) Error() string { return "connecting to " + e.address + ": " + e.reason }

// withDeadlines puts a pipe in front of an SSH channel, which has no deadlines
// and whose Close does not interrupt a Read until the other end agrees.
func withDeadlines(channel net.Conn) net.Conn {
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(far, channel)
		_ = far.Close()
	}()
	go func() {
		_, _ = io.Copy(channel, far)
		_ = channel.Close()
	}()
	return near
}

// CheckForwarding returns nil only if tunnels to the host's loopback are known to work.
func (h *Host) CheckForwarding(ctx context.Context) error {
	// Nothing listens on port 1: a host that allows tunnels says "refused".
	stream, err := h.Dial(ctx, "tcp", "127.0.0.1:1")
	if err == nil {
		return stream.Close()
	}
	if _, refused := errors.AsType[refusedError](err); !refused {
		return err
	}
	return nil
}
