package openssh

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// masterScript runs ssh until its stdin closes, so that ssh ends even if Slipway is killed.
const masterScript = `exec 3<&0; { read -r _ <&3; kill $$; } >/dev/null 2>&1 & exec ssh "$@" </dev/null`

// loginLimit is sshd's LoginGraceTime, within which the operator must answer any prompt.
const loginLimit = 2 * time.Minute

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

	log := &loginLog{Login: login, closed: make(chan struct{})}
	process, err := start(ctx, log.show, masterScript, c.masterArguments(login, socketFile, vouchedFile)...)
	if err != nil {
		return nil, err
	}
	go log.follow(process)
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
	// Only its log tells which key ssh has used. On stderr, a ProxyCommand would write into the middle of its lines.
	verbose := []string{"-v", "-E", "/dev/stdout", "-o", "FingerprintHash=sha256"}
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
			return nil, &LoginError{strings.TrimSpace(process.Messages() + "\n" + log.awaitMessages())}
		}
	}
}
