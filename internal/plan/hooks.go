package plan

import (
	"slices"

	"slipway/internal/desired"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// RunHook runs a script on one host, or a command here for several, and marks each host when it succeeds.
type RunHook struct{ Targets []HookTarget }

// A HookTarget is a hook with one of its hosts.
type HookTarget struct {
	Host *topology.Host
	Hook desired.Hook
}

func (a RunHook) String() string { return "run hook " + a.Targets[0].Hook.Name }

// hooks adds those that are due, in the spec's order. last has what each host's
// next operation needs, and is moved on past its hooks.
func (p *Plan) hooks(cfg *spec.Config, when spec.HookTime, state *desired.State, hosts []*topology.Host, last map[*topology.Host]*Op) {
	for _, hook := range cfg.Hooks {
		var due []HookTarget
		for _, h := range hosts {
			i := slices.IndexFunc(state.Hooks[h.Name], func(k desired.Hook) bool { return k.Name == hook.Name && k.When == when })
			if i >= 0 && string(h.Facts.Files[state.Hooks[h.Name][i].Mark()].Content) != state.Hooks[h.Name][i].Hash {
				due = append(due, HookTarget{h, state.Hooks[h.Name][i]})
			}
		}
		size := 1
		if hook.Command != "" {
			size = max(1, len(due))
		}
		for targets := range slices.Chunk(due, size) {
			op := &Op{Action: RunHook{targets}, Effect: Adds}
			if hook.Command == "" {
				op.Host = targets[0].Host
			}
			for _, t := range targets {
				change := Change{Verb: Run, What: "hook " + hook.Name + " for " + t.Host.Name, Why: string(when) + ", not yet run to the end"}
				if len(t.Host.Facts.Files[t.Hook.Mark()].Content) > 0 {
					change.Why = string(when) + ", changed since its last good run"
				}
				op.Changes, op.Needs = append(op.Changes, change), append(op.Needs, last[t.Host])
				last[t.Host] = op
			}
			p.add(op)
		}
	}
}

// afterInstall runs a host's hooks once that host is well and the rest of the run has ended.
func (p *planner) afterInstall() {
	if !slices.ContainsFunc(p.Spec.Hooks, func(h spec.Hook) bool { return h.When == spec.AfterInstall }) {
		return
	}
	rest, last := p.ended(p.Ops...), map[*topology.Host]*Op{}
	for _, hp := range p.hosts {
		last[hp.Host] = p.all(rest, hp.ready, hp.base)
	}
	p.hooks(p.Spec, spec.AfterInstall, p.Desired, p.inPlay(), last)
}

func answering(hosts []*topology.Host) []*topology.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *topology.Host) bool { return h.Facts == nil })
}
