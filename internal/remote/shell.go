package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
)

// maxIdleShells is enough for the scripts that a run has under way on one host, with the lock's renewal beside them.
const maxIdleShells = 3

// RunInShell is Run for a script without input. It uses a root shell that stays open for the next script,
// since the login shell and sudo cost more than most scripts do.
//
// The script must leave no process behind that writes to its output. Ending ctx does not interrupt it.
func (h *Host) RunInShell(ctx context.Context, script string) (stdout []byte, err error) {
	if err := h.checkScript(script); err != nil {
		return nil, err
	}
	defer h.hold()()
	s, err := h.liveShell(ctx)
	if err != nil {
		return nil, err
	}
	mark := "slipway-" + rand.Text()
	// The script is one quoted word, so none of it runs unless all of it arrives. It runs in a subshell,
	// whose output is followed by the mark, the exit status and what it wrote to stderr.
	const command = `{ said=$(exec 2>&1 >&3 3>&- </dev/null; eval %s); } 3>&1; printf '%s %%d %%s' $? "$said"`
	reply, err := s.ask(ctx, fmt.Sprintf(command+"; unset said", Quote(script), mark))
	if err != nil {
		return nil, err
	}
	h.shells.put(s)

	stdout, trailer, _ := bytes.Cut(reply, []byte(mark+" "))
	status, stderr, _ := bytes.Cut(trailer, []byte(" "))
	code, err := strconv.Atoi(string(status))
	if err != nil {
		return nil, fmt.Errorf("%s: root's shell gave no exit status; run the command again", h.target.Name)
	}
	if code != 0 {
		return stdout, h.exitError(code, tail(stderr, maxStderr))
	}
	return stdout, nil
}

// liveShell returns an idle shell that still answers, or else a new one.
// It asks first because a script that is lost on its way cannot be sent again: it may have run.
func (h *Host) liveShell(ctx context.Context) (*shell, error) {
	for s := h.shells.take(); s != nil; s = h.shells.take() {
		_, err := s.ask(ctx, ":")
		if err == nil {
			return s, nil
		}
		// A host that fell silent would only double the wait.
		if errors.Is(err, errSilent) || ctx.Err() != nil {
			return nil, err
		}
	}
	return h.startShell(ctx), nil
}

// A shell is root's sh on a host, which reads commands from its session. One caller uses it at a time.
type shell struct {
	host  *Host
	input *io.PipeWriter
	stop  context.CancelFunc
	// endLine follows each reply, and received is the part of a reply that has come so far.
	endLine  string
	received []byte
	replies  chan []byte
	// ended is closed when the session is. Only then may err be read.
	ended chan struct{}
	err   error
}

// startShell returns at once. A failure to log in or to become root is that of the first question.
func (h *Host) startShell(ctx context.Context) *shell {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	commands, input := io.Pipe()
	s := &shell{
		host: h, input: input, stop: stop, endLine: "slipway-" + rand.Text() + "\n",
		replies: make(chan []byte, 1), ended: make(chan struct{}),
	}
	go func() {
		defer close(s.ended)
		defer stop()
		if _, s.err = h.run(ctx, "exec /bin/sh", commands, s); s.err == nil {
			s.err = h.blame(ctx, lostProblem(errors.New("root's shell has ended")))
		}
		_ = input.Close()
	}()
	return s
}

// Write collects the shell's output into replies.
func (s *shell) Write(p []byte) (int, error) {
	s.received = append(s.received, p...)
	if reply, isWhole := bytes.CutSuffix(s.received, []byte(s.endLine)); isWhole {
		s.received = nil
		s.replies <- reply
	}
	return len(p), nil
}

// ask sends a command and returns its output. After an error the shell is of no further use.
func (s *shell) ask(ctx context.Context, command string) ([]byte, error) {
	go func() { _, _ = io.WriteString(s.input, command+"; echo "+s.endLine) }() // A failure ends the session.
	select {
	case reply := <-s.replies:
		return reply, nil
	case <-s.ended:
		return nil, s.err
	case <-ctx.Done():
		s.stop()
		return nil, s.host.blame(ctx, ctx.Err())
	}
}

func (s *shell) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// close lets an idle shell exit.
func (s *shell) close() { _ = s.input.Close() }

// A shellPool has a host's idle shells.
type shellPool struct {
	mu   sync.Mutex
	idle []*shell
	// disabled is set once sshd has refused a session, since an idle shell takes up one of them.
	disabled bool
}

// take returns nil if no shell is idle.
func (p *shellPool) take() *shell {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		s := p.idle[0]
		p.idle = p.idle[1:]
		if !s.hasEnded() {
			return s
		}
	}
	return nil
}

func (p *shellPool) put(s *shell) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.disabled || len(p.idle) == maxIdleShells {
		s.close()
		return
	}
	p.idle = append(p.idle, s)
}

// disable closes the idle shells, and from now on each shell after its one script.
func (p *shellPool) disable() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.close()
	}
	p.idle, p.disabled = nil, true
}
