package plan_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/topology"
)

var (
	errCut    = errors.New("the run was killed")
	errFailed = errors.New("no answer")
)

// execute runs the operations in a random order that the graph allows. Each is cut short with
// the given chance, and so holds up all that follow it: that is what a kill leaves of a concurrent run.
func (w *world) execute(p *plan.Plan, cutChance float64) error {
	ended := map[*plan.Op]error{}
	var errs []error
	for left := slices.Clone(p.Ops); len(left) > 0; {
		i := w.rand.IntN(len(left))
		op := left[i]
		earlier := slices.Concat(op.Needs, op.After)
		if slices.ContainsFunc(earlier, func(o *plan.Op) bool { _, ok := ended[o]; return !ok }) {
			continue
		}
		left = slices.Delete(left, i, i+1)
		switch {
		case slices.ContainsFunc(earlier, func(o *plan.Op) bool { return errors.Is(ended[o], errCut) }):
			ended[op] = errCut
		case slices.ContainsFunc(op.Needs, func(o *plan.Op) bool { return ended[o] != nil }):
			ended[op] = errFailed
		default:
			w.budget = math.MaxInt
			_, joins := op.Action.(plan.JoinEtcd)
			if w.rand.Float64() < cutChance || joins && w.rand.Float64() < 5*cutChance {
				w.budget = w.rand.IntN(7)
			}
			if ended[op] = w.do(op); ended[op] != nil {
				errs = append(errs, fmt.Errorf("%s: %s: %w", op.Subject(), op.Action, ended[op]))
				w.note("  %v", errs[len(errs)-1])
			}
		}
	}
	return errors.Join(errs...)
}

// step stands before each change that a kill can part from the last.
func (w *world) step() bool {
	w.budget--
	return w.budget >= 0
}

func (w *world) once(possible bool, change func()) error {
	if !w.step() {
		return errCut
	}
	if !possible {
		return errFailed
	}
	change()
	return nil
}

// inTurn stops at the first error.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// do is package rollout's part, on the world.
func (w *world) do(op *plan.Op) error {
	name := op.Subject()
	h := w.hosts[name]
	switch a := op.Action.(type) {
	case plan.Join:
		return nil
	case plan.StoreRecord:
		return w.store(func(r *record.Record) { *r = *a.Record.Clone() })
	case plan.RecordEtcd:
		return w.recordEtcd()
	case plan.RecordSpec:
		return w.store(func(r *record.Record) { r.Spec = "applied" })
	case plan.InstallPackages:
		return w.once(true, func() {
			for _, p := range a.Packages {
				h.Programs[p.Program] = true
			}
		})
	case plan.Put:
		return w.put(name, a)
	case plan.ImportImages:
		return w.once(w.runs(name, "containerd"), func() {
			h.Images = map[string]bool{}
			for _, s := range w.last.Desired.Hosts[name].Software {
				if _, sent := h.Software[path.Join(desired.SoftwareDir(s), s.Files[0].Name)]; sent {
					h.Images[s.Image] = true
				}
			}
		})
	case plan.RunUnits:
		return w.runUnits(op, a)
	case plan.JoinEtcd:
		return w.joinEtcd(op, a)
	case plan.LeaveEtcd:
		return inTurn(func() error { return w.removeMember(a.ID) },
			func() error { return w.store(func(r *record.Record) { delete(r.Etcd.Members, name) }) })
	case plan.ApplyNode:
		return w.once(w.serving(), func() {
			if w.nodes[name] == nil {
				w.nodes[name] = new(corev1.Node)
			}
			a.Node.ApplyTo(w.nodes[name])
			w.checkNodeRanges()
		})
	case plan.ApplyObjects:
		for _, o := range a.Objects {
			if err := w.once(w.serving(), func() { w.objects[o.Ref()] = o.DeepCopy() }); err != nil {
				return err
			}
		}
		return nil
	case plan.PruneObjects:
		for _, ref := range a.Objects {
			delete(w.objects, ref)
		}
		return w.store(func(r *record.Record) {
			r.Objects = slices.DeleteFunc(r.Objects, func(o record.Object) bool { return slices.Contains(a.Objects, o) })
		})
	case plan.AwaitNode:
		return w.once(w.serving() && w.runs(name, "kubelet"), func() {})
	case plan.Tidy:
		return w.once(true, func() {
			h.forget(a.Units...)
			maps.DeleteFunc(h.Files, func(file string, _ facts.File) bool { return slices.Contains(a.Files, file) })
			maps.DeleteFunc(h.Software, func(file string, _ facts.SoftwareFile) bool { return slices.Contains(a.Folders, path.Dir(file)) })
		})
	case plan.Retire:
		return inTurn(func() error {
			return w.store(func(r *record.Record) {
				entry := r.Hosts[name]
				entry.Retired = true
				r.Hosts[name] = entry
			})
		}, func() error { return w.once(true, func() { h.forget("kube-apiserver") }) })
	case plan.Dispose:
		if w.votes(name) {
			w.fatalf("%s is wiped while it is a member of etcd", name)
		}
		return w.once(true, func() { w.wipe(name) })
	case plan.Forget:
		return inTurn(func() error { return w.once(w.serving(), func() { delete(w.nodes, name) }) }, func() error {
			return w.store(func(r *record.Record) { delete(r.Hosts, name); delete(r.Etcd.Members, name) })
		})
	case plan.AwaitAPI, plan.AwaitService, plan.AwaitDNS, plan.Drain, plan.TakeBackup:
		return w.once(w.serving(), func() {})
	}
	if op.Effect != plan.Checks {
		w.fatalf("the simulation cannot carry out %T", op.Action)
	}
	return nil
}

func (h *host) forget(units ...string) {
	for _, unit := range units {
		delete(h.Units, unit)
	}
}

func (w *world) store(edit func(*record.Record)) error {
	before := w.stored()
	if before == nil {
		before = new(record.Record)
	}
	next := before.Clone()
	edit(next)
	w.counter++
	next.Serial, next.Written = before.Serial+1, time.Unix(int64(w.counter), 0)
	for _, name := range next.Keepers() {
		if !w.step() {
			return errCut
		}
		if h := w.hosts[name]; !h.dead {
			h.Record = next
		}
	}
	return nil
}

func (w *world) put(name string, a plan.Put) error {
	if !w.step() {
		return errCut
	}
	h := w.hosts[name]
	if a.Stamp {
		h.Stamp = &record.Stamp{Format: record.Format, UID: w.last.Record.UID, Cluster: w.last.Record.Name, Host: name}
	}
	for _, unit := range a.Stale {
		h.edit(unit, func(u *facts.Unit) { u.Pending = true })
	}
	for i, f := range a.Files {
		if i == len(a.Files)/2 && !w.step() {
			return errCut
		}
		h.Files[f.Path] = facts.File{Content: f.Content, Link: f.Link, Mode: f.Mode, Owned: true}
	}
	for _, p := range a.Programs {
		h.Software[p.Path] = facts.SoftwareFile{Size: p.Size, Mode: 0o755}
	}
	return nil
}

func (h *host) edit(unit string, change func(*facts.Unit)) {
	u := h.Units[unit]
	change(&u)
	h.Units[unit] = u
}

// inputs is what a unit would read if it started now.
func (h *host) inputs(u desired.Unit) (text string, whole bool) {
	whole = true
	var all []byte
	for _, input := range u.Inputs {
		f, isFile := h.Files[input]
		program, isProgram := h.Software[input]
		whole = whole && (isFile && !f.Missing || isProgram)
		all = fmt.Appendf(all, "%s %d %s\n", input, program.Size, f.Content)
	}
	return string(all), whole
}

func (w *world) runUnits(op *plan.Op, a plan.RunUnits) error {
	name, unit := op.Subject(), a.Units[0].Name
	well := slices.DeleteFunc(slices.Clone(a.Peers), func(p *topology.Host) bool { return !w.healthy(p.Name, unit) })
	if w.healthy(name, unit) && len(well) < a.Quorum {
		return fmt.Errorf("it waits for %d of %v, and only %v are well", a.Quorum, topology.Names(a.Peers), topology.Names(well))
	}
	return inTurn(func() error { return w.put(name, a.Put) }, func() error {
		return w.once(true, func() { w.found(op.Host, a.Founders); w.start(op, a) })
	}, func() error { return w.markHealthy(name, a) })
}

func (w *world) found(h *topology.Host, founders []*topology.Host) {
	if len(founders) == 0 || w.hosts[h.Name].member != 0 {
		return
	}
	if w.members == nil {
		for _, f := range founders {
			w.counter++
			w.members = append(w.members, facts.EtcdMember{ID: uint64(w.counter), Name: f.Node, PeerURL: f.PeerURL(), Started: true})
		}
	}
	if len(founders) != len(w.members) || w.memberAt(h) == nil {
		w.fatalf("%s founds a second etcd cluster", h.Name)
	}
	w.hosts[h.Name].member, w.hosts[h.Name].Occupied[layout.EtcdLog] = w.memberAt(h).ID, true
}

func (w *world) start(op *plan.Op, a plan.RunUnits) {
	h := w.hosts[op.Subject()]
	for _, u := range a.Units {
		active := h.Units[u.Name].Active
		if u.Verb == plan.Enable || u.Verb == plan.Start && active && !u.Stale {
			continue
		}
		w.checkStart(op, u)
		h.read[u.Name], _ = h.inputs(u.Unit)
		h.edit(u.Name, func(u *facts.Unit) { u.Exists, u.Active = true, true })
	}
}

func (w *world) markHealthy(name string, a plan.RunUnits) error {
	return w.once(a.Tier != desired.APIServer || w.healthy(name, "kube-apiserver"), func() {
		for _, step := range a.Units {
			w.hosts[name].edit(step.Name, func(u *facts.Unit) { u.Applied, u.Pending, u.Enabled = step.Hash, false, true })
		}
	})
}

func (w *world) memberAt(h *topology.Host) *facts.EtcdMember {
	if i := slices.IndexFunc(w.members, func(m facts.EtcdMember) bool { return m.PeerURL == h.PeerURL() }); i >= 0 {
		return &w.members[i]
	}
	return nil
}

func (w *world) removeMember(id uint64) error {
	return w.once(w.quorum(), func() {
		w.members = slices.DeleteFunc(w.members, func(m facts.EtcdMember) bool { return m.ID == id })
		if !w.quorum() {
			w.fatalf("removing member %d loses the quorum", id)
		}
	})
}

// joinEtcd is as strict as etcd: one learner at most, and none while a member is down.
func (w *world) joinEtcd(op *plan.Op, a plan.JoinEtcd) error {
	h := w.hosts[op.Subject()]
	return inTurn(func() error {
		if a.Replaces == 0 {
			return nil
		}
		return w.removeMember(a.Replaces)
	}, func() error {
		if w.memberAt(op.Host) != nil {
			return nil
		}
		up, _ := w.voters()
		return w.once(up == len(w.members), func() {
			w.counter++
			w.members = append(w.members, facts.EtcdMember{ID: uint64(w.counter), PeerURL: op.Host.PeerURL(), Learner: true})
		})
	}, func() error { return w.put(op.Subject(), a.Run.Put) }, func() error {
		return w.once(true, func() {
			m := w.memberAt(op.Host)
			m.Name, m.Started, h.member, h.Occupied[layout.EtcdLog] = op.Host.Node, true, m.ID, true
			w.start(op, a.Run)
		})
	}, func() error {
		return w.once(w.quorum(), func() { w.memberAt(op.Host).Learner = false })
	}, func() error { return w.markHealthy(op.Subject(), a.Run) }, w.recordEtcd)
}

func (w *world) recordEtcd() error {
	if !w.quorum() {
		return errFailed
	}
	ids := map[string]uint64{}
	for _, h := range slices.Concat(w.last.Hosts, w.last.Leaving) {
		if m := w.memberAt(h); m != nil && !m.Learner {
			ids[h.Name] = m.ID
		}
	}
	return w.store(func(r *record.Record) { r.Etcd.Members = ids })
}
