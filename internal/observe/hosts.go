package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"slipway/internal/facts"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/world"
)

const (
	// bootLimit is how long a provider's machine may take to let us in, and newBootLimit one that has just started.
	bootLimit    = 15 * time.Second
	newBootLimit = 5 * time.Minute
	factsLimit   = time.Minute
)

// askHosts gets every host's facts, and from those the record.
func (l *look) askHosts(ctx context.Context) error {
	if len(l.World.Machines) == 0 {
		l.Record = world.Known[*record.Record](nil)
		return nil
	}
	if err := l.Site.PinHostKeys(ctx, l.World.Machines, l.Lock != nil); err != nil {
		return err
	}
	action := fmt.Sprintf("gather facts from %d hosts", len(l.World.Machines))
	err := progress.Do(l.Progress, "cluster", action, func(progress.Task) error { return l.gather(ctx) })
	if err != nil {
		return err
	}
	l.Record = l.judgeRecord()
	l.setForeignHostsAside()
	if len(l.Missing) > 0 && l.stored != nil {
		l.Missing = l.assign(l.Fleet, l.scope, l.stored.Hosts).Create
	}
	return nil
}

// gather goes round again while the record names hosts that the spec has dropped, or holders that are not locked yet.
func (l *look) gather(ctx context.Context) error {
	logins, locked := &logins{look: l, results: map[string]error{}}, map[*world.Machine]bool{}
	for asking := l.World.Machines; len(asking) > 0; {
		holders := l.unlockedHolders(locked)
		for _, m := range holders {
			locked[m] = true
		}
		if len(holders) > 0 {
			if err := l.Lock(ctx, logins.possible(ctx, holders)); err != nil {
				return err
			}
		}
		Each(asking, func(m *world.Machine) {
			l.ask(ctx, m, logins.await(ctx, m))
			l.awaitCloudInit(ctx, m)
		})
		if err := errors.Join(context.Cause(ctx), l.chooseRecord()); err != nil {
			return err
		}
		added, err := l.addRecorded()
		if err != nil {
			return err
		}
		isAdded := func(m *world.Machine) bool { return slices.Contains(added, m) }
		asking = append(slices.DeleteFunc(l.unlockedHolders(locked), isAdded), added...)
	}
	return nil
}

// unlockedHolders returns the hosts that keep the lock, by the spec or by the record, and have not been asked for it.
func (l *look) unlockedHolders(locked map[*world.Machine]bool) (holders []*world.Machine) {
	if l.Lock == nil {
		return nil
	}
	var recorded []string
	if l.stored != nil {
		recorded = l.stored.Holders()
	}
	for _, m := range l.World.Machines {
		inSpec := m.Is(spec.ControlPlane) && !m.Leaving
		if !locked[m] && (inSpec || slices.Contains(recorded, m.Name)) {
			holders = append(holders, m)
		}
	}
	return holders
}

// ask gives a machine its facts, or the reason why they are unknown.
func (l *look) ask(ctx context.Context, m *world.Machine, noLogin error) {
	reader := l.Site.Reader(m)
	if noLogin == nil {
		noLogin = reader.LogIn(ctx) // It has limits of its own, and may wait for the operator.
	}
	if noLogin != nil {
		m.Facts = world.Unknown[*facts.Host](noLogin)
		return
	}
	limit := l.Spec.Stretch(factsLimit)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reported, err := reader.Facts(ctx, l.Verify)
	if errors.Is(err, context.DeadlineExceeded) {
		err = &remote.UnreachableError{Host: m.Name, Err: fmt.Errorf("it gave no facts within %s", limit)}
	}
	m.Facts = world.Observed(reported, err)
	if err == nil {
		m.NoTunnel = reader.CheckTunnel(ctx)
	}
}

// logins waits for each machine at most once in a look.
type logins struct {
	*look
	mu      sync.Mutex
	results map[string]error
}

// possible returns those of the machines that are not known to keep us out.
func (l *logins) possible(ctx context.Context, machines []*world.Machine) []*world.Machine {
	Each(machines, func(m *world.Machine) { _ = l.await(ctx, m) })
	return slices.DeleteFunc(slices.Clone(machines), func(m *world.Machine) bool { return l.await(ctx, m) != nil })
}

// await returns why a machine is not worth asking, if it is not.
func (l *logins) await(ctx context.Context, m *world.Machine) error {
	l.mu.Lock()
	err, tried := l.results[m.Name]
	l.mu.Unlock()
	if tried {
		return err
	}
	err = l.awaitBoot(ctx, m)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.results[m.Name] = err
	return err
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
