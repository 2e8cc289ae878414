package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/plan"
)

func running(t *testing.T) *world {
	t.Parallel()
	return newWorld(t, 1, map[string]int{"master": 3, "compute": 2}).up()
}

func TestAddingAWorkerGivesOtherHostsOnlyItsName(t *testing.T) {
	w := running(t)
	w.layers["proxy"] = "settings: {proxy: {https: 'http://proxy.example.com:3128'}}"
	added := w.up().add("compute")
	p := w.plan()
	for _, op := range p.Ops {
		for _, c := range op.Changes {
			if op.Host != nil && op.Subject() != added && c.What != "/etc/slipway/hosts" && c.What != facts.HostsUnit {
				t.Errorf("%s: %s %s", op.Subject(), c.Verb, c.What)
			}
		}
	}
	if p.Empty() || p.Disrupts() {
		t.Errorf("want a plan that only adds, got:\n%s", describe(p))
	}
}

func TestTheOrderOfHostsDoesNotMatter(t *testing.T) {
	w := running(t)
	w.scale("master", 5)
	w.scale("compute", 1)
	w.scale("infra", 2)
	first := describe(w.plan())
	for range 3 {
		if again := describe(w.plan()); again != first {
			t.Fatalf("two plans for one world:\n%s\nand:\n%s", first, again)
		}
	}
}

func TestARepairTouchesOnlyWhatDrifted(t *testing.T) {
	w := running(t)
	name := w.listed("compute")[0]
	h := w.hosts[name]
	const config = layout.KubeletDir + "/config.yaml"
	f := h.Files[config]
	f.Content = slices.Concat(f.Content, []byte("readOnlyPort: 10255\n"))
	h.Files[config] = f
	p := w.plan()
	var got []string
	for _, op := range p.Ops {
		for _, c := range op.Changes {
			got = append(got, fmt.Sprint(op.Subject(), " ", c.Verb, " ", c.What))
		}
	}
	if want := []string{name + " restart kubelet", name + " update " + config}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !p.Disrupts() || !strings.Contains(describe(p), "-readOnlyPort: 10255") {
		t.Errorf("the plan does not ask, or does not show the edit:\n%s", describe(p))
	}
}

func TestNoEditMakesAPlanShowAKey(t *testing.T) {
	w := running(t)
	h := w.hosts[w.listed("master")[0]]
	for path, f := range h.Files {
		f.Content = slices.Concat([]byte("edited\n"), f.Content[len(f.Content)/2:], h.Files[layout.PKIDir+"/ca.key"].Content)
		h.Files[path] = f
	}
	if text := describe(w.plan()); !strings.Contains(text, "secret, not shown") {
		t.Errorf("the plan does not say that it hides something:\n%s", text)
	}
}

func TestAnEtcdThatIsDownIsRevivedBeforeItsMembersChange(t *testing.T) {
	w := running(t)
	for _, name := range w.listed("master") {
		w.hosts[name].edit("etcd", func(u *facts.Unit) { u.Active = false })
	}
	w.scale("master", 5)
	if !w.plan().Partial {
		t.Fatal("the plan changes members that it cannot see")
	}
	w.up()
}

func TestLostEtcdDataIsNeverReplacedByAnEmptyCluster(t *testing.T) {
	w := running(t)
	for _, name := range w.listed("master")[1:] {
		w.wipe(name)
	}
	if _, err := w.decide(w.survey()); err == nil || !strings.Contains(err.Error(), "only 1 of its 3 members") {
		t.Fatalf("got %v", err)
	}
}

func TestAJoinResumesFromEachOfItsSteps(t *testing.T) {
	t.Parallel()
	for steps := range 6 {
		w := newWorld(t, 1, map[string]int{"master": 1}).up()
		w.scale("master", 3)
		for _, op := range w.plan().Ops {
			_, joins := op.Action.(plan.JoinEtcd)
			if w.budget = 100; joins {
				w.budget = steps
			}
			if w.do(op) != nil || joins {
				break
			}
		}
		w.note("the first join is cut after %d steps", steps)
		w.up()
	}
}
