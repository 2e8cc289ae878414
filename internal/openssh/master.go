package openssh

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// masterScript runs ssh until its stdin closes, so that ssh ends even if Slipway is killed.
const masterScript = `exec 3<&0; { read -r _ <&3; kill $$; } >/dev/null 2>&1 & exec ssh "$@" </dev/null`

// loginLimit is sshd's LoginGraceTime, within which the operator must answer any prompt.
const loginLimit = 2 * time.Minute

// acceptedKey finds a key's type and fingerprint in the output of `ssh -v`.
var acceptedKey = regexp.MustCompile(`Server accepts key:.* (\S+) (SHA256:\S+)`)

// A Login is one request to log in.
type Login struct {
	Host *Host
	// ConnectTimeout bounds the time until sshd answers.
	ConnectTimeout time.Duration
	// Screen is the terminal. Without one, ssh asks nothing.
	Screen io.Writer
	// OnTouch is called when ssh waits for a hardware key to be touched.
	OnTouch func()
}

// A LoginError holds what ssh said when it gave up.
type LoginError struct{ Said string }

func (e *LoginError) Error() string { return "ssh failed: " + e.Said }

// A Master is an ssh that has logged in, and runs nothing. As a net.Conn it is that ssh's control socket,
// through which the caller opens channels. Closing it ends ssh.
type Master struct {
	net.Conn
	// Key is the SHA-256 fingerprint of the key that the host accepted, if any.
	Key     string
	process *Process
}

// Close implements net.Conn.
func (m *Master) Close() error {
	_ = m.process.Close() // It is a pipe in memory.
	return m.Conn.Close()
}

// LogIn starts a Master, which lasts until it is closed or ctx ends.
func (c *Config) LogIn(ctx context.Context, login Login) (*Master, error) {
	dir, err := os.MkdirTemp("", "slipway-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	socketFile, vouchedFile := filepath.Join(dir, "socket"), filepath.Join(dir, "vouched")
	var vouched []byte
	for _, key := range login.Host.Vouched {
		vouched = fmt.Appendf(vouched, "* %s", ssh.MarshalAuthorizedKey(key))
	}
	if err := os.WriteFile(vouchedFile, vouched, 0o600); err != nil {
		return nil, err
	}

	log := &loginLog{Login: login}
	process, err := start(ctx, log.read, masterScript, c.masterArguments(login, socketFile, vouchedFile)...)
	if err != nil {
		return nil, err
	}
	socket, err := awaitSocket(process, log, socketFile)
	key := log.end()
	if err != nil {
		_ = process.Close()
		return nil, err
	}
	return &Master{Conn: socket, Key: key, process: process}, nil
}

func (c *Config) masterArguments(login Login, socketFile, vouchedFile string) []string {
	everyHop := append(c.Flags(), options(
		"HashKnownHosts=no", "UpdateHostKeys=no", "CheckHostIP=no",
		fmt.Sprintf("BatchMode=%t", login.Screen == nil),
		fmt.Sprint("ConnectTimeout=", math.Ceil(login.ConnectTimeout.Seconds())),
	)...)
	// The operator's forwardings, local command and agent are meant for their own sessions.
	bare := options("ClearAllForwardings=yes", "PermitLocalCommand=no", "ForwardAgent=no", "RemoteCommand=none")
	master := []string{"-N", "-M", "-S", percents(socketFile), "-o", "ControlPersist=no"}
	verbose := []string{"-v", "-o", "FingerprintHash=sha256"} // That is how ssh tells which key it has used.
	way := login.Host.Options(vouchedFile, everyHop...)
	return slices.Concat(master, verbose, bare, login.Host.loginFlags(), way, []string{"--", login.Host.Alias})
}

// awaitSocket waits until ssh has logged in, and so listens on its control socket.
// The log must have come that far too, or the key in use would be unknown and could be revoked.
func awaitSocket(process *Process, log *loginLog, file string) (net.Conn, error) {
	for tooSlow := time.After(loginLimit); ; {
		if log.authenticated.Load() {
			if socket, err := net.Dial("unix", file); err == nil {
				return socket, nil
			}
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-tooSlow:
			return nil, &LoginError{fmt.Sprint("it did not log in within ", loginLimit)}
		case <-process.exited:
			return nil, &LoginError{process.Messages()}
		}
	}
}

// A loginLog follows the output of `ssh -v` during a login.
type loginLog struct {
	Login
	authenticated atomic.Bool

	mu    sync.Mutex
	key   string
	ended bool
}

// read takes one line, and reports whether it is meant for people.
func (l *loginLog) read(line string) (isMessage bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return false
	}
	if accepted := acceptedKey.FindStringSubmatch(line); accepted != nil {
		l.key = accepted[2]
		if strings.Contains(accepted[1], "-SK") {
			l.OnTouch()
		}
	}
	if strings.HasPrefix(line, "Authenticated to ") {
		l.authenticated.Store(true)
	}
	isMessage = !strings.HasPrefix(line, "debug") && !strings.HasPrefix(line, "OpenSSH_")
	if isMessage && l.Screen != nil {
		_, _ = fmt.Fprintln(l.Screen, line) // It may explain the prompt that follows.
	}
	return isMessage
}

// end returns the key that was accepted last.
func (l *loginLog) end() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	return l.key
}
