package plan_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"slipway/internal/facts"
	"slipway/internal/fixture"
)

var seeds = flag.Uint64("seeds", 10, "how many random clusters to take through their lives")

func TestAClusterConvergesThroughItsLife(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed, nil)
			w.layers["version"] = `kubernetes: {version: "1.33"}`
			pools := pick(w, []string{"master"}, []string{"master"}, []string{"api", "store"})
			for _, pool := range pools {
				w.scale(pool, pick(w, 1, 3, 3, 5))
			}
			w.scale("compute", w.rand.IntN(3))
			w.stumble()
			w.up()
			for range 4 {
				w.turn(pools)
			}
		})
	}
}

// turn changes the spec, harms the hosts, or both, and then runs until all is well.
func (w *world) turn(pools []string) {
	victims := w.listed("compute", "infra")
	for _, pool := range pools {
		if names := w.listed(pool); len(names) >= 3 {
			victims = append(victims, names...)
		}
	}
	switch kind := w.rand.IntN(6); {
	case kind == 0:
		w.scale(pick(w, "compute", "infra"), w.rand.IntN(4))
		w.configure()
	case kind == 1:
		w.configure()
		w.drift()
		w.drift()
	case kind == 2 && len(victims) > 0:
		name := pick(w, victims...)
		w.note("%s is wiped", name)
		w.wipe(name)
		w.configure()
	case kind == 3 && len(victims) > 0:
		name := pick(w, victims...)
		w.note("%s is down for a while", name)
		w.hosts[name].dead = true
		w.configure()
		_ = w.execute(w.plan(), 0) // it may stop at a gate
		w.hosts[name].dead = false
	case kind == 4 && len(victims) > 0:
		name := pick(w, victims...)
		w.hosts[name].dead, w.hosts[name].listed = true, false
		w.note("%s dies, and %s replaces it", name, w.add(fixture.Pool(name)))
	default:
		w.scale(pick(w, pools...), pick(w, 1, 3, 5))
	}
	w.stumble()
	w.up()
}

// stumble makes a few runs that are killed.
func (w *world) stumble() {
	for range w.rand.IntN(3) {
		w.note("a run that is killed")
		_ = w.execute(w.plan(), pick(w, 0.05, 0.15, 0.4))
	}
}

func (w *world) configure() {
	n := w.rand.IntN(5) + 1
	layer := pick(w,
		[2]string{"log", fmt.Sprintf("settings: {logLevel: %d}", n)},
		[2]string{"etcd", fmt.Sprintf("settings: {etcd: {flags: {snapshot-count: '%d000'}}}", n)},
		[2]string{"pods", fmt.Sprintf("settings: {kubelet: {maxPods: %d0}}", n)},
		[2]string{"names", fmt.Sprintf("api: {extraNames: [api%d.example.com]}", n)},
		[2]string{"labels", fmt.Sprintf("pools: {compute: {labels: {tier%d: web}}}", n)},
		[2]string{"version", `kubernetes: {version: "1.34"}`},
		[2]string{"time", ""},
	)
	w.note("configure %v", layer)
	if layer[0] == "time" {
		w.now = w.now.Add(300 * 24 * time.Hour)
		return
	}
	w.layers[layer[0]] = layer[1]
}

func (w *world) drift() {
	name := pick(w, w.listed()...)
	h := w.hosts[name]
	file, unit, program := pick(w, sorted(h.Files)...), pick(w, sorted(h.Units)...), pick(w, sorted(h.Software)...)
	f := h.Files[file]
	switch w.rand.IntN(7) {
	case 0:
		w.note("%s: %s is edited", name, file)
		f.Content, f.Link = slices.Concat(f.Content, []byte("# edited\n")), ""
	case 1:
		w.note("%s: %s is deleted", name, file)
		f = facts.File{Missing: true}
	case 2:
		w.note("%s: %s is opened to all", name, file)
		f.Mode, f.Owned = 0o666, false
	case 3:
		w.note("%s: %s is stopped", name, unit)
		h.edit(unit, func(u *facts.Unit) { u.Active = false })
	case 4:
		w.note("%s: %s is disabled", name, unit)
		h.edit(unit, func(u *facts.Unit) { u.Enabled = false })
	case 5:
		w.note("%s: %s is deleted", name, program)
		delete(h.Software, program)
	case 6:
		w.note("%s: %s is overwritten", name, program)
		h.Software[program] = facts.SoftwareFile{Size: 1, Mode: 0o755}
	}
	h.Files[file] = f
}
