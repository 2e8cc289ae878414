package plan

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

func hasEtcdData(h *topology.Host) bool { return h.Facts != nil && h.Facts.Occupied[layout.EtcdLog] }

// chooseInitialMembers fixes etcd's first member list. Once a founder has started with it, it cannot change.
func (p *planner) chooseInitialMembers(next *record.Record) error {
	if next.Etcd.Formed() {
		return nil
	}
	hosts := p.With(spec.Etcd)
	if names := topology.Names(hosts); !slices.Equal(names, next.Etcd.Founders) {
		if p.Stored != nil && !next.Loading() && slices.ContainsFunc(slices.Concat(hosts, p.Leaving), hasEtcdData) {
			return fmt.Errorf("an unfinished run began etcd on %s: finish it with those hosts, or run `slipway down` and start again",
				strings.Join(next.Etcd.Founders, ", "))
		}
		next.Etcd.Founders = names
	}
	return nil
}

// etcd returns the operation after which etcd has its members and a quorum.
func (p *planner) etcd(stored *Op) (*Op, error) {
	if !p.Record.Etcd.Formed() {
		for _, hp := range p.hosts {
			if t := hp.tiers[desired.Etcd]; t != nil {
				t.InitialMembers = p.With(spec.Etcd)
			}
		}
		formed := p.all(p.tier(desired.Etcd, stored)...)
		return p.add(&Op{Action: RecordEtcd{}, Effect: Adds, Changes: []Change{{Verb: Create, What: "etcd's member list in the record"}}}, stored, formed), nil
	}
	joiners, err := p.joiners()
	if err != nil {
		return nil, err
	}
	// A joiner starts only once it is a member.
	held := map[*hostPlan]*tierPlan{}
	for _, hp := range joiners {
		held[hp] = hp.joinTier()
		delete(hp.tiers, desired.Etcd)
	}
	for _, hp := range p.hosts {
		// A member votes from its promotion on, even if no run has seen it healthy.
		if t := hp.tiers[desired.Etcd]; t != nil && t.Units[0].Verb == Restart {
			t.effect = Disrupts
		}
	}
	reverted := p.revertLeavingMembers()
	starts := p.startTier(desired.Etcd, reverted)
	if p.Live.Etcd == nil {
		p.Partial = true
		p.Notes = append(p.Notes, "etcd has no quorum: the same run plans the rest once it answers")
		return p.add(&Op{Action: AwaitEtcd{}}, append(starts, p.startLeavingMembers(reverted)...)...), nil
	}
	started := p.ended(starts...)

	// One change of members at a time. The dead go first, since etcd admits no one while a member is down.
	last := p.all(stored, started)
	for _, h := range p.Leaving {
		if p.memberIsDown(h) {
			last = p.leaveEtcd(h, last)
		}
	}
	for _, hp := range joiners {
		last = p.joinEtcd(hp, held[hp], last)
	}
	if len(joiners) == 0 && p.membersUnrecorded() {
		last = p.add(&Op{Action: RecordEtcd{}, Effect: Adds, Changes: []Change{{Verb: Update, What: "etcd's member list in the record"}}}, last)
	}
	return p.all(last, p.rollEtcd(last)), nil
}

// leavingMembers returns the leaving hosts that are still members, with their data.
func (p *planner) leavingMembers() []*topology.Host {
	return slices.DeleteFunc(slices.Clone(p.Leaving), func(h *topology.Host) bool {
		_, member := p.Record.Etcd.Members[h.Name]
		return !member || !hasEtcdData(h)
	})
}

// hasUntriedFiles reports whether a member's files have changed since it was last healthy.
func hasUntriedFiles(h *topology.Host) bool {
	unit := h.Facts.Units[release.Etcd]
	return unit.Pending && unit.Applied != ""
}

const neededForQuorum = "the quorum needs it until it has left"

// revertLeavingMembers undoes a change that may be what keeps etcd from its quorum. The spec mends the hosts that
// stay, but has nothing to say of these. It returns nil if there is no such change.
func (p *planner) revertLeavingMembers() *Op {
	if p.Live.Etcd != nil {
		return nil
	}
	var confirmed *Op
	var ops []*Op
	for _, h := range p.leavingMembers() {
		if !hasUntriedFiles(h) {
			continue
		}
		if confirmed == nil {
			confirmed = p.add(&Op{Action: ConfirmDown{desired.Etcd}})
		}
		changes := []Change{{Verb: Restart, What: release.Etcd, Why: "with its last good files; " + neededForQuorum}}
		ops = append(ops, p.add(&Op{Host: h, Action: RevertEtcd{}, Effect: Disrupts, Changes: changes}, confirmed))
	}
	return p.all(ops...)
}

// startLeavingMembers starts those that are stopped, as they are: no member can leave without a quorum.
// With the reverted ones, it returns all that AwaitEtcd waits for.
func (p *planner) startLeavingMembers(reverted *Op) []*Op {
	ops := []*Op{reverted}
	for _, h := range p.leavingMembers() {
		if !h.Facts.Units[release.Etcd].Active && !hasUntriedFiles(h) {
			action := ControlUnits{Verb: Start, Units: []desired.Unit{{Name: release.Etcd}}}
			changes := []Change{{Verb: Start, What: release.Etcd, Why: neededForQuorum}}
			ops = append(ops, p.add(&Op{Host: h, Action: action, Effect: Adds, Changes: changes}, reverted))
		}
	}
	return ops
}

// joiners returns the etcd hosts that are not full members with their data.
func (p *planner) joiners() ([]*hostPlan, error) {
	var joiners []*hostPlan
	intact := len(p.leavingMembers())
	for _, h := range p.With(spec.Etcd) {
		if p.Skipped[h.Name] != "" && hasEtcdData(h) {
			intact++
		}
	}
	for _, hp := range p.hosts {
		if !hp.Is(spec.Etcd) {
			continue
		}
		_, member := p.Record.Etcd.Members[hp.Name]
		if p.Live.Etcd != nil {
			m, listed := p.member(hp.Host)
			member = listed && m.Started && !m.Learner
		}
		if member && hasEtcdData(hp.Host) {
			intact++
		} else {
			joiners = append(joiners, hp)
		}
	}
	total := len(p.Record.Etcd.Members)
	if p.Live.Etcd == nil && intact <= total/2 {
		return nil, fmt.Errorf("etcd has no quorum, and only %d of its %d members answer with their data in %s: bring the others back, or use `slipway restore`; Slipway will not start an empty etcd in their place",
			intact, total, layout.EtcdData)
	}
	// A learner that an earlier run added goes first: etcd allows only one.
	slices.SortStableFunc(joiners, func(a, b *hostPlan) int { return p.rank(a.Host) - p.rank(b.Host) })
	return joiners, nil
}

// rank orders joiners: a learner, then a member that lost its data and is down, then the new.
func (p *planner) rank(h *topology.Host) int {
	switch m, listed := p.member(h); {
	case listed && m.Learner:
		return 0
	case listed:
		return 1
	}
	return 2
}

// member finds a host in etcd's list: by its recorded ID, or by its address if it has joined since.
func (p *planner) member(h *topology.Host) (facts.EtcdMember, bool) {
	id, recorded := p.Record.Etcd.Members[h.Name]
	i := slices.IndexFunc(p.Live.Etcd, func(m facts.EtcdMember) bool { return recorded && m.ID == id })
	if i < 0 && h.Is(spec.Etcd) {
		i = slices.IndexFunc(p.Live.Etcd, func(m facts.EtcdMember) bool { return m.PeerURL == h.PeerURL() })
	}
	if i < 0 {
		return facts.EtcdMember{}, false
	}
	return p.Live.Etcd[i], true
}

func (p *planner) membersUnrecorded() bool {
	return slices.ContainsFunc(p.With(spec.Etcd), func(h *topology.Host) bool {
		m, listed := p.member(h)
		return listed && m.ID != p.Record.Etcd.Members[h.Name]
	})
}

// joinTier is the host's etcd tier with the unit to be started, whatever its state.
func (hp *hostPlan) joinTier() *tierPlan {
	t := hp.tier(desired.Etcd)
	i := slices.IndexFunc(hp.want.Units, func(u desired.Unit) bool { return u.Tier == desired.Etcd })
	t.Units = []UnitStep{{Unit: hp.want.Units[i], Verb: Start, Stale: true}}
	t.effect, t.RollsBack = Adds, false
	return t
}

func (p *planner) joinEtcd(hp *hostPlan, t *tierPlan, needs *Op) *Op {
	action := JoinEtcd{Run: t.RunUnits}
	if m, listed := p.member(hp.Host); listed && m.Started && !hasEtcdData(hp.Host) {
		action.Replaces, t.effect = m.ID, Disrupts
		t.changes = append(t.changes, Change{Verb: Delete, What: fmt.Sprintf("etcd member %x", m.ID), Why: "its data is gone"})
	}
	t.changes = append(t.changes, Change{Verb: Create, What: "etcd member " + hp.Node, Why: "as a learner first"})
	return p.runUnits(hp, t, action, needs)
}

// memberIsDown reports whether a leaving host's member is of no use, and so leaves etcd before all else.
func (p *planner) memberIsDown(h *topology.Host) bool {
	return h.Facts == nil || p.Live.UnhealthyEtcd[h.Name]
}

// leaveEtcd returns needs itself for a host that is no member.
func (p *planner) leaveEtcd(h *topology.Host, needs *Op) *Op {
	m, listed := p.member(h)
	if !listed {
		return needs
	}
	return p.add(&Op{Host: h, Action: LeaveEtcd{m.ID}, Effect: Disrupts,
		Changes: []Change{{Verb: Delete, What: fmt.Sprintf("etcd member %x", m.ID)}}}, needs)
}
