package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	fixedPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	maxScript = 64 << 20
	// startTimeout bounds the login shell and sudo, either of which may wait for an answer that never comes.
	startTimeout = time.Minute
)

// Run runs a POSIX shell script as root and returns what it wrote to stdout, also when
// it fails. stdin, which may be nil, becomes the script's. Ending ctx sends the script SIGTERM.
// If the script leaves stdin unread, a Read may still be under way when Run returns.
//
// The error is an *ExitError, *SudoError, *UnreachableError or *HostKeyError, or wraps that of stdin or ctx.
func (h *Host) Run(ctx context.Context, script string, stdin io.Reader) (stdout []byte, err error) {
	defer h.hold()()
	return h.run(ctx, script, stdin, nil)
}

// Stream is Run for a script without input, whose output goes to a writer as it arrives.
// If the context ends, a Write may still be under way when Stream returns.
func (h *Host) Stream(ctx context.Context, script string, stdout io.Writer) error {
	defer h.hold()()
	_, err := h.run(ctx, script, nil, stdout)
	return err
}

func (h *Host) checkScript(script string) error {
	switch {
	case len(script) > maxScript:
		return fmt.Errorf("%s: the script is larger than %d MB", h.target.Name, maxScript>>20)
	case strings.Contains(script, "\x00"):
		return fmt.Errorf("%s: the script holds a NUL byte, which a shell cannot read", h.target.Name)
	}
	return nil
}

func (h *Host) exitError(code int, stderr []byte) error {
	return &ExitError{Host: h.target.Name, Code: code, Stderr: string(bytes.ToValidUTF8(stderr, nil))}
}

// run does not keep the connection from being closed as idle.
func (h *Host) run(ctx context.Context, script string, stdin io.Reader, sink io.Writer) (stdout []byte, err error) {
	if err := h.checkScript(script); err != nil {
		return nil, err
	}
	password := h.target.SudoPassword
	if strings.ContainsAny(password, "\r\n") {
		return nil, fmt.Errorf("%s: the sudo password holds a line break; remove it", h.target.Name)
	}
	settle := func(error) {}
	if password != "" {
		if settle, err = h.sudo.enter(ctx); err != nil {
			return nil, err
		}
		defer func() { settle(err) }()
	}
	s, err := h.session(ctx)
	if err != nil {
		return nil, err
	}
	mark := "slipway-" + rand.Text()
	r := &run{
		host:    h,
		session: s,
		mark:    mark,
		script:  script + "\n#" + mark,
		stdin:   stdin,
		stdout:  newOutput(mark, 0),
		stderr:  newOutput(mark, maxStderr),
		failed:  make(chan error, 1),
	}
	r.stdout.sink = sink
	return r.wait(ctx, func() { settle(nil) })
}

// A run is one script on its way through the login shell and sudo.
type run struct {
	host    *Host
	session *session
	// mark tells our own signals from banners, and ends the script.
	mark           string
	script         string
	stdin          io.Reader
	stdout, stderr *output
	failed         chan error
}

// commandLine is all that the login shell sees. For csh and fish to read it as sh
// does, the quoted parts hold no single quote, backslash, "!" or line break.
func (r *run) commandLine() string {
	// dd, unlike some versions of head, reads nothing past the script.
	asRoot := fmt.Sprintf(`PATH=%[1]s; LC_ALL=C; export PATH LC_ALL; umask 022; `+
		`echo %[2]s; echo %[2]s >&2; `+
		`s=$(dd bs=%[4]d count=1 iflag=fullblock 2>/dev/null); `+
		`case ${#s}:$s in %[4]d:*"#%[3]s") eval "unset s; $s";; `+
		`*) echo "the script did not arrive whole, so none of it ran; does a login script read stdin?" >&2; exit 125;; esac`,
		fixedPath, r.mark+readySuffix, r.mark, len(r.script))
	flags := "-n"
	if r.host.target.SudoPassword != "" {
		flags = "-S -p " + r.mark + promptSuffix
	}
	asUser := fmt.Sprintf(`PATH=%s:$PATH; LC_ALL=C; export PATH LC_ALL; `+
		`[ "$(id -u)" = 0 ] && exec /bin/sh -c "$1"; `+
		`command -v sudo >/dev/null || { echo %s >&2; exit 127; }; `+
		`exec sudo -H %s /bin/sh -c "$1"`,
		fixedPath, r.mark+noSudoSuffix, flags)
	return "exec /bin/sh -c '" + asUser + "' sh '" + asRoot + "'"
}

// send writes the command, the password if sudo asks for it, the script and stdin.
// It ignores write errors: the script may exit without reading, and wait sees a lost connection.
func (r *run) send() {
	s := r.session
	// No reply is asked for, so the script follows at once.
	_, _ = s.SendRequest("exec", false, ssh.Marshal(struct{ Command string }{r.commandLine()}))
	if password := r.host.target.SudoPassword; password != "" && !r.answerSudo(password) {
		return
	}
	if _, err := io.WriteString(s, r.script); err != nil {
		return
	}
	if err := pump(s, r.stdin); err != nil {
		r.failed <- fmt.Errorf("%s: reading the script's input: %w", r.host.target.Name, err)
	}
}

// pump copies src, which may be nil, and then its end to a session. It returns only src's errors.
func pump(s *session, src io.Reader) error {
	if src != nil {
		buf := make([]byte, 32<<10) // SSH sends no larger packets.
		for {
			n, err := src.Read(buf)
			if _, err := s.Write(buf[:n]); err != nil {
				return nil
			}
			if err == io.EOF {
				break
			}
			if err != nil {
				return err
			}
		}
	}
	_ = s.CloseWrite()
	return nil
}

func (r *run) wait(ctx context.Context, becameRoot func()) ([]byte, error) {
	s := r.session
	go r.send()
	finished := s.collect(r.stdout, r.stderr)
	ready, tooSlow := r.stderr.ready, time.After(startTimeout)
	for {
		var err error
		select {
		case <-ready:
			becameRoot()
			ready, tooSlow = nil, nil
			continue
		case <-finished:
			return r.result(ctx)
		case err = <-r.failed:
		case <-tooSlow:
			err = fmt.Errorf("%s: the login shell or sudo did not start the script within %s; log in with ssh to see what it waits for", r.host.target.Name, startTimeout)
		case <-ctx.Done():
			err = r.host.blame(ctx, ctx.Err())
		}
		s.abandon()
		return nil, err
	}
}

// collect copies a session's output. The channel is closed once the session is done.
func (s *session) collect(stdout, stderr *output) <-chan struct{} {
	finished := make(chan struct{})
	go func() {
		var wg sync.WaitGroup
		// Neither copy can fail: a lost connection only ends them.
		wg.Go(func() { _, _ = io.Copy(stdout, s) })
		_, _ = io.Copy(stderr, s.Stderr())
		wg.Wait()
		<-s.done
		close(finished)
	}()
	return finished
}

func (r *run) result(ctx context.Context) ([]byte, error) {
	if len(r.failed) > 0 {
		return nil, <-r.failed
	}
	code, err := r.session.status(ctx)
	switch {
	case err != nil:
		return nil, r.host.blame(ctx, err)
	case !r.stdout.started:
		return nil, r.whyNotStarted(code)
	case code != 0:
		return r.stdout.body, r.host.exitError(code, r.stderr.body)
	}
	return r.stdout.body, nil
}
