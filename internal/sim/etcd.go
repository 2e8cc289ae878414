package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"slipway/internal/facts"
	"slipway/internal/host"
	"slipway/internal/ports"
	"slipway/internal/release"
	"slipway/internal/wait"
	"slipway/internal/world"
)

func (m *machine) peerURL() string {
	return "https://" + netip.AddrPortFrom(m.address, ports.EtcdPeer).String()
}

func (c *cluster) memberWithID(id uint64) *facts.EtcdMember {
	if i := slices.IndexFunc(c.members, func(m facts.EtcdMember) bool { return m.ID == id }); i >= 0 {
		return &c.members[i]
	}
	return nil
}

func (c *cluster) memberAt(peerURL string) *facts.EtcdMember {
	if i := slices.IndexFunc(c.members, func(m facts.EtcdMember) bool { return m.PeerURL == peerURL }); i >= 0 {
		return &c.members[i]
	}
	return nil
}

// votes reports whether a machine runs a voting member.
func (c *cluster) votes(m *machine) bool {
	member := c.memberWithID(m.member)
	return member != nil && !member.Learner && m.up(release.Etcd)
}

func (c *cluster) voters() (up, all int) {
	for _, m := range c.machines {
		if m.member != 0 && c.votes(m) {
			up++
		}
	}
	for _, member := range c.members {
		if !member.Learner {
			all++
		}
	}
	return up, all
}

func (c *cluster) hasQuorum() bool {
	up, all := c.voters()
	return up > all/2
}

// joinEtcd gives a member that starts without data its identity, from the list that it was started with.
func (c *cluster) joinEtcd(m *machine, join *host.EtcdJoin) {
	if m.member != 0 {
		return
	}
	if join == nil {
		c.violate("%s starts etcd with neither data nor a member list", m.name)
		return
	}
	if !join.Existing && c.members == nil {
		for _, entry := range join.Members {
			name, url, _ := strings.Cut(entry, "=")
			c.members = append(c.members,
				facts.EtcdMember{ID: uint64(c.next()), Name: name, PeerURL: url, Started: true})
		}
	}
	own := c.memberAt(m.peerURL())
	if own == nil || len(join.Members) != len(c.members) {
		c.violate("%s begins a second etcd cluster, of %v", m.name, join.Members)
		return
	}
	own.Name, own.Started, m.member = m.name, true, own.ID
}

// An etcdClient reaches the members through some hosts' tunnels.
type etcdClient struct {
	*run
	hosts []*world.Machine
}

// reach returns nil if any of the client's hosts has a quorum behind it.
func (e etcdClient) reach() error {
	for _, h := range e.hosts {
		if m, err := (reader{e.run, h.Name}).tunnel(); err == nil && e.healthy(m, release.Etcd) {
			return nil
		}
	}
	return errors.New("etcd has no quorum")
}

func (e etcdClient) Members(ctx context.Context) (members []facts.EtcdMember, err error) {
	err = e.read(ctx, "members", func() error {
		if err := e.reach(); err != nil {
			return err
		}
		members = slices.Clone(e.members)
		return nil
	})
	return members, err
}

func (e etcdClient) Snapshot(ctx context.Context, _ io.Writer) error {
	return e.read(ctx, "snapshot", e.reach)
}

// Status calls the first member the leader.
func (e etcdClient) Status(ctx context.Context, name string) (status facts.EtcdStatus, err error) {
	err = e.read(ctx, "status of "+name, func() error {
		m, err := (reader{e.run, name}).tunnel()
		if err != nil {
			return err
		}
		if !m.up(release.Etcd) {
			return errors.New("connection refused")
		}
		leads := len(e.members) > 0 && e.members[0].ID == m.member
		status = facts.EtcdStatus{Leader: leads, Quota: 1 << 30, Alarms: e.alarms}
		return nil
	})
	return status, err
}

func (e etcdClient) Compact(ctx context.Context) error {
	return e.change(ctx, "etcd", "compact", e.reach)
}

func (e etcdClient) ClearNoSpace(ctx context.Context, hosts []string) error {
	for _, host := range hosts {
		if _, err := e.Status(ctx, host); err != nil {
			return err
		}
	}
	e.alarms = nil
	return e.change(ctx, "etcd", "clear the alarm", e.reach)
}

func (e etcdClient) Defragment(ctx context.Context, name string) error {
	return e.change(ctx, "etcd", "defragment "+name, e.reach)
}

// request tries again while etcd refuses, as the real client does.
func (e etcdClient) request(ctx context.Context, what string, refusal func() error, work func()) error {
	return wait.Patiently(ctx, 30*time.Second, func(ctx context.Context) error {
		return e.change(ctx, "etcd", what, func() error {
			if err := cmp.Or(e.reach(), refusal()); err != nil {
				return err
			}
			work()
			return nil
		})
	})
}

func (e etcdClient) AddLearner(ctx context.Context, peerURL string) (members []facts.EtcdMember, err error) {
	refusal := func() error {
		up, _ := e.voters()
		if e.memberAt(peerURL) == nil && up < len(e.members) {
			return errors.New("etcd admits no one while a member is down, or is a learner")
		}
		return nil
	}
	err = e.request(ctx, "add a learner", refusal, func() {
		if e.memberAt(peerURL) == nil {
			e.members = append(e.members, facts.EtcdMember{ID: uint64(e.next()), PeerURL: peerURL, Learner: true})
		}
		members = slices.Clone(e.members)
	})
	return members, err
}

func (e etcdClient) machineOf(id uint64) *machine {
	for _, m := range e.machines {
		if m.member == id {
			return m
		}
	}
	return nil
}

func (e etcdClient) Promote(ctx context.Context, id uint64) error {
	refusal := func() error {
		if m := e.machineOf(id); m == nil || !m.up(release.Etcd) || e.memberWithID(id) == nil {
			return errors.New("the learner has not caught up")
		}
		return nil
	}
	return e.request(ctx, "promote a learner", refusal, func() { e.memberWithID(id).Learner = false })
}

// Remove has etcd's strict check: the members that stay must be a quorum.
func (e etcdClient) Remove(ctx context.Context, id uint64) error {
	refusal := func() error {
		up, all := e.voters()
		if m := e.machineOf(id); m != nil && e.votes(m) {
			up--
		}
		if member := e.memberWithID(id); member != nil && !member.Learner && up <= (all-1)/2 {
			return errors.New("the members that stay would be no quorum")
		}
		return nil
	}
	return e.request(ctx, "remove a member", refusal, func() {
		if e.memberWithID(id) != nil {
			e.checkAgreed(fmt.Sprintf("etcd member %x", id))
		}
		e.members = slices.DeleteFunc(e.members, func(m facts.EtcdMember) bool { return m.ID == id })
		if m := e.machineOf(id); m != nil {
			delete(m.processes, release.Etcd) // A member that learns of its removal exits.
		}
	})
}
