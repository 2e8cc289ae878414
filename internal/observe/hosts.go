package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/facts"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// factsLimit is how long a host that has let us in may take to report.
const factsLimit = time.Minute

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
	logins, locked := &logins{look: l}, map[*world.Machine]bool{}
	stopLogins := logins.begin(ctx)
	defer stopLogins()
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
	if noLogin != nil {
		m.Facts = world.Unknown[*facts.Host](noLogin)
		return
	}
	reader := l.Site.Reader(m)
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
