package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/remote"
	"slipway/internal/topology"
)

// runUnits brings a tier up on one host. The change counts only once it is healthy;
// a serving host that fails gets its last good files back.
func (r *Rollout) runUnits(ctx context.Context, h *topology.Host, a plan.RunUnits, serving bool, task progress.Task) error {
	if err := r.awaitPeers(ctx, h, a, task); err != nil {
		return err
	}
	started, awaited := a.Units, a.Units
	if a.Client != nil {
		if err := r.awaitPeers(ctx, h, *a.Client, task); err != nil {
			return err
		}
	}
	if c := a.Client; c != nil && Probe(ctx, r.Hosts[h.Name], c.Units[0].Health) == nil {
		// systemd orders the two restarts by the units' After=, if the client's is asked for first.
		started, awaited = slices.Concat(c.Units, a.Units), slices.Concat(a.Units, c.Units)
	}
	if err := r.put(ctx, h, a.Put, task); err != nil {
		return err
	}
	var join string
	if len(a.Founders) > 0 {
		join = r.etcdJoin("new", memberList(a.Founders))
	}
	err := r.startUnits(ctx, h, started, join)
	if err == nil {
		err = r.awaitUnits(ctx, h, awaited, task)
	}
	if err == nil {
		return r.markHealthy(ctx, h, a)
	}
	if ctx.Err() != nil {
		return err
	}
	err = r.withJournal(ctx, h, err, a.Units)
	if serving {
		task.Update("putting back the last good files")
		return &rollbackError{cause: err, outcome: r.rollBack(ctx, h, a, task)}
	}
	return fmt.Errorf("%w\nmend the cause and run `slipway up` again: it carries on from here", err)
}

// A rollbackError is a change that made a serving host unwell. After one, the run starts no further change.
type rollbackError struct {
	cause error
	// outcome says how putting the last good files back went.
	outcome string
}

func (e *rollbackError) Error() string { return e.cause.Error() + "\n" + e.outcome }
func (e *rollbackError) Unwrap() error { return e.cause }

func (r *Rollout) startUnits(ctx context.Context, h *topology.Host, units []plan.UnitStep, etcdJoin string) error {
	s := newScript()
	if etcdJoin != "" {
		s.raw(`mkdir -p "$run_dir"`)
		s.run("printf %s >"+layout.EtcdJoin, etcdJoin)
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
	return r.sh(ctx, h, s.String())
}

func (r *Rollout) markHealthy(ctx context.Context, h *topology.Host, a plan.RunUnits) error {
	s := newScript()
	s.raw(`umask 077; mkdir -p "$applied" "$good"; mkdir -p -m 755 "$unit_dir/multi-user.target.wants"`)
	good := layout.Good + "/" + a.Tier.String() + ".tar"
	s.run("tar -P -cf", append([]string{good + ".new"}, a.Generation...)...)
	s.run("mv", good+".new", good)
	marks := []string{}
	if a.Tier == desired.Etcd {
		marks = append(marks, layout.EtcdJoin)
	}
	var files []string
	for _, u := range a.Units {
		files, marks = append(files, desired.UnitPath(u.Name)), append(marks, layout.Pending+"/"+u.Name)
	}
	// What `systemctl enable` does, without its second reload.
	s.run(`ln -sf -t "$unit_dir/multi-user.target.wants"`, files...)
	for _, u := range a.Units {
		s.run("echo >"+remote.Quote(layout.Applied+"/"+u.Name), u.Hash)
	}
	s.run("rm -f", marks...)
	return r.sh(ctx, h, s.String())
}

// rollBack says, as a line for the operator, how it went.
func (r *Rollout) rollBack(ctx context.Context, h *topology.Host, a plan.RunUnits, task progress.Task) string {
	before := slices.DeleteFunc(slices.Clone(a.Units), func(u plan.UnitStep) bool { return u.Was == "" })
	var names, marks []string
	for _, u := range before {
		names, marks = append(names, u.Name), append(marks, layout.Pending+"/"+u.Name)
	}
	s := newScript()
	s.run("tar -P -xpf", layout.Good+"/"+a.Tier.String()+".tar")
	s.raw("systemctl daemon-reload")
	s.run("systemctl restart", names...)
	err := r.sh(ctx, h, s.String())
	if err == nil {
		err = r.awaitUnits(ctx, h, before, task)
	}
	if err == nil {
		s = newScript()
		s.run("rm -f", marks...)
		err = r.sh(ctx, h, s.String())
	}
	if err != nil {
		return fmt.Sprintf("putting back its last good files did not help (%v); no further host was restarted", err)
	}
	return "its last good files are back and it is healthy again; no further host was restarted: correct cluster.yaml and run `slipway up` again"
}

// withJournal adds the last lines that the failed unit logged.
func (r *Rollout) withJournal(ctx context.Context, h *topology.Host, err error, units []plan.UnitStep) error {
	s := newScript()
	s.raw(`journal() { echo "last lines of journalctl -u $1:"; journalctl -u "$1" -n 15 -o cat --no-pager | cut -c-400 | while IFS= read -r line; do printf '  | %s\n' "$line"; done; }`)
	if failed, ok := errors.AsType[*unitError](err); ok {
		s.run("journal", failed.unit)
	} else {
		for _, u := range units {
			s.run("systemctl is-active --quiet "+remote.Quote(u.Name)+" || journal", u.Name)
		}
	}
	out, _ := r.Hosts[h.Name].Run(ctx, s.String(), nil) // the first error says more than one from here
	if len(out) == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s", err, strings.TrimSpace(string(out)))
}
