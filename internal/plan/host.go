package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// hostPlan is one host's difference, and its place in the plan so far.
type hostPlan struct {
	*topology.Host
	want *desired.Host
	// first is what lands before any unit is touched.
	first        Put
	firstChanges []Change
	tiers        map[desired.Tier]*tierPlan
	// ready is what the host's next operation needs, and base what its etcd and API server need.
	ready, base *Op
}

type tierPlan struct {
	RunUnits
	changes []Change
	effect  Effect
}

// diffHost compares a host with what it should have.
func diffHost(h *topology.Host, want *desired.Host) *hostPlan {
	hp := &hostPlan{Host: h, want: want, tiers: map[desired.Tier]*tierPlan{}}
	hp.first.Stamp = h.Facts.Stamp == nil
	if hp.first.Stamp {
		hp.firstChanges = append(hp.firstChanges, Change{Verb: Create, What: layout.Stamp})
	}
	// altered are the paths that hold something else now, which a running unit may have read.
	altered := hp.diffPrograms()
	changes := map[string]Change{}
	for _, f := range want.Files {
		have, known := h.Facts.Files[f.Path]
		if change, differs := diffFile(f, have, known); differs {
			changes[f.Path] = change
			altered[f.Path] = known && !have.Missing && (!bytes.Equal(have.Content, f.Content) || have.Link != f.Link)
		}
	}
	owner := hp.diffUnits(altered)
	for _, f := range want.Files {
		change, differs := changes[f.Path]
		if !differs {
			continue
		}
		// A serving unit's files wait for its turn, so that a run that stops early leaves them as they were.
		if t := owner[f.Path]; t != nil && t.RollsBack {
			t.Put.Files, t.changes = append(t.Put.Files, f), append(t.changes, change)
		} else {
			hp.first.Files, hp.firstChanges = append(hp.first.Files, f), append(hp.firstChanges, change)
		}
	}
	hp.first.Stale = hp.readers(hp.first, altered)
	for _, t := range hp.tiers {
		t.Put.Stale = hp.readers(t.Put, altered)
	}
	return hp
}

func (hp *hostPlan) diffPrograms() (altered map[string]bool) {
	altered = map[string]bool{}
	for _, s := range hp.want.Software {
		for _, f := range s.Files {
			p := Program{Ref: s.Ref(), SoftwareFile: f, Path: path.Join(desired.SoftwareDir(s), f.Name)}
			have, there := hp.Facts.Software[p.Path]
			change := Change{Verb: Update, What: p.Path}
			switch {
			case !there:
				change.Verb = Create
			case have.Size != f.Size || cmp.Or(have.SHA256, f.SHA256) != f.SHA256:
				change.Why, altered[p.Path] = "its content differs", true
			case have.Mode != 0o755:
				change.Why = fmt.Sprintf("its mode is %04o", have.Mode)
			default:
				continue
			}
			hp.first.Programs, hp.firstChanges = append(hp.first.Programs, p), append(hp.firstChanges, change)
		}
	}
	return altered
}

func diffFile(want desired.File, have facts.File, known bool) (change Change, differs bool) {
	change = Change{Verb: Update, What: want.Path}
	switch {
	case !known:
		change.Verb = Create
	case have.Missing:
		change.Verb, change.Why = Create, "it is missing"
	case have.Link != want.Link:
		change.Why = "it should be " + cmp.Or(want.Link, "a plain file")
	case !bytes.Equal(have.Content, want.Content):
		switch {
		case want.Secret:
			change.Why = cmp.Or(want.Why, "its content differs") + "; secret, not shown"
		case want.Why != "" || bytes.Contains(have.Content, []byte("PRIVATE KEY")):
			change.Why = cmp.Or(want.Why, "its content differs")
		default:
			change.Diff = udiff.Unified("on the host", "wanted", string(have.Content), string(want.Content))
		}
	case want.Link == "" && have.Mode != want.Mode:
		change.Why = fmt.Sprintf("its mode is %04o, not %04o", have.Mode, want.Mode)
	case !have.Owned:
		change.Why = "root does not own it"
	default:
		return change, false
	}
	return change, true
}

// diffUnits fills the tiers, and returns for each path the first tier that acts on a unit that reads it.
func (hp *hostPlan) diffUnits(altered map[string]bool) map[string]*tierPlan {
	owner := map[string]*tierPlan{}
	units := slices.SortedStableFunc(slices.Values(hp.want.Units), func(a, b desired.Unit) int { return cmp.Compare(a.Tier, b.Tier) })
	for _, u := range units {
		have := hp.Facts.Units[u.Name]
		verb, why := unitVerb(u, have, altered)
		if verb == "" {
			continue
		}
		t := hp.tier(u.Tier)
		stale := have.Pending || have.Applied != u.Hash || readsAny(u, altered)
		t.Units = append(t.Units, UnitStep{Unit: u, Verb: verb, Was: have.Applied, Stale: stale})
		t.changes = append(t.changes, Change{Verb: verb, What: u.Name, Why: why})
		if verb == Restart && have.Applied != "" {
			t.effect, t.RollsBack = Disrupts, true
		}
		t.RollsBack = t.RollsBack || verb == Reload
		for _, input := range u.Inputs {
			owner[input] = cmp.Or(owner[input], t)
		}
	}
	return owner
}

func (hp *hostPlan) tier(tier desired.Tier) *tierPlan {
	if hp.tiers[tier] == nil {
		t := &tierPlan{RunUnits: RunUnits{Tier: tier}, effect: Adds}
		for _, u := range hp.want.Units {
			if u.Tier == tier {
				t.Generation = append(t.Generation, u.Inputs...)
			}
		}
		t.Generation = slices.DeleteFunc(t.Generation, func(p string) bool {
			return strings.HasPrefix(p, layout.SoftwareDir) && path.Dir(p) != layout.BinDir
		})
		slices.Sort(t.Generation)
		t.Generation = slices.Compact(t.Generation)
		hp.tiers[tier] = t
	}
	return hp.tiers[tier]
}

func unitVerb(u desired.Unit, have facts.Unit, altered map[string]bool) (verb Verb, why string) {
	switch {
	case have.Applied == "" && !have.Active:
		return Start, ""
	case !have.Active:
		return Start, "it is not running"
	case readsAny(u, altered):
		why = "its files change"
	case have.Pending || have.Applied == "":
		why = "an earlier run did not see it healthy"
	case have.Applied != u.Hash:
		why = "it runs with other files or another version"
	case !have.Enabled:
		return Enable, "it would not start at boot"
	default:
		return "", ""
	}
	unitFile, _, _ := strings.Cut(u.Hash, "-")
	if u.Reloads && strings.HasPrefix(have.Applied, unitFile) && !altered[u.Inputs[0]] {
		return Reload, why
	}
	return Restart, why
}

func readsAny(u desired.Unit, paths map[string]bool) bool {
	return slices.ContainsFunc(u.Inputs, func(p string) bool { return paths[p] })
}

// readers returns the units that read something that a Put overwrites.
func (hp *hostPlan) readers(put Put, altered map[string]bool) []string {
	lands := map[string]bool{}
	for _, f := range put.Files {
		lands[f.Path] = altered[f.Path]
	}
	for _, p := range put.Programs {
		lands[p.Path] = altered[p.Path]
	}
	var names []string
	for _, u := range hp.want.Units {
		if readsAny(u, lands) {
			names = append(names, u.Name)
		}
	}
	return names
}

// leftovers returns what the host has of ours and should not.
func (hp *hostPlan) leftovers(hooks []desired.Hook) (Tidy, []Change) {
	wanted := map[string]bool{}
	for _, hook := range hooks {
		// A host that stays after all must have that hook again when it does leave.
		wanted[hook.Mark()] = hook.When != spec.BeforeRemove
	}
	for _, f := range hp.want.Files {
		wanted[f.Path] = true
	}
	for _, s := range hp.want.Software {
		wanted[desired.SoftwareDir(s)] = true
	}
	var tidy Tidy
	var changes []Change
	for _, file := range slices.Sorted(maps.Keys(hp.Facts.Files)) {
		if !wanted[file] {
			tidy.Files, changes = append(tidy.Files, file), append(changes, Change{Verb: Delete, What: file})
			if path.Dir(file) == layout.UnitDir {
				tidy.Units = append(tidy.Units, strings.TrimSuffix(path.Base(file), ".service"))
			}
		}
	}
	for _, file := range slices.Sorted(maps.Keys(hp.Facts.Software)) {
		if dir := path.Dir(file); !wanted[dir] {
			wanted[dir] = true
			tidy.Folders, changes = append(tidy.Folders, dir), append(changes, Change{Verb: Delete, What: dir})
		}
	}
	return tidy, changes
}
