package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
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
	var s *ssh.Session
	err = h.withConn(ctx, func(c *conn) (err error) {
		if s, err = c.client.NewSession(); err != nil {
			return c.lost(err)
		}
		return nil
	})
	if err != nil {
		return -1, err
	}
	// After connecting, which may ask for a passphrase on the same terminal.
	if cmd.Terminal != nil {
		restore, err := lendTerminal(s, int(cmd.Terminal.Fd()))
		if err != nil {
			return -1, fmt.Errorf("%s: %w", h.target.Name, errors.Join(err, s.Close()))
		}
		defer restore()
	}
	s.Stdin, s.Stdout, s.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
	defer context.AfterFunc(ctx, func() {
		_ = s.Signal(ssh.SIGTERM)
		h.Close() // A frozen host would never end the session.
	})()
	err = runLine(s, cmd.Line)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	if err != nil {
		return -1, h.blame(ctx, lostProblem(err))
	}
	return 0, nil
}

func runLine(s *ssh.Session, line string) error {
	if line != "" {
		return s.Run(line)
	}
	if err := s.Shell(); err != nil {
		return err
	}
	return s.Wait()
}

// lendTerminal gives a session a pty that follows the terminal's size, and makes the terminal raw until restore.
func lendTerminal(s *ssh.Session, fd int) (restore func(), err error) {
	columns, rows, _ := term.GetSize(fd) // Zeros tell sshd that it is unknown.
	if err := s.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), rows, columns, nil); err != nil {
		return nil, errors.New("sshd refused a terminal; set PermitTTY yes in its sshd_config, or give a command")
	}
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return nil, fmt.Errorf("preparing the terminal: %w", err)
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			columns, rows, _ := term.GetSize(fd)
			_ = s.WindowChange(rows, columns)
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
		_ = term.Restore(fd, saved)
	}, nil
}
