package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/wait"
)

// Pulses of silence after which a host is asked for a sign of life, and given up.
const (
	probeAfter  = 3
	giveUpAfter = 13
)

var (
	errLost   = errors.New("connection lost")
	errSilent = errors.New("the host stopped answering")
	errClosed = errors.New("closed by Slipway")
)

func lostProblem(cause error) error {
	return &problem{
		cause:  fmt.Errorf("%w: %w", errLost, cause),
		advice: "check the host and the network, then run the command again",
	}
}

func closedProblem() error {
	return &problem{cause: fmt.Errorf("%w: %w", errLost, errClosed), advice: "run the command again", final: true}
}

// A conn is one SSH connection.
type conn struct {
	client   *ssh.Client
	stream   *watchedStream
	sessions *sessionGate
	// key is the fingerprint of the one that the host accepted.
	key string
	// via is the connection to the bastion that carries this one, or nil.
	via *conn
	// life ends when the connection does.
	life context.Context
	kill context.CancelCauseFunc
}

// A watchedStream notes that bytes arrive. Any bytes count as a sign of life,
// because on a slow line a keepalive queues behind bulk data.
type watchedStream struct {
	net.Conn
	heard atomic.Bool
}

func (s *watchedStream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.heard.Store(true)
	return n, err
}

func newConn(ctx context.Context, stream net.Conn, via *conn) *conn {
	c := &conn{stream: &watchedStream{Conn: stream}, sessions: newSessionGate(), via: via}
	c.life, c.kill = context.WithCancelCause(ctx)
	context.AfterFunc(c.life, func() { _ = stream.Close() })
	return c
}

func (c *conn) start(client *ssh.Client, pulse time.Duration) {
	c.client = client
	go func() { c.kill(fmt.Errorf("the other end hung up (%v)", client.Wait())) }() //nolint:errorlint // its EOF must not pass for the end of a stream
	go c.keepAlive(pulse)
}

// keepAlive counts pulses instead of reading the clock, so that a pause of this process is not held against the host.
func (c *conn) keepAlive(pulse time.Duration) {
	for silent := 0; wait.Sleep(c.life, pulse) == nil; {
		silent++
		if c.stream.heard.Swap(false) {
			silent = 0
		}
		switch silent {
		case probeAfter:
			go func() { _ = c.ping(c.life) }() // the reply is noticed by the stream
		case giveUpAfter:
			c.kill(errSilent)
		}
	}
}

// ping makes one round trip. It asks for a channel of a type that no server has,
// because a control socket passes on no keepalive requests.
func (c *conn) ping(ctx context.Context) error {
	result := make(chan error, 1)
	go func() {
		_, _, err := c.client.OpenChannel("keepalive@slipway", nil)
		result <- err
	}()
	select {
	case err := <-result:
		if _, answered := errors.AsType[*ssh.OpenChannelError](err); !answered {
			return c.lost(err)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lost marks the connection dead after err, and returns the first known reason.
func (c *conn) lost(err error) error {
	c.kill(err)
	cause := context.Cause(c.life)
	if c.via != nil && c.via.life.Err() != nil {
		return fmt.Errorf("its bastion: %w", c.via.lost(err))
	}
	if errors.Is(cause, context.Canceled) {
		return closedProblem()
	}
	return lostProblem(cause)
}
