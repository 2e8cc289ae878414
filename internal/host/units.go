package host

import (
	"context"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/remote"
)

func (w *writer) StartUnits(ctx context.Context, units []plan.UnitStep, join *EtcdJoin) error {
	s := newScript()
	if join != nil {
		s.raw(`mkdir -p "$run_dir"`)
		s.run("printf %s >"+layout.EtcdJoin, join.environment())
	}
	byVerb := map[plan.Verb][]string{}
	for _, u := range units {
		verb := u.Verb
		if verb == plan.Start && u.Stale {
			verb = plan.Restart
		}
		byVerb[verb] = append(byVerb[verb], u.Name)
	}
	s.each("systemctl reload", byVerb[plan.Reload])
	s.each("systemctl restart", byVerb[plan.Restart])
	s.each("systemctl start", byVerb[plan.Start])
	return w.run(ctx, "start units", s)
}

func goodFiles(tier desired.Tier) string { return layout.Good + "/" + tier.String() + ".tar" }

func pendingMarks(units []plan.UnitStep) (marks []string) {
	for _, u := range units {
		marks = append(marks, layout.Pending+"/"+u.Name)
	}
	return marks
}

func (w *writer) MarkHealthy(ctx context.Context, a plan.RunUnits) error {
	s := newScript()
	s.raw(`umask 077; mkdir -p "$applied" "$good"; mkdir -p -m 755 "$unit_dir/multi-user.target.wants"`)
	good := goodFiles(a.Tier)
	s.run("tar -P -cf", append([]string{good + ".new"}, a.Generation...)...)
	s.run("mv", good+".new", good)
	var files []string
	for _, u := range a.Units {
		files = append(files, desired.UnitPath(u.Name))
	}
	// This is what `systemctl enable` does, without its second reload.
	s.run(`ln -sf -t "$unit_dir/multi-user.target.wants"`, files...)
	for _, u := range a.Units {
		s.run("echo >"+remote.Quote(layout.Applied+"/"+u.Name), u.Hash)
	}
	marks := pendingMarks(a.Units)
	if a.Tier == desired.Etcd {
		marks = append(marks, layout.EtcdJoin)
	}
	s.run("rm -f", marks...)
	return w.run(ctx, "mark units healthy", s)
}

func (w *writer) RollBack(ctx context.Context, tier desired.Tier, units []plan.UnitStep) error {
	var reloaded, restarted []string
	for _, u := range units {
		if u.Verb == plan.Reload {
			reloaded = append(reloaded, u.Name)
		} else {
			restarted = append(restarted, u.Name)
		}
	}
	s := newScript()
	s.run("tar -P -xpf", goodFiles(tier))
	s.raw("systemctl daemon-reload")
	// A bad file may have ended a unit that was only to reload.
	s.each("systemctl reload-or-restart", reloaded)
	s.each("systemctl restart", restarted)
	return w.run(ctx, "roll back", s)
}

func (w *writer) MarkRolledBack(ctx context.Context, units []plan.UnitStep) error {
	s := newScript()
	s.run("rm -f", pendingMarks(units)...)
	return w.run(ctx, "mark units rolled back", s)
}

func (w *writer) ControlUnits(ctx context.Context, verb plan.Verb, units []string) error {
	s := newScript()
	s.run("systemctl "+string(verb), units...)
	return w.run(ctx, string(verb)+" units", s)
}

func (w *writer) RetireUnits(ctx context.Context, units []string) error {
	s := newScript()
	s.raw("exclusive")
	for _, unit := range units {
		s.run("retire", unit)
	}
	return w.run(ctx, "retire units", s)
}
