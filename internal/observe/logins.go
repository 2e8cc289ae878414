package observe

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"slipway/internal/provider"
	"slipway/internal/remote"
	"slipway/internal/world"
)

// bootLimit is how long a provider's machine may take to let us in, and newBootLimit one that has just started.
const (
	bootLimit    = 15 * time.Second
	newBootLimit = 5 * time.Minute
)

// logins logs in to each machine at most once in a look.
type logins struct {
	*look
	// attempts has a *login for each machine's name.
	attempts sync.Map
}

// A login is one attempt, whose err may be read once done is closed.
// sync.OnceValue would not do: the simulator's clock stands still while a goroutine waits for a mutex.
type login struct {
	done chan struct{}
	err  error
}

// begin logs in to the first machines in the background, so that taking the lock does not delay that.
func (l *logins) begin(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	first := slices.Clone(l.World.Machines[:min(len(l.World.Machines), maxParallel)])
	var background sync.WaitGroup
	background.Go(func() { l.possible(ctx, first) })
	return func() {
		cancel()
		background.Wait()
	}
}

// possible returns those of the machines that let us in.
func (l *logins) possible(ctx context.Context, machines []*world.Machine) []*world.Machine {
	Each(machines, func(m *world.Machine) { _ = l.await(ctx, m) })
	return slices.DeleteFunc(slices.Clone(machines), func(m *world.Machine) bool { return l.await(ctx, m) != nil })
}

// await returns why a machine cannot be asked, if it cannot.
func (l *logins) await(ctx context.Context, m *world.Machine) error {
	stored, hasBegun := l.attempts.LoadOrStore(m.Name, &login{done: make(chan struct{})})
	attempt := stored.(*login)
	if !hasBegun {
		attempt.err = l.logIn(ctx, m)
		close(attempt.done)
	}
	<-attempt.done
	return attempt.err
}

func (l *look) logIn(ctx context.Context, m *world.Machine) error {
	if err := l.awaitBoot(ctx, m); err != nil {
		return err
	}
	return l.Site.Reader(m).LogIn(ctx) // It has limits of its own, and may wait for the operator.
}

// awaitBoot waits for a provider's machine that may be booting, if the look is for a run.
func (l *look) awaitBoot(ctx context.Context, m *world.Machine) error {
	if m.State != provider.Running {
		return errStopped(m)
	}
	before := l.earlier[m.Name]
	if l.gaveUpOn[m.Name] && before.Target.Address == m.Target.Address && before.Target.Bastion == m.Target.Bastion {
		return before.Facts.Err()
	}
	justStarted := l.earlier != nil && (before == nil || before.State != provider.Running)
	if m.UserProvided != nil || l.Lock == nil || awaitsRepair(l.World) && !justStarted {
		return nil
	}
	limit := max(bootLimit, min(newBootLimit, time.Until(m.Created.Add(newBootLimit))))
	if justStarted {
		limit = newBootLimit
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return l.Site.Reader(m).Await(ctx)
}

func errStopped(m *world.Machine) error {
	return &remote.UnreachableError{Host: m.Name, Err: errors.New("the machine is stopped or gone")}
}
