package plan

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// stage gives every host its packages, programs and files, all hosts at once.
func (p *planner) stage(stored *Op) (staged []*Op) {
	hosts, prepared := p.inPlay(), map[*topology.Host]*Op{}
	p.noteHeld()
	for _, h := range hosts {
		prepared[h] = stored
	}
	p.hooks(p.Spec, spec.BeforeInstall, p.Desired, hosts, prepared)
	for _, h := range hosts {
		hp := diffHost(h, p.Desired.Hosts[h.Name])
		p.hosts = append(p.hosts, hp)
		packages := p.installPackages(hp, prepared[h])
		var put *Op
		if len(hp.firstChanges) > 0 {
			put = &Op{Host: h, Action: hp.first, Effect: Adds, Changes: hp.firstChanges}
			if !h.Facts.Programs["tar"] {
				put.Needs = []*Op{packages}
			}
			p.add(put, prepared[h])
		}
		hp.ready = p.all(prepared[h], packages, put)
		hp.base = hp.ready
		staged = append(staged, hp.ready)
	}
	p.staged = p.ended(staged...)
	return staged
}

// inPlay returns the hosts that this run may change.
func (p *planner) inPlay() []*topology.Host {
	return slices.DeleteFunc(answering(p.Hosts), func(h *topology.Host) bool { return p.Held[h.Name] != "" })
}

// noteHeld names each host that is left alone, or for a --limit in a large cluster those that differ.
func (p *planner) noteHeld() {
	for _, name := range slices.Sorted(maps.Keys(p.Held)) {
		state := "is left as it is"
		if want := p.Desired.Hosts[name]; want != nil {
			hp := diffHost(p.Hosts[slices.IndexFunc(p.Hosts, func(h *topology.Host) bool { return h.Name == name })], want)
			if _, leftovers := hp.leftovers(p.Desired.Hooks[name]); len(hp.firstChanges)+len(hp.tiers)+len(leftovers) > 0 {
				state += ", although it differs from the spec"
			} else if p.Limited && len(p.Held) > 10 {
				continue
			}
		}
		p.Notes = append(p.Notes, fmt.Sprintf("%s %s and %s", name, p.Held[name], state))
	}
	if p.Limited {
		p.Notes = append(p.Notes, "with --limit, the hosted services and all other hosts are left as they are")
	}
}

func (p *planner) installPackages(hp *hostPlan, needs *Op) *Op {
	install := InstallPackages{Env: hp.want.ProxyEnv, Upgrade: p.Upgrade == hp.Name}
	var changes []Change
	if install.Upgrade {
		changes = append(changes, Change{Verb: Update, What: "all packages"})
	}
	for _, pkg := range hp.want.Packages {
		if !hp.Facts.Programs[pkg.Program] {
			install.Packages, changes = append(install.Packages, pkg), append(changes, Change{Verb: Create, What: "package " + pkg.Name})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return p.add(&Op{Host: hp.Host, Action: install, Effect: Adds, Changes: changes}, needs)
}

// tier adds one tier on all hosts. What is not serving starts at once; what is serving then rolls.
func (p *planner) tier(tier desired.Tier, needs *Op) []*Op {
	started := p.startTier(tier, needs)
	return append(started, p.rollTier(tier, needs, p.ended(started...))...)
}

func (p *planner) startTier(tier desired.Tier, needs *Op) []*Op {
	var ops []*Op
	for _, hp := range p.hosts {
		if t := hp.tiers[tier]; t != nil && (t.effect != Disrupts || !p.serving(tier)) {
			ops = append(ops, p.runUnits(hp, t, t.RunUnits, needs))
		}
	}
	return ops
}

// serving is false for a tier that is down as a whole: no member of it can turn healthy until most have restarted.
func (p *planner) serving(tier desired.Tier) bool {
	switch tier {
	case desired.Etcd:
		return p.Live.Etcd != nil
	case desired.APIServer:
		return p.Live.Serving
	}
	return true
}

// batches puts the hosts that the cluster depends on one at a time, and then the workers several at a time.
func (p *planner) batches(hosts []*hostPlan) [][]*hostPlan {
	var batches [][]*hostPlan
	var workers []*hostPlan
	for _, hp := range hosts {
		if slices.Equal(hp.Roles, []spec.Role{spec.Worker}) {
			workers = append(workers, hp)
		} else {
			batches = append(batches, []*hostPlan{hp})
		}
	}
	// The first worker goes alone, so that a bad change stops there.
	first := min(1, len(workers))
	batches = slices.AppendSeq(batches, slices.Chunk(workers[:first], 1))
	return slices.AppendSeq(batches, slices.Chunk(workers[first:], p.Spec.Rollout.Batch(len(p.With(spec.Worker)))))
}

// rollTier restarts what is serving, in batches.
func (p *planner) rollTier(tier desired.Tier, needs, after *Op) []*Op {
	batches := p.batches(slices.DeleteFunc(slices.Clone(p.hosts), func(hp *hostPlan) bool { return hp.tiers[tier] == nil }))
	var ops []*Op
	for _, batch := range batches {
		turn := p.all(needs, after, p.staged, p.rolled)
		for _, hp := range batch {
			t := hp.tiers[tier]
			t.Peers, t.Quorum = p.peers(tier, hp.Host)
			p.stepAside(hp, t)
			restart := func(needs *Op) *Op { return p.runUnits(hp, t, t.RunUnits, needs) }
			if tier == desired.NodeAgents && p.changesMinor(hp.Host) {
				hp.ready = p.drained(hp, p.all(turn, hp.ready), restart)
				ops = append(ops, hp.ready)
			} else {
				ops = append(ops, restart(turn))
			}
		}
		p.rolled = p.all(ops[len(ops)-len(batch):]...)
	}
	return ops
}

// stepAside takes a host's API server out of service while its etcd restarts, if there is another to serve.
func (p *planner) stepAside(hp *hostPlan, t *tierPlan) {
	peers, quorum := p.peers(desired.APIServer, hp.Host)
	i := slices.IndexFunc(hp.want.Units, func(u desired.Unit) bool { return u.Tier == desired.APIServer })
	if t.Tier != desired.Etcd || i < 0 || quorum == 0 || !p.Live.Serving {
		return
	}
	api := hp.want.Units[i]
	t.Client = &RunUnits{Units: []UnitStep{{Unit: api, Verb: Restart}}, Peers: peers, Quorum: quorum}
	t.changes = append(t.changes, Change{Verb: Restart, What: api.Name, Why: "it steps aside while its etcd restarts"})
}

// peers returns the other hosts that carry a tier while this one restarts, and how many of them it takes.
func (p *planner) peers(tier desired.Tier, h *topology.Host) ([]*topology.Host, int) {
	others := func(role spec.Role) []*topology.Host {
		// A dead host that is leaving has been taken out by now.
		return slices.DeleteFunc(slices.Concat(p.With(role), answering(p.Leaving)), func(o *topology.Host) bool { return o == h || !o.Is(role) })
	}
	switch tier {
	case desired.Etcd:
		peers := others(spec.Etcd)
		return peers, min(len(peers), (len(peers)+1)/2+1)
	case desired.APIServer:
		peers := others(spec.ControlPlane)
		return peers, min(len(peers), 1)
	}
	return nil, 0
}

// runUnits adds a tier's operation on one host, and takes the tier off the host's list.
func (p *planner) runUnits(hp *hostPlan, t *tierPlan, action Action, needs *Op) *Op {
	op := &Op{Host: hp.Host, Action: action, Effect: t.effect, Changes: t.changes}
	delete(hp.tiers, t.Tier)
	// etcd and the control plane do not run in containers, and need not wait for the runtime.
	if t.Tier >= desired.Etcd && t.Tier <= desired.Controllers {
		hp.base = p.add(op, hp.base, needs)
	} else {
		hp.ready = p.add(op, hp.ready, needs)
		if t.Tier == desired.System {
			hp.base = op
		}
	}
	return op
}

func (p *planner) importImages() {
	for _, hp := range p.hosts {
		var action ImportImages
		var changes []Change
		// A containerd that was healthy before and is stopped now still has its images.
		unseen := hp.Facts.Images == nil && hp.Facts.Units["containerd"].Applied != ""
		for _, s := range hp.want.Software {
			if s.Image == "" {
				continue
			}
			archive := path.Join(desired.SoftwareDir(s), s.Files[0].Name)
			_, sent := hp.Facts.Software[archive]
			if hp.Facts.Images[s.Image] {
				continue
			}
			action.Archives = append(action.Archives, archive)
			if !unseen || !sent {
				changes = append(changes, Change{Verb: Create, What: "image " + s.Image})
			}
		}
		if len(action.Archives) > 0 {
			hp.ready = p.add(&Op{Host: hp.Host, Action: action, Effect: effectOf(changes), Changes: changes}, hp.ready)
		}
	}
}

func effectOf(changes []Change) Effect {
	if len(changes) == 0 {
		return Checks
	}
	return Adds
}

// tidy comes last on each host: until then a failed change can go back to the old programs.
func (p *planner) tidy() {
	for _, hp := range p.hosts {
		if action, changes := hp.leftovers(p.Desired.Hooks[hp.Name]); len(changes) > 0 {
			op := &Op{Host: hp.Host, Action: action, Effect: Adds, Changes: changes}
			if len(action.Units) > 0 {
				op.Effect = Disrupts
			}
			p.add(op, hp.ready, hp.base)
		}
	}
}
