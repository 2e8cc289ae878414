package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

const wrongPassword = "sudo refused the password; correct ssh.sudoPassword"

// A sudoGuard lets one run try the password before any other does, so that a
// wrong one is tried once and cannot lock the account.
type sudoGuard struct {
	// turn guards the other fields.
	turn    semaphore
	proven  bool
	refusal error
}

// enter waits until the password may be used. settle must then get the outcome; only its first call counts.
func (g *sudoGuard) enter(ctx context.Context) (settle func(error), err error) {
	if err := g.turn.acquire(ctx); err != nil {
		return nil, err
	}
	if g.proven || g.refusal != nil {
		defer g.turn.release()
		return func(error) {}, g.refusal
	}
	var once sync.Once
	return func(outcome error) {
		once.Do(func() {
			g.proven = outcome == nil
			if e, ok := errors.AsType[*SudoError](outcome); ok && e.Reason == wrongPassword {
				g.refusal = e
			}
			g.turn.release()
		})
	}, nil
}

// answerSudo sends the password when sudo asks, and reports whether root's shell started.
func (r *run) answerSudo(password string) bool {
	for answered := false; ; answered = true {
		select {
		case <-r.stderr.ready:
			return true
		case <-r.session.done:
			return false
		case <-r.stderr.prompts:
			if answered {
				// PAM would count any gentler end of the second prompt as another failure.
				r.session.signal(ssh.SIGKILL)
				r.failed <- r.sudoError(wrongPassword)
				return false
			}
			if _, err := io.WriteString(r.session, password+"\n"); err != nil {
				return false
			}
		}
	}
}

func (r *run) sudoError(reason string) error {
	route, _ := r.host.route() // resolved before connecting
	return &SudoError{Host: r.host.target.Name, User: route.user, Reason: reason}
}

// whyNotStarted explains a session that ended before root's shell began. The
// phrases are those of sudo and sudo-rs in the C locale.
func (r *run) whyNotStarted(code int) error {
	said := string(r.stderr.preamble)
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	switch {
	case mentions(r.mark + noSudoSuffix):
		return r.sudoError("sudo is not installed; install it, or log in as root")
	case mentions("must have a tty"):
		return r.sudoError("sudoers sets requiretty; exempt this user with `Defaults:USER !requiretty`")
	case mentions("a password is required", "interactive authentication is required"):
		return r.sudoError("sudo needs a password; set ssh.sudoPassword, or give the user NOPASSWD in sudoers")
	case mentions("incorrect password attempt", "Sorry, try again"):
		return r.sudoError(wrongPassword)
	case mentions("sudoers", "is not allowed to", "may not run sudo"):
		return r.sudoError("sudo does not allow it; let the user run all commands as root in sudoers" + lastLines(said))
	case mentions("sudo:"):
		return r.sudoError("sudo failed; try `sudo true` on the host" + lastLines(said))
	}
	// Cloud images turn root away with a forced command, and nologin does the like. Both say why.
	return fmt.Errorf("%s: the login ended with status %d before the script started; check that ssh.user has a shell and no forced command%s",
		r.host.target.Name, code, lastLines(string(r.stdout.preamble)+said))
}
