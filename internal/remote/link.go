package remote

import (
	"context"
	"sync"
)

// A link holds the one connection to a host or bastion, and makes it again after a drop.
type link struct {
	mu      sync.Mutex
	current *attempt
}

// An attempt is one try at connecting, whose result all who wait for it share.
type attempt struct {
	route  *route
	cancel context.CancelFunc // also ends the connection
	done   chan struct{}
	conn   *conn
	err    error
}

func (a *attempt) spent() bool {
	select {
	case <-a.done:
		return a.err != nil || a.conn.life.Err() != nil
	default:
		return false
	}
}

func (l *link) get(ctx context.Context, d *Dialer, r *route) (*conn, error) {
	for ctx.Err() == nil {
		a := l.join(d, r)
		select {
		case <-a.done:
			// Hosts share a bastion, but one's bad key must not fail another.
			if a.err == nil || a.route.sameKeys(r) {
				return a.conn, a.err
			}
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (l *link) join(d *Dialer, r *route) *attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		if !l.current.spent() {
			return l.current
		}
		l.current.cancel()
	}
	// Not the caller's context: the connection outlives the call that asked for it.
	ctx, cancel := context.WithCancel(d.life)
	a := &attempt{route: r, cancel: cancel, done: make(chan struct{})}
	l.current = a
	go func() {
		defer close(a.done)
		if a.conn, a.err = d.connect(ctx, r); a.err != nil && ctx.Err() != nil {
			a.err = closedProblem()
		}
	}()
	return a
}

func (l *link) drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.cancel()
		l.current = nil
	}
}
