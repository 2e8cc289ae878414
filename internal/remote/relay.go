package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"
)

// relayScript has bash connect to $1:$2, say so, and copy both ways until either end closes.
// It has none of the characters that csh and fish read differently within single quotes.
const relayScript = `exec 3<>"/dev/tcp/$1/$2" 4<&0 || exit ` + relayRefused + `; echo ` + relayMark + readySuffix +
	`; { cat <&4 >&3; kill $$; } >/dev/null 2>&1 & exec cat <&3`

const (
	relayMark    = "slipway-relay"
	relayRefused = "7"
	// maxRelayLinks bounds the further connections that carry a host's relays.
	maxRelayLinks = 8
)

// relay connects to a TCP address through a command on the host, for an sshd that forbids forwarding.
// A relay keeps one of sshd's few sessions for as long as it lasts. So relays have connections of their own,
// where they cannot keep the scripts and the lock waiting.
func (h *Host) relay(ctx context.Context, address string) (stream net.Conn, err error) {
	for i := range h.relayLinks {
		var s *session
		var isFull bool
		err := h.withLink(ctx, &h.relayLinks[i], func(c *conn) (err error) {
			s, isFull, err = c.sessionAtOnce()
			return err
		})
		if err != nil {
			return nil, err
		}
		if !isFull {
			return h.startRelay(ctx, s, address)
		}
	}
	return nil, fmt.Errorf("%s: sshd allows too few sessions; raise MaxSessions in its sshd_config", h.target.Name)
}

// startRelay runs the relay in a session, and returns once it has connected.
func (h *Host) startRelay(ctx context.Context, s *session, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address) // An address that is malformed has failed as a tunnel already.
	line := "exec bash --norc -c '" + relayScript + "' bash " + Quote(host) + " " + Quote(port)
	_, _ = s.SendRequest("exec", false, ssh.Marshal(struct{ Command string }{line}))
	defer context.AfterFunc(ctx, s.abandon)()

	// Byte by byte, so that nothing is taken from the stream behind the login shell's greetings.
	greeting := newOutput(relayMark, 0)
	for !greeting.started {
		if _, err := io.CopyN(greeting, s, 1); err != nil {
			return nil, h.whyNoRelay(ctx, s, address)
		}
	}
	return withDeadlines(s), nil
}

func (h *Host) whyNoRelay(ctx context.Context, s *session, address string) error {
	said, _ := io.ReadAll(io.LimitReader(s.Stderr(), maxStderr))
	<-s.done
	code, err := s.status(ctx)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return h.blame(ctx, err)
	}
	if fmt.Sprint(code) == relayRefused {
		reason := strings.TrimSpace(string(said[strings.LastIndex(string(said), ":")+1:]))
		return fmt.Errorf("%s: %w", h.target.Name, refusedError{address, reason})
	}
	return fmt.Errorf("%s: sshd forbids forwarding, and bash cannot relay in its place; "+
		"install bash, or set AllowTcpForwarding to local in its sshd_config%s", h.target.Name, lastLines(string(said)))
}
