package rollout

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

// memberList returns NAME=URL for each host.
func memberList(hosts []*topology.Host) (members []string) {
	for _, h := range hosts {
		members = append(members, h.Node+"="+h.PeerURL())
	}
	return members
}

func (r *Rollout) awaitEtcd(ctx context.Context, task progress.Task) error {
	err := r.await(ctx, task, func(ctx context.Context) error {
		_, err := r.Etcd.Members(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; see `slipway exec --role etcd -- journalctl -u etcd -n 30`", err)
	}
	return nil
}

func (r *Rollout) etcdMembers(ctx context.Context) (members []facts.EtcdMember, err error) {
	err = wait.For(ctx, peerLimit, func(ctx context.Context) (err error) {
		members, err = r.Etcd.Members(ctx)
		return err
	})
	return members, err
}

func memberAt(members []facts.EtcdMember, h *topology.Host) (facts.EtcdMember, bool) {
	i := slices.IndexFunc(members, func(m facts.EtcdMember) bool { return m.PeerURL == h.PeerURL() })
	if i < 0 {
		return facts.EtcdMember{}, false
	}
	return members[i], true
}

func (r *Rollout) recordEtcd(ctx context.Context) error {
	members, err := r.etcdMembers(ctx)
	if err != nil {
		return err
	}
	ids := map[string]uint64{}
	for _, h := range slices.Concat(r.topology.With(spec.Etcd), r.topology.Leaving) {
		if m, ok := memberAt(members, h); ok && !m.Learner {
			ids[h.Name] = m.ID
		}
	}
	return r.store.Update(ctx, func(next *record.Record) { next.Etcd.Members = ids })
}

func (r *Rollout) joinEtcd(ctx context.Context, h *topology.Host, a plan.JoinEtcd, task progress.Task) error {
	if a.Replaces != 0 {
		if err := r.Etcd.Remove(ctx, a.Replaces); err != nil {
			return err
		}
	}
	members, err := r.etcdMembers(ctx)
	if err != nil {
		return err
	}
	if _, listed := memberAt(members, h); !listed {
		// Data from an earlier membership would keep the new member from starting. It is kept, not deleted.
		if err := r.writer(h.Name).SetEtcdDataAside(ctx); err != nil {
			return err
		}
	}
	task.Update("adding a learner")
	if members, err = r.Etcd.AddLearner(ctx, h.PeerURL()); err != nil {
		return err
	}
	if err := r.put(ctx, h, a.Run.Put, task); err != nil {
		return err
	}
	task.Update("waiting for the learner to catch up")
	if err := r.startLearner(ctx, h, a.Run.Units, members, task); err != nil {
		return r.withJournal(ctx, h, &unitError{"etcd", err}, nil)
	}
	if err := r.writer(h.Name).MarkHealthy(ctx, a.Run); err != nil {
		return err
	}
	return r.recordEtcd(ctx)
}

func (r *Rollout) startLearner(ctx context.Context, h *topology.Host, units []plan.UnitStep, members []facts.EtcdMember, task progress.Task) error {
	own, _ := memberAt(members, h)
	var list []string
	for _, m := range members {
		if m.ID == own.ID {
			m.Name = h.Node
		}
		list = append(list, m.Name+"="+m.PeerURL)
	}
	join := &host.EtcdJoin{Existing: true, Token: r.store.Current().UID, Members: list}
	if err := r.writer(h.Name).StartUnits(ctx, units, join); err != nil {
		return err
	}
	if err := r.Etcd.Promote(ctx, own.ID); err != nil {
		return err
	}
	return r.awaitUnits(ctx, h, units, task)
}

func (r *Rollout) leaveEtcd(ctx context.Context, h *topology.Host, a plan.LeaveEtcd) error {
	if err := r.Etcd.Remove(ctx, a.ID); err != nil {
		return err
	}
	return r.store.Update(ctx, func(next *record.Record) { delete(next.Etcd.Members, h.Name) })
}

// defragment takes a member out of service for a while, and so waits as a restart does.
func (r *Rollout) defragment(ctx context.Context, h *topology.Host, a plan.DefragmentEtcd, task progress.Task) error {
	if err := r.awaitGates(ctx, h, a.Gates, task); err != nil {
		return err
	}
	if err := r.Etcd.Defragment(ctx, h.Name); err != nil {
		return fmt.Errorf("%w; it needs as much free disk space as the data takes, "+
			"and `slipway logs %s etcd` may say more", err, h.Name)
	}
	return r.awaitUnits(ctx, h, []plan.UnitStep{{Unit: a.Unit}}, task)
}

// revertEtcd does not wait for the member, which cannot be healthy before others have started too.
func (r *Rollout) revertEtcd(ctx context.Context, h *topology.Host) error {
	member := []plan.UnitStep{{Unit: desired.Unit{Name: release.Etcd}, Verb: plan.Restart}}
	return r.writer(h.Name).RollBack(ctx, desired.Etcd, member)
}
