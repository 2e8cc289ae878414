package plan

import (
	"slices"

	"slipway/internal/desired"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// A Gate holds the restart of etcd or an API server until the other hosts can carry the load.
type Gate struct {
	Unit desired.Unit
	// Peers are the other hosts that run the unit. At least Quorum of them must be healthy.
	Peers  []*topology.Host
	Quorum int
	// Required are the peers that must all be healthy. One that is unwell or cannot be asked
	// may have been left down by an earlier run, and then no second host may follow it.
	Required []*topology.Host
	// Unasked are etcd's members that the run leaves out altogether. They count as down.
	Unasked []string
}

// gates returns the gate of a unit on a host. There is none for a unit that has no peers to wait for.
func (p *planner) gates(u desired.Unit, h *topology.Host) []Gate {
	role, gated := map[desired.Tier]spec.Role{desired.Etcd: spec.Etcd, desired.APIServer: spec.ControlPlane}[u.Tier]
	if !gated {
		return nil
	}
	gate := Gate{Unit: u}
	for _, peer := range p.With(role) {
		if peer == h {
			continue
		}
		gate.Peers = append(gate.Peers, peer)
		hasServed := peer.Facts == nil || peer.Facts.Units[u.Name].Applied != ""
		if hasServed && !p.Spec.IsPaused(peer.Name, peer.Pool) {
			gate.Required = append(gate.Required, peer)
		}
	}
	// A leaving member that is down has been taken out by now.
	for _, peer := range answering(p.Leaving) {
		serves := peer.Facts.Units[u.Name].Applied != ""
		if role == spec.Etcd {
			m, isMember := p.member(peer)
			serves = isMember && !m.Learner && !p.memberIsDown(peer)
		}
		if serves {
			gate.Peers = append(gate.Peers, peer)
		}
	}
	gate.Quorum = 1
	if role == spec.Etcd {
		gate.Unasked = p.membersLeftOut()
		others := len(gate.Peers) + len(gate.Unasked)
		// Of two members, neither can restart without a pause.
		gate.Quorum = min(others, (others+1)/2+1)
	}
	if len(gate.Peers) == 0 && len(gate.Unasked) == 0 {
		return nil
	}
	return []Gate{gate}
}

// membersLeftOut names the voting members that have no host in this run, such as one that leaves outside --limit.
func (p *planner) membersLeftOut() (names []string) {
	placed := map[uint64]bool{}
	for _, h := range slices.Concat(p.With(spec.Etcd), p.Leaving) {
		m, _ := p.member(h)
		placed[m.ID] = true
	}
	for _, m := range p.Live.Etcd {
		if !placed[m.ID] && !m.Learner {
			names = append(names, m.Name)
		}
	}
	return names
}

// stepAside takes a host's API server out of service while its etcd restarts, if there is another to serve.
func (p *planner) stepAside(hp *hostPlan, t *tierPlan) {
	i := slices.IndexFunc(hp.want.Units, func(u desired.Unit) bool { return u.Tier == desired.APIServer })
	if t.Tier != desired.Etcd || i < 0 || !p.Live.Serving {
		return
	}
	api := hp.want.Units[i]
	gates := p.gates(api, hp.Host)
	if len(gates) == 0 {
		return
	}
	t.Client, t.Gates = &UnitStep{Unit: api, Verb: Restart}, append(t.Gates, gates...)
	t.changes = append(t.changes, Change{Verb: Restart, What: api.Name, Why: "it steps aside while its etcd restarts"})
}
