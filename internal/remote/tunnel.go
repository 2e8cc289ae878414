package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/crypto/ssh"
)

var errNoForwarding = errors.New("sshd forbids forwarding")

// Dial connects to a "tcp" or "unix" address from the host. ctx bounds only the
// connecting. The connection supports deadlines, as net/http, TLS and gRPC need.
func (h *Host) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	release := h.hold()
	stream, err := h.forward(ctx, network, address)
	if errors.Is(err, errNoForwarding) && network == "tcp" {
		stream, err = h.relay(ctx, address)
	}
	if err != nil {
		release()
		return nil, err
	}
	return heldTunnel{stream, release}, nil
}

// forward has sshd connect to an address.
func (h *Host) forward(ctx context.Context, network, address string) (stream net.Conn, err error) {
	if network == "tcp" && h.noForwarding.Load() {
		return nil, errNoForwarding
	}
	var refusal error
	err = h.withConn(ctx, func(c *conn) (err error) {
		if stream, err = c.tunnel(ctx, network, address); !errors.Is(err, errLost) {
			refusal, err = err, nil // The host is reachable, even if the address is not.
		}
		return err
	})
	if p, ok := errors.AsType[*problem](refusal); ok && errors.Is(p, errNoForwarding) {
		h.noForwarding.Store(network == "tcp")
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
			cause:  fmt.Errorf("%w to %s", errNoForwarding, address),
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

// A refusedError is a host's word that it has tried an address, and could not connect.
type refusedError struct{ address, reason string }

func (e refusedError) Error() string { return "connecting to " + e.address + ": " + e.reason }

// withDeadlines puts a pipe in front of an SSH channel, which has no deadlines
// and whose Close does not interrupt a Read until the other end agrees.
func withDeadlines(channel io.ReadWriteCloser) net.Conn {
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

// CheckDial returns nil only if Dial is known to reach the host's loopback.
func (h *Host) CheckDial(ctx context.Context) error {
	const closedPort = "127.0.0.1:1" // A host that can try it says "refused".
	stream, err := h.forward(ctx, "tcp", closedPort)
	if errors.Is(err, errNoForwarding) {
		// This relay is brief, so it need not cost another login.
		var s *session
		if s, err = h.session(ctx); err == nil {
			stream, err = h.startRelay(ctx, s, closedPort)
		}
	}
	if err == nil {
		return stream.Close()
	}
	if _, refused := errors.AsType[refusedError](err); refused {
		return nil
	}
	return err
}
