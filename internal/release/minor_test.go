package release

import (
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/spec"
)

// An upgrade to the next minor must be one that etcd and containerd support.
func TestEachMinorCanFollowTheOneBefore(t *testing.T) {
	all := Minors()
	slices.Reverse(all)
	for i, m := range all[1:] {
		before := all[i]
		if m.Name != NextMinor(before.Name) || !m.EndOfSupport.After(before.EndOfSupport) {
			t.Errorf("%s, which ends on %s, follows %s", m.Name, m.EndOfSupport, before.Name)
		}
		for _, source := range []spec.Source{spec.Upstream, spec.Packages} {
			for _, component := range []string{Etcd, Containerd} {
				path := []string{before.Components[component].In(source), m.Components[component].In(source)}
				if via, ok := m.Via[component]; ok {
					path = slices.Insert(path, 1, via.In(source))
				}
				for j, to := range path[1:] {
					if from := path[j]; MinorOf(to) != MinorOf(from) && MinorOf(to) != NextMinor(from) {
						t.Errorf("%s from %s: %s goes from %s to %s", m.Name, source, component, from, to)
					}
				}
			}
		}
	}
}

func TestAMinorsFileNamesOnlyComponents(t *testing.T) {
	for _, m := range Minors() {
		for name := range m.Components {
			if _, known := catalog()[name]; !known && name != Kubernetes && name != metalLBKey {
				t.Errorf("%s has a version for %q", m.Name, name)
			}
		}
		patches := m.Components[Kubernetes]
		if MinorOf(patches.Upstream) != m.Name || MinorOf(patches.Packages) != m.Name {
			t.Errorf("%s has the patches %+v", m.Name, patches)
		}
	}
}

func TestForNewCluster(t *testing.T) {
	local := spec.Provider{Local: new(spec.LocalProvider)}
	for _, c := range []struct {
		provider    spec.Provider
		source      spec.Source
		asked, want string
	}{
		{spec.Provider{}, spec.Upstream, "", "1.37.4"},
		{spec.Provider{}, spec.Packages, "", "1.37.3"},
		{local, spec.Upstream, "", "1.37.4"},
		{local, spec.Packages, "", "1.34.3"},
		{local, spec.Packages, "1.36", "1.36.8"},
	} {
		cluster := &spec.Cluster{Provider: c.provider, Kubernetes: spec.Kubernetes{Version: c.asked}}
		if r, err := ForNewCluster(cluster, c.source); r.Kubernetes != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, r.Kubernetes, err)
		}
	}
}

func TestSupportWarnings(t *testing.T) {
	for _, c := range []struct{ version, day, want string }{
		{"1.35.12", "2026-12-29", ""},
		{"1.35.12", "2026-12-30", `1.35 goes out of support on 2027-02-28: set kubernetes.version to "1.36"`},
		{"1.35.12", "2027-02-28", "goes out of support"},
		{"1.35.12", "2027-03-01", "1.35 is out of support since 2027-02-28"},
		{"1.33.4", "2026-12-29", `set kubernetes.version to "1.34"`},
		{"1.37.3", "2027-10-01", "get a newer Slipway, which knows 1.38"},
	} {
		day, err := time.Parse(time.DateOnly, c.day)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(SupportWarnings(c.version, day.Add(12*time.Hour)), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s on %s: got %q, want %q", c.version, c.day, got, c.want)
		}
	}
}
