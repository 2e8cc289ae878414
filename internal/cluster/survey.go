package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/internal/facts"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	maxParallel = 256
	// bootLimit is how long a provider's machine may take to let us in, and cloudBootLimit a cloud's that has just started.
	bootLimit      = 15 * time.Second
	cloudBootLimit = 5 * time.Minute
	loginLimit     = 10 * time.Second
	factsLimit     = time.Minute
	gateLimit      = 3 * time.Minute
)

// allow stretches a limit for machines whose processors are emulated.
func (c *Cluster) allow(limit time.Duration) time.Duration {
	if p := c.spec.Provider.Libvirt; p != nil && p.Emulate {
		return 6 * limit
	}
	return limit
}

// A survey is what the hosts said at one moment.
type survey struct {
	*fleet
	// record is the newest copy, and recordFrom its host. It is nil if no control-plane host that answered has one.
	record     *record.Record
	recordFrom string
	// misplaced says why any host has no place in the topology.
	misplaced error
}

// survey asks every host for its facts. With a lock, it takes that first, so that the facts stay true.
func (c *Cluster) survey(ctx context.Context, f *fleet, lock *record.Lock) (*survey, error) {
	s := &survey{fleet: f}
	if len(f.machines) == 0 {
		return s, nil
	}
	if err := c.learnHostKeys(ctx, f.machines, lock != nil); err != nil {
		return nil, err
	}
	return s, progress.Do(c.Progress, "cluster", fmt.Sprintf("gather facts from %d hosts", len(f.machines)), func(progress.Task) error {
		// The record may name hosts that the spec has dropped, and keepers that it does not know of.
		for asking := f.machines; len(asking) > 0; {
			if err := s.lock(ctx, lock); err != nil {
				return err
			}
			c.gather(ctx, asking, lock != nil)
			if err := errors.Join(context.Cause(ctx), c.chooseRecord(s)); err != nil {
				return err
			}
			var err error
			if asking, err = c.addRecorded(s); err != nil {
				return err
			}
		}
		s.disownStrangers()
		if c.errand.Restore != nil {
			if err := c.adoptBackup(s); err != nil {
				return err
			}
		}
		if len(f.create) > 0 && s.record != nil {
			f.create = c.assignment(f.Machines, s.record.Hosts).Create
		}
		return s.lock(ctx, lock)
	})
}

// look is a survey for the commands that only read, and so need a cluster and no lock.
func (c *Cluster) look(ctx context.Context) (*survey, *topology.Cluster, *clients, error) {
	f, err := c.listMachines(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	s, err := c.survey(ctx, f, nil)
	if err != nil {
		return nil, nil, nil, err
	}
	if silent := s.silent(); s.record == nil && len(silent) > 0 {
		return nil, nil, nil, errors.Join(joinSorted(silent), errors.New("no control-plane host answers with the cluster's record; `slipway up` starts machines that have stopped"))
	} else if s.record == nil {
		return nil, nil, nil, c.absent()
	}
	var t *topology.Cluster
	t, s.misplaced = topology.Build(s.topologyInput(c.spec))
	clients, err := connect(t, s.connections(), s.record)
	return s, t, clients, err
}

// lock leases every control-plane host that answers.
func (s *survey) lock(ctx context.Context, lock *record.Lock) error {
	if lock == nil {
		return nil
	}
	var keepers []*Machine
	for _, m := range s.machines {
		if m.is(spec.ControlPlane) && !m.Leaving || s.record != nil && slices.Contains(s.record.Keepers(), m.Name) {
			keepers = append(keepers, m)
		}
	}
	each(keepers, func(m *Machine) { m.connect(ctx, true) })
	hosts := map[string]record.Runner{}
	for _, m := range keepers {
		if m.err == nil {
			hosts[m.Name] = m.Conn
		}
	}
	return lock.Take(ctx, hosts)
}

func each(machines []*Machine, work func(*Machine)) {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for _, m := range machines {
		group.Go(func() error { work(m); return nil })
	}
	_ = group.Wait()
}

// connect keeps its failure in m.err. With patience, it waits for a provider's machine that may be booting.
func (m *Machine) connect(ctx context.Context, patience bool) {
	switch {
	case m.err != nil:
	case m.State != provider.Running:
		m.err = &remote.UnreachableError{Host: m.Name, Err: errors.New("the machine is stopped or gone")}
	case m.Own == nil && patience:
		limit := max(bootLimit, min(cloudBootLimit, time.Until(m.Created.Add(cloudBootLimit))))
		if m.booting {
			limit = cloudBootLimit
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		m.err = m.Conn.Await(ctx)
	}
}

func (c *Cluster) gather(ctx context.Context, machines []*Machine, patience bool) {
	each(machines, func(m *Machine) {
		m.Facts = nil
		if m.connect(ctx, patience); m.err == nil {
			ctx, cancel := context.WithTimeout(ctx, c.allow(factsLimit))
			defer cancel()
			if m.Facts, m.err = facts.Gather(ctx, m.Name, m.Conn, c.Verify); errors.Is(m.err, context.DeadlineExceeded) {
				m.err = &remote.UnreachableError{Host: m.Name, Err: fmt.Errorf("it gave no facts within %s", c.allow(factsLimit))}
			}
			if m.Facts != nil {
				if m.Facts.LoginUser, m.Facts.LoginKey, m.err = m.Conn.Login(ctx); m.err != nil {
					m.Facts = nil
				}
			}
			if m.Facts != nil && m.Facts.Stamp == nil {
				m.noTunnel = m.Conn.CheckForwarding(ctx)
			}
		}
	})
}

// chooseRecord takes the newest copy of this cluster's record. Another cluster's is left to preflight.
//
// Only the control plane is believed: root on any other host could write a record with CAs of their own.
// That is the spec's control-plane hosts and, as these may be new, the hosts that their record names as its holders.
func (c *Cluster) chooseRecord(s *survey) error {
	inSpec := func(m *Machine) bool { return m.is(spec.ControlPlane) }
	if err := c.takeRecord(s, inSpec); err != nil {
		return err
	}
	if s.record == nil {
		// The spec may have dropped or renamed the control plane's pool, and with it those machines' roles.
		return c.takeRecord(s, func(m *Machine) bool { return m.Leaving && len(m.Roles) == 0 })
	}
	holders := s.record.Keepers()
	return c.takeRecord(s, func(m *Machine) bool { return slices.Contains(holders, m.Name) })
}

// takeRecord replaces the survey's record with any newer copy on a host that is trusted.
func (c *Cluster) takeRecord(s *survey, trusted func(*Machine) bool) error {
	for _, m := range s.machines {
		if m.Facts == nil || m.Facts.Record == nil || !trusted(m) {
			continue
		}
		r := m.Facts.Record
		ofAnotherCluster := r.Name != c.spec.Name || s.UID != "" && r.UID != s.UID
		sameCluster := s.record == nil || r.UID == s.record.UID
		switch {
		case ofAnotherCluster:
		case !sameCluster && !m.Leaving:
			return fmt.Errorf("%s and %s belong to two different clusters that are both named %s: "+
				"list only one cluster's hosts", s.recordFrom, m.Name, r.Name)
		case sameCluster && r.NewerThan(s.record):
			s.record, s.recordFrom = r, m.Name
		}
	}
	return nil
}

// addRecorded adds the hosts that only the record knows, as leaving.
func (c *Cluster) addRecorded(s *survey) ([]*Machine, error) {
	if s.record == nil {
		return nil, nil
	}
	listed := map[string]bool{}
	for _, m := range s.machines {
		listed[m.Name] = true
	}
	var added []*Machine
	for _, name := range slices.Sorted(maps.Keys(s.record.Hosts)) {
		if listed[name] {
			continue
		}
		was := s.record.Hosts[name]
		gone := topology.Machine{Machine: provider.Machine{Name: name, Pool: was.Pool}, Leaving: true}
		if was.Login != nil {
			gone.Own, gone.State, gone.Address = new(*was.Login), provider.Running, was.Login.Address
		}
		m, err := c.machine(gone, nil)
		if err != nil {
			return nil, err
		}
		added = append(added, m)
	}
	s.machines = append(s.machines, added...)
	return added, nil
}

var errStranger = errors.New("it does not carry this cluster's stamp")

// disownStrangers forgets the facts of a leaving host that is no longer ours, so that nothing there is touched.
func (s *survey) disownStrangers() {
	s.machines = slices.DeleteFunc(s.machines, func(m *Machine) bool {
		return m.Leaving && m.Own != nil && (s.record == nil || s.record.Hosts[m.Name].Pool == "")
	})
	for _, m := range s.machines {
		if !m.Leaving || m.Facts == nil {
			continue
		}
		if _, uid := m.Facts.Cluster(); s.record == nil || uid != s.record.UID || m.Facts.Stamp != nil && m.Facts.Stamp.Host != m.Name {
			m.Facts, m.err = nil, errStranger
		}
	}
}

// silent returns why each host that should stay gave no facts.
func (s *survey) silent() map[string]error {
	errs := map[string]error{}
	for _, m := range s.machines {
		if m.err != nil && !m.Leaving {
			errs[m.Name] = m.err
		}
	}
	return errs
}

func (s *survey) noTunnel() map[string]error {
	errs := map[string]error{}
	for _, m := range s.machines {
		if m.noTunnel != nil {
			errs[m.Name] = m.noTunnel
		}
	}
	return errs
}

func (s *survey) connections() map[string]*remote.Host {
	hosts := map[string]*remote.Host{}
	for _, m := range s.machines {
		if m.Facts != nil {
			hosts[m.Name] = m.Conn
		}
	}
	return hosts
}

func (s *survey) topologyInput(cfg *spec.Config) topology.Input {
	in := topology.Input{Spec: cfg, Balancer: s.Endpoint}
	if s.record != nil {
		in.Recorded = s.record.Hosts
	}
	for _, m := range s.machines {
		in.Machines = append(in.Machines, m.Machine)
	}
	return in
}
