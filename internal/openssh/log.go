package openssh

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// acceptedKey finds a key's type and fingerprint in the output of `ssh -v`.
var acceptedKey = regexp.MustCompile(`Server accepts key:.* (\S+) (SHA256:\S+)`)

// A loginLog follows the output of `ssh -v` during a login.
type loginLog struct {
	Login
	authenticated atomic.Bool
	// closed is closed when the log has no more lines. Only then may messages be read.
	closed   chan struct{}
	messages []string

	mu    sync.Mutex
	key   string
	ended bool
}

// follow reads the log for as long as ssh runs, since a full pipe would stop ssh.
func (l *loginLog) follow(log io.Reader) {
	defer close(l.closed)
	_, _ = io.Copy(&lineWriter{do: l.read}, log) // It fails only when the Master is closed.
}

// read takes one line of the log.
func (l *loginLog) read(line string) {
	if accepted := acceptedKey.FindStringSubmatch(line); accepted != nil {
		l.accept(accepted[1], accepted[2])
	}
	isMessage := !strings.HasPrefix(line, "debug") && !strings.HasPrefix(line, "OpenSSH_")
	if isMessage {
		l.show(line)
		l.messages = keepLast(l.messages, line)
	}
	if strings.HasPrefix(line, "Authenticated to ") {
		l.authenticated.Store(true)
	}
}

// accept notes the key that ssh is about to sign with.
func (l *loginLog) accept(keyType, fingerprint string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.key = fingerprint
	if needsTouch := strings.Contains(keyType, "-SK"); needsTouch {
		l.OnTouch()
	}
}

// show puts a line on the terminal during the login, since it may explain the prompt that follows.
func (l *loginLog) show(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended && l.Screen != nil {
		_, _ = fmt.Fprintln(l.Screen, line)
	}
}

// awaitMessages waits for the log's end, and returns the last of its lines that are meant for people.
func (l *loginLog) awaitMessages() string {
	<-l.closed
	return strings.Join(l.messages, "\n")
}

// end returns the key that was accepted last.
func (l *loginLog) end() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	return l.key
}
