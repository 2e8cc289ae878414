package record

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/remote"
)

// LeaseTime is how long the lock outlives a holder that died.
const LeaseTime = 30 * time.Second

// ErrLockLost ends a run whose lease has lapsed.
var ErrLockLost = errors.New("this run no longer holds the cluster's lock: it was paused, or most control-plane hosts stopped answering; run it again")

// A Holder is who has the lock.
type Holder struct {
	Who   string    `json:"who"`
	PID   int       `json:"pid"`
	Since time.Time `json:"since"`
	// Origin identifies a state folder that the holder has to itself. A lease with
	// the same origin was left by a dead run, and is taken over at once.
	Origin string `json:"-"`
}

func (h Holder) String() string {
	return fmt.Sprintf("%s (pid %d) since %s", h.Who, h.PID, h.Since.UTC().Format(time.DateTime+" MST"))
}

// A HeldError says that someone else has the lock.
type HeldError struct {
	Holder Holder
	// Lapses is how long the lease runs if its holder is dead; zero if the holder surely lives.
	Lapses time.Duration
}

func (e *HeldError) Error() string {
	text := fmt.Sprintf("the cluster's lock is held by %s; wait for that run to end, as --lock-timeout does, or break the lock with `slipway unlock`", e.Holder)
	if e.Lapses > 0 {
		text += fmt.Sprintf(" (if it has died, the lock lapses in %s)", e.Lapses)
	}
	return text
}

// A Lock is a lease on a majority of the control-plane hosts.
type Lock struct {
	id     string
	holder Holder
	lease  time.Duration
	lost   func(error)
	stop   context.CancelFunc

	// renewals are awaited before a release, which a late one would undo.
	renewals sync.WaitGroup
	lapsing  atomic.Bool

	mu            sync.Mutex
	hosts         map[string]Leaser
	ends          map[string]time.Time
	recordHolders []string
}

// NewLock returns a lock that holds nothing yet. lost is called if it lapses after Require.
func NewLock(ctx context.Context, holder Holder, lease time.Duration, lost func(error)) *Lock {
	ctx, stop := context.WithCancel(ctx)
	l := &Lock{id: rand.Text(), holder: holder, lease: lease, lost: lost, stop: stop,
		hosts: map[string]Leaser{}, ends: map[string]time.Time{}}
	l.renewals.Go(func() { l.keep(ctx) })
	return l
}

// Take leases each of the hosts on which it has no lease yet. A live holder on any of them is a HeldError.
func (l *Lock) Take(ctx context.Context, hosts map[string]Leaser) error {
	l.mu.Lock()
	isLeased := func(name string) bool { return l.hosts[name] != nil && !lapsed(l.ends[name]) }
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(hosts)), isLeased)
	maps.Copy(l.hosts, hosts)
	l.mu.Unlock()
	// Asking one host first gives two simultaneous runs a winner.
	first := min(1, len(names))
	for _, batch := range [][]string{names[:first], names[first:]} {
		for _, err := range each(batch, func(name string) error { return l.ask(ctx, name, LeaseTake) }) {
			// A host that lets no one in is left to preflight, which reports it beside all other problems.
			_, gone := errors.AsType[*remote.UnreachableError](err)
			_, noRoot := errors.AsType[*remote.SudoError](err)
			_, stranger := errors.AsType[*remote.HostKeyError](err)
			if !gone && !noRoot && !stranger {
				return err
			}
		}
	}
	return nil
}

// Require makes the lock depend on a majority of these hosts from now on.
func (l *Lock) Require(holders []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	missing := map[string]error{}
	for _, name := range holders {
		if !l.ends[name].After(time.Now()) {
			missing[name] = fmt.Errorf("%s does not answer", name)
		}
	}
	if err := majority(holders, missing); err != nil {
		return fmt.Errorf("cannot lock the cluster: %w", err)
	}
	l.recordHolders = holders
	return nil
}

// Ends returns when the lease on a majority runs out, unless it is renewed.
func (l *Lock) Ends() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.recordHolders) == 0 {
		return time.Time{}
	}
	ends := make([]time.Time, len(l.recordHolders))
	for i, name := range l.recordHolders {
		ends[i] = l.ends[name]
	}
	slices.SortFunc(ends, func(a, b time.Time) int { return b.Compare(a) })
	return ends[len(ends)/2]
}

// Held returns ErrLockLost once the lease has run out.
func (l *Lock) Held() error {
	if lapsed(l.Ends()) {
		return ErrLockLost
	}
	return nil
}

// Drop stops leasing a host that has left the record holders, who are now these.
func (l *Lock) Drop(name string, holders []string) error {
	if err := l.Require(holders); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.hosts, name)
	delete(l.ends, name)
	return nil
}

// Across runs work that takes a host down, and with it that host's share of the lock.
// With one or two record holders no majority is left. The lock is then let lapse meanwhile and taken again:
// no one can hold it while the host is down.
func (l *Lock) Across(ctx context.Context, name string, work func() error) error {
	l.mu.Lock()
	holders := l.recordHolders
	l.mu.Unlock()
	if isNeeded := len(holders) <= 2 && slices.Contains(holders, name); !isNeeded {
		return work()
	}
	l.lapsing.Store(true)
	defer l.lapsing.Store(false)
	if err := work(); err != nil {
		return err
	}
	for _, holder := range holders {
		if err := l.ask(ctx, holder, LeaseTake); err != nil {
			return err
		}
	}
	return nil
}

// Release gives the lock up. A host that does not answer lets it lapse.
func (l *Lock) Release(ctx context.Context) {
	l.stop()
	l.renewals.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	each(l.leased(), func(name string) error { return l.ask(ctx, name, LeaseRelease) })
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.hosts)
	clear(l.ends)
}

func (l *Lock) leased() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.hosts))
}

func (l *Lock) keep(ctx context.Context) {
	tick := time.NewTicker(l.lease / 6)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if l.lapsing.Load() {
			continue
		}
		// Once lapsed, never renewed: another run may have come and gone.
		if ends := l.Ends(); !ends.IsZero() && lapsed(ends) {
			l.lost(ErrLockLost)
			return
		}
		for _, name := range l.leased() {
			l.renewals.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, l.lease/2)
				defer cancel()
				_ = l.ask(ctx, name, LeaseRenew) // a failure shows as a lease that runs out
			})
		}
	}
}

// lapsed asks the wall clock too, since the monotonic one stops while a laptop sleeps.
func lapsed(ends time.Time) bool {
	now := time.Now()
	return now.After(ends) || now.Round(0).After(ends)
}

func (l *Lock) ask(ctx context.Context, name string, verb LeaseVerb) error {
	l.mu.Lock()
	host := l.hosts[name]
	l.mu.Unlock()
	if host == nil {
		return nil
	}
	asked := time.Now()
	err := host.Lease(ctx, LeaseRequest{Verb: verb, ID: l.id, Holder: l.holder, For: l.lease})
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, held := errors.AsType[*HeldError](err); held {
		l.ends[name] = asked
	} else if err == nil {
		l.ends[name] = asked.Add(l.lease)
	}
	return err
}
