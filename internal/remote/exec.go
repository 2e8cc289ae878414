package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

// A Command is something that the operator runs on a host. Its streams may be nil.
type Command struct {
	// Line goes to the login shell as it is. If it is empty, a login shell starts.
	Line           string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, is put in raw mode, and the command gets a pty that follows its size.
	Terminal *os.File
}

// Exec runs a command as the login user. A command that fails is no error: its code says so.
func (h *Host) Exec(ctx context.Context, cmd Command) (exitCode int, err error) {
	defer h.hold()()
	s, err := h.session(ctx)
	if err != nil {
		return -1, err
	}
	// After connecting, which may ask for a passphrase on the same terminal.
	if cmd.Terminal != nil {
		fd := int(cmd.Terminal.Fd())
		saved, err := term.MakeRaw(fd)
		if err != nil {
			s.abandon()
			return -1, fmt.Errorf("%s: preparing the terminal: %w", h.target.Name, err)
		}
		defer func() { _ = term.Restore(fd, saved) }()
	}
	failed := make(chan error, 1)
	go func() {
		if err := s.begin(cmd); err != nil {
			failed <- err
		} else if err := pump(s, cmd.Stdin); err != nil {
			failed <- fmt.Errorf("reading the command's input: %w", err)
		}
	}()
	var streams sharedOutput
	defer streams.close()
	select {
	case err = <-s.collect(streams.to(cmd.Stdout), streams.to(cmd.Stderr)):
		if err == nil {
			if exitCode, err = s.status(ctx); err != nil {
				return -1, h.blame(ctx, err)
			}
			return exitCode, nil
		}
	case err = <-failed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.abandon()
	return -1, fmt.Errorf("%s: %w", h.target.Name, err)
}

// begin starts cmd. It returns only refusals: a lost connection shows when the session ends.
func (s *session) begin(cmd Command) error {
	if cmd.Terminal != nil {
		fd := int(cmd.Terminal.Fd())
		resized := make(chan os.Signal, 1)
		signal.Notify(resized, syscall.SIGWINCH)
		pty := ssh.Marshal(struct{ Term string }{cmp.Or(os.Getenv("TERM"), "xterm")})
		pty = append(pty, windowSize(fd)...)
		pty = append(pty, ssh.Marshal(struct{ Modes string }{"\x00"})...)
		ok, err := s.SendRequest("pty-req", true, pty)
		go s.followWindow(fd, resized)
		if err == nil && !ok {
			return errors.New("sshd refused a terminal; set PermitTTY yes in its sshd_config, or give a command to run")
		}
	}
	kind, payload := "shell", []byte(nil)
	if cmd.Line != "" {
		kind, payload = "exec", ssh.Marshal(struct{ Command string }{cmd.Line})
	}
	if ok, err := s.SendRequest(kind, true, payload); err == nil && !ok {
		return errors.New("sshd refused to start the command; its log says why")
	}
	return nil
}

func (s *session) followWindow(fd int, resized chan os.Signal) {
	defer signal.Stop(resized)
	for {
		select {
		case <-resized:
			_, _ = s.SendRequest("window-change", false, windowSize(fd))
		case <-s.done:
			return
		}
	}
}

// windowSize encodes a terminal's size as in RFC 4254, sections 6.2 and 6.7.
func windowSize(fd int) []byte {
	columns, rows, _ := term.GetSize(fd) // zeros tell sshd that it is unknown
	return ssh.Marshal(struct{ Columns, Rows, Width, Height uint32 }{Columns: uint32(columns), Rows: uint32(rows)})
}

// A sharedOutput lets Stdout and Stderr be one writer, and keeps both untouched once Exec has returned.
type sharedOutput struct {
	mu     sync.Mutex
	closed bool
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (o *sharedOutput) to(w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if w == nil || o.closed {
			return len(p), nil
		}
		return w.Write(p)
	})
}

func (o *sharedOutput) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}
