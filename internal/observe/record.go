package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// chooseRecord takes the newest copy of this cluster's record. Another cluster's is left to preflight.
//
// Only the control plane is believed: root on any other host could write a record with CAs of their own.
// That is the spec's control-plane hosts and, as these may be new, the hosts that their record names as its holders.
func (l *look) chooseRecord() error {
	if err := l.takeRecord(func(m *world.Machine) bool { return m.Is(spec.ControlPlane) }); err != nil {
		return err
	}
	if l.stored == nil {
		return l.takeRecord(inDroppedPool)
	}
	holders := l.stored.Holders()
	return l.takeRecord(func(m *world.Machine) bool { return slices.Contains(holders, m.Name) })
}

// inDroppedPool reports whether the spec has dropped or renamed a machine's pool, which may be the control plane's.
func inDroppedPool(m *world.Machine) bool { return m.Leaving && len(m.Roles) == 0 }

// takeRecord replaces the look's record with any newer copy on a host that is trusted.
func (l *look) takeRecord(trusted func(*world.Machine) bool) error {
	for _, m := range l.World.Machines {
		r := l.copyOn(m)
		if r == nil || !trusted(m) {
			continue
		}
		sameCluster := l.stored == nil || r.UID == l.stored.UID
		if !sameCluster && !m.Leaving {
			return fmt.Errorf("%s and %s belong to two different clusters that are both named %s: "+
				"list only one cluster's hosts", l.storedOn, m.Name, r.Name)
		}
		if sameCluster && r.NewerThan(l.stored) {
			l.stored, l.storedOn = r, m.Name
		}
	}
	return nil
}

// copyOn returns the record that a machine has shown, unless that is of a cluster with another name or provider's UID.
func (l *look) copyOn(m *world.Machine) *record.Record {
	reported, err := m.Facts.Get()
	if err != nil || reported.Record == nil {
		return nil
	}
	r := reported.Record
	if r.Name != l.Spec.Name || l.UID != "" && r.UID != l.UID {
		return nil
	}
	return r
}

// judgeRecord says that there is no cluster only if no host could be hiding one.
func (l *look) judgeRecord() world.Seen[*record.Record] {
	if l.stored != nil {
		return world.Known(l.stored)
	}
	doubts := world.Causes{}
	for _, m := range l.World.Machines {
		reported, err := m.Facts.Get()
		switch {
		case err != nil && (m.Is(spec.ControlPlane) || inDroppedPool(m)):
			doubts[m.Name] = err
		case err != nil:
		case reported.RecordDamaged:
			doubts[m.Name] = fmt.Errorf("%s: %s is damaged", m.Name, layout.Record)
		case l.copyOn(m) != nil:
			doubts[m.Name] = fmt.Errorf("%s: it has a record, but is no control-plane host in the spec", m.Name)
		}
	}
	if len(doubts) > 0 {
		err := fmt.Errorf("%w\nno control-plane host answers with the cluster's record", doubts.Join())
		return world.Unknown[*record.Record](err)
	}
	return world.Known[*record.Record](nil)
}

// addRecorded adds the hosts that only the record knows, as leaving.
func (l *look) addRecorded() (added []*world.Machine, err error) {
	if l.stored == nil {
		return nil, nil
	}
	unlisted := maps.Clone(l.stored.Hosts)
	for _, m := range l.World.Machines {
		delete(unlisted, m.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		was := unlisted[name]
		m := &world.Machine{Machine: provider.Machine{Name: name, Pool: was.Pool}, Leaving: true}
		if was.Login != nil {
			m.UserProvided, m.State, m.Address = new(*was.Login), provider.Running, was.Login.Address
		}
		if err := l.findWayIn(m, nil); err != nil {
			return nil, err
		}
		added = append(added, m)
	}
	l.World.Machines = append(l.World.Machines, added...)
	return added, nil
}

// setForeignHostsAside forgets the facts of a leaving host that is no longer ours, so that nothing there is touched.
// One of the user's own that the record does not name has never joined, or is out already.
func (l *look) setForeignHostsAside() {
	if l.stored == nil {
		return
	}
	l.World.Machines = slices.DeleteFunc(l.World.Machines, func(m *world.Machine) bool {
		_, recorded := l.stored.Hosts[m.Name]
		return m.Leaving && m.UserProvided != nil && !recorded
	})
	for _, m := range l.World.Machines {
		reported, err := m.Facts.Get()
		if !m.Leaving || err != nil {
			continue
		}
		_, uid := reported.Cluster()
		underAnotherName := reported.Stamp != nil && reported.Stamp.Host != m.Name
		if uid != l.stored.UID || underAnotherName {
			m.Facts = world.Unknown[*facts.Host](world.ErrForeignHost)
		}
	}
}

// AnyRecord returns the first copy to arrive from a control-plane host, so that a frozen one delays nothing.
// It is nil only if all of them answer, and none has one.
func (o *Observer) AnyRecord(ctx context.Context) (*record.Record, error) {
	machines, err := o.Machines(ctx)
	if err != nil {
		return nil, err
	}
	machines = slices.DeleteFunc(machines, func(m *world.Machine) bool { return !m.Is(spec.ControlPlane) })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan world.Seen[*record.Record], len(machines))
	for _, m := range machines {
		if m.State != provider.Running {
			answers <- world.Unknown[*record.Record](errStopped(m))
			continue
		}
		go func() { answers <- world.Observed(o.Site.Reader(m).Record(ctx)) }()
	}
	var errs []error
	for range machines {
		r, err := (<-answers).Get()
		if err == nil && r != nil && r.Name == o.Spec.Name {
			return r, nil
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}
