package remote

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// maxSessions is sshd's default for MaxSessions.
const maxSessions = 10

// A sessionGate keeps a connection within MaxSessions. sshd does not announce
// its limit, so a lower one shows only as a refusal, and the refused queue up.
type sessionGate struct {
	slots   semaphore
	queue   semaphore
	running atomic.Int32
	freed   chan struct{}
}

func newSessionGate() *sessionGate {
	return &sessionGate{slots: make(semaphore, maxSessions), queue: make(semaphore, 1), freed: make(chan struct{}, 1)}
}

// A session is a channel that runs one command.
type session struct {
	ssh.Channel
	conn *conn
	// done is closed when the channel is. Only then may code and exited be read.
	done   chan struct{}
	code   int
	exited bool
}

// session opens a session in which nothing runs yet.
func (h *Host) session(ctx context.Context) (s *session, err error) {
	err = h.withConn(ctx, func(c *conn) (err error) {
		s, err = c.session(ctx, h.shells.disable)
		return err
	})
	return s, err
}

// session calls makeRoom whenever sshd refuses one.
func (c *conn) session(ctx context.Context, makeRoom func()) (*session, error) {
	gate := c.sessions
	if err := gate.slots.acquire(ctx); err != nil {
		return nil, err
	}
	type result struct {
		session *session
		err     error
	}
	opened := make(chan result)
	go func() {
		s, err := c.admit(ctx, makeRoom)
		if err != nil {
			gate.slots.release()
		}
		select {
		case opened <- result{s, err}:
		case <-ctx.Done():
			if err == nil {
				_ = s.Close()
			}
		}
	}()
	select {
	case r := <-opened:
		return r.session, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// sessionAtOnce is session for a caller that would rather go elsewhere than wait.
func (c *conn) sessionAtOnce() (s *session, isFull bool, err error) {
	select {
	case c.sessions.slots <- struct{}{}:
	default:
		return nil, true, nil
	}
	if s, isFull, err = c.open(); s == nil {
		c.sessions.slots.release()
	}
	return s, isFull, err
}

// open asks once for a session, for which the caller holds a slot.
func (c *conn) open() (s *session, isFull bool, err error) {
	channel, requests, err := c.client.OpenChannel("session", nil)
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return nil, true, nil
	}
	if err != nil {
		return nil, false, c.lost(err)
	}
	s = &session{Channel: channel, conn: c, done: make(chan struct{})}
	c.sessions.running.Add(1)
	go s.watch(requests)
	return s, false, nil
}

// admit asks for a session until sshd has room for it.
func (c *conn) admit(ctx context.Context, makeRoom func()) (*session, error) {
	gate := c.sessions
	delay := time.Millisecond
	for queued := false; ; queued = true {
		if s, isFull, err := c.open(); !isFull {
			return s, err
		}
		makeRoom()
		if !queued {
			if err := gate.queue.acquire(ctx); err != nil {
				return nil, err
			}
			defer gate.queue.release()
		}
		// sshd frees a session a moment after closing it, so a refusal with none running is not yet final.
		if delay > time.Second && gate.running.Load() == 0 && len(gate.freed) == 0 {
			return nil, &problem{cause: errors.New("sshd allows no session"), advice: "set MaxSessions above 0"}
		}
		select {
		case <-gate.freed:
			delay = time.Millisecond
		case <-time.After(delay):
			delay = min(2*delay, 2*time.Second)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// watch notes how the command ends, and gives the session's place back.
func (s *session) watch(requests <-chan *ssh.Request) {
	for req := range requests {
		switch req.Type {
		case "exit-status":
			var msg struct{ Status uint32 }
			s.exited = ssh.Unmarshal(req.Payload, &msg) == nil
			s.code = int(msg.Status)
		case "exit-signal":
			var msg struct {
				Signal string
				Rest   []byte `ssh:"rest"`
			}
			s.exited = ssh.Unmarshal(req.Payload, &msg) == nil
			s.code = 128 + int(unix.SignalNum("SIG"+msg.Signal)) // as a shell reports it
		default:
			_ = req.Reply(false, nil)
		}
	}
	gate := s.conn.sessions
	select {
	case gate.freed <- struct{}{}:
	default:
	}
	gate.running.Add(-1)
	gate.slots.release()
	close(s.done)
}

// status returns the exit code of a session that is done.
func (s *session) status(ctx context.Context) (int, error) {
	if s.exited {
		return s.code, nil
	}
	if err := s.conn.ping(ctx); err != nil {
		return 0, err
	}
	return 0, lostProblem(errors.New("sshd ended the session without an exit status"))
}

// abandon stops the command without waiting, since a frozen host blocks writes.
func (s *session) abandon() {
	go func() {
		s.signal(ssh.SIGTERM)
		_ = s.Close()
	}()
}

func (s *session) signal(name ssh.Signal) {
	_, _ = s.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{string(name)}))
}
