package versions_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/versions"
)

var hostNames = []string{"compute-1", "compute-2", "master-1", "master-2", "master-3"}

// A cluster is a record, and the version of each unit on each host.
type cluster struct {
	t      *testing.T
	record *record.Record
	// running has, by host, each component's version.
	running map[string]map[string]string
	// silent, pending and skipped each name a host, or none.
	silent, pending, skipped string
	refresh                  bool
	bundled                  *release.Release
}

func installed(t *testing.T, version string, source spec.Source) *cluster {
	c := &cluster{t: t, running: map[string]map[string]string{},
		record: &record.Record{Etcd: record.Etcd{Members: map[string]uint64{"master-1": 1}}}}
	c.apply(find(t, version, source), hostNames...)
	return c
}

func find(t *testing.T, version string, source spec.Source) release.Release {
	t.Helper()
	r, err := release.Find(version, source)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// apply records a release, and then puts it on some hosts, as a run does that may not reach them all.
func (c *cluster) apply(r release.Release, hosts ...string) {
	c.record.Source, c.record.Kubernetes, c.record.Software = r.Source, r.Kubernetes, nil
	for _, name := range r.Components() {
		entry := record.Software{Component: name, Version: r.Version(name), Pin: r.Digest(name, "amd64")}
		c.record.Software = append(c.record.Software, entry)
	}
	for _, host := range hosts {
		for _, name := range []string{release.KubeAPIServer, release.Etcd, release.Containerd} {
			c.run(name, r.Version(name), host)
		}
	}
}

func (c *cluster) run(component, version string, hosts ...string) {
	for _, host := range hosts {
		if c.running[host] == nil {
			c.running[host] = map[string]string{}
		}
		c.running[host][component] = version
	}
}

func (c *cluster) choose(layers ...string) (versions.Choice, error) {
	t, err := topology.Build(fixture.Input(fixture.Spec(c.t, hostNames, layers...)))
	if err != nil {
		c.t.Fatal(err)
	}
	for _, h := range t.Hosts {
		for component, version := range c.running[h.Name] {
			unit := fmt.Appendf(nil, "ExecStart=%s/%s/%s-0123456789ab/program", layout.SoftwareDir, component, version)
			h.Facts.Files[layout.UnitDir+"/"+component+".service"] = facts.File{Content: unit}
			h.Facts.Units[component] = facts.Unit{Pending: h.Name == c.pending}
		}
		if h.Name == c.silent {
			h.Facts = nil
		}
	}
	return versions.Choose(versions.Input{Cluster: t, Record: c.record, Refresh: c.refresh, Bundled: c.bundled,
		Skipped: map[string]string{c.skipped: "is paused"}})
}

// want checks a choice, written as "KUBERNETES ETCD CONTAINERD", and returns it.
func (c *cluster) want(want string, layers ...string) versions.Choice {
	c.t.Helper()
	choice, err := c.choose(layers...)
	got := fmt.Sprint(choice.Kubernetes, " ", choice.Version(release.Etcd), " ", choice.Version(release.Containerd))
	if got != want || err != nil {
		c.t.Fatalf("with %q: got %s, %v; want %s", layers, got, err, want)
	}
	return choice
}

func (c *cluster) wantRefusal(want string, layers ...string) {
	c.t.Helper()
	if _, err := c.choose(layers...); err == nil || !strings.Contains(err.Error(), want) {
		c.t.Fatalf("with %q: got the error %v; want one with %q", layers, err, want)
	}
}

func version(v string) string { return fmt.Sprintf("kubernetes: {version: %q}", v) }

func pin(component, v string) string {
	return fmt.Sprintf("components: {%s: {version: %s, sha256: %q}}", component, v, strings.Repeat("a", 64))
}

func TestKubernetesMovesOnlyWhenAsked(t *testing.T) {
	c := installed(t, "1.34.3", spec.Upstream)
	c.want("1.34.3 3.6.17 2.1.9")
	c.want("1.34.3 3.6.17 2.1.9", version("1.34"))
	c.want("1.34.3 3.6.17 2.1.9", "source: packages")
	c.want("1.34.5 3.6.17 2.1.9", version("1.34.5"))
	c.refresh = true
	c.want("1.34.13 3.6.17 2.1.9")

	c = installed(t, "1.34.13", spec.Upstream)
	c.wantRefusal("the packages source has no Kubernetes 1.34.13", "source: packages")
	c.bundled = new(find(t, "1.37", spec.Upstream))
	c.wantRefusal("the cluster is on Kubernetes 1.34, and the bundle has 1.37.4")
}

func TestAnUpgradeThatReachedNoAPIServerCanBeGivenUp(t *testing.T) {
	c := installed(t, "1.36.1", spec.Upstream)
	c.apply(find(t, "1.37", spec.Upstream))
	c.want("1.36.1 3.6.18 2.3.8")
	c.want("1.36.1 3.6.18 2.3.8", version("1.36"))

	// etcd goes first, and cannot come back.
	c.run(release.Etcd, "3.7.5", "master-1")
	c.want("1.36.1 3.7.5 2.3.8")

	// A host that does not answer may have been upgraded.
	c.silent = "master-2"
	c.want("1.37.4 3.7.5 2.3.8")
	c.silent = ""
	c.run(release.KubeAPIServer, "1.37.4", "master-1")
	c.want("1.37.4 3.7.5 2.3.8")
}

func TestComponentsMoveOnlyWhenAsked(t *testing.T) {
	// An older Slipway installed runc, a newer one CoreDNS, and the spec once pinned the CNI plugins.
	c := installed(t, "1.36.1", spec.Upstream)
	r, err := find(t, "1.36.1", spec.Upstream).At(release.Runc, "1.0.0").At(release.CoreDNS, "9.0.0").
		Pinned(map[string]spec.Pin{release.CNI: {Version: "1.0.0", SHA256: "digest"}})
	if err != nil {
		t.Fatal(err)
	}
	c.apply(r)
	for _, test := range []struct {
		asked   string
		refresh bool
		moved   string
	}{
		{"1.36", false, "cni-plugins"},
		{"1.36.2", false, "cni-plugins kubelet"},
		{"1.36", true, "cni-plugins kubelet runc"},
		{"1.37", false, "cni-plugins coredns kubelet runc"},
	} {
		c.refresh = test.refresh
		choice, err := c.choose(version(test.asked))
		var moved []string
		for _, name := range []string{release.CNI, release.CoreDNS, release.Kubelet, release.Runc} {
			if choice.Version(name) != r.Version(name) {
				moved = append(moved, name)
			}
		}
		if strings.Join(moved, " ") != test.moved || err != nil {
			t.Errorf("%+v: %q move; %v", test, moved, err)
		}
		keepsRunc := !strings.Contains(test.moved, "runc")
		if keepsRunc != strings.Contains(fmt.Sprint(choice.Notes), "runc") {
			t.Errorf("%+v: the notes are %q", test, choice.Notes)
		}
		// A new host must get the version that the others have.
		recipe, err := choice.Recipe(release.Runc, "arm64")
		if err != nil || !strings.Contains(recipe.Download.URL, "/v"+choice.Version(release.Runc)+"/runc.arm64") {
			t.Errorf("%+v: runc comes from %+v; %v", test, recipe.Download, err)
		}
	}
}

func TestEtcdMovesOneMinorForward(t *testing.T) {
	c := installed(t, "1.36", spec.Packages)
	c.want("1.36.8 3.6.12 2.3.8", pin("etcd", "3.6.12"))
	c.wantRefusal("cannot go back to 3.5.30", pin("etcd", "3.5.30"))
	c.wantRefusal("pin components.etcd to a 3.7 release first", pin("etcd", "3.8.0"))
	c.wantRefusal("one minor version at a time", pin("etcd", "4.0.0"))

	pinned := c.want("1.36.8 3.7.1 2.3.8", pin("etcd", "3.7.1"))
	c.apply(pinned.Release)
	c.want("1.36.8 3.6.18 2.3.8") // No member had it yet.
	c.silent = "master-3"
	c.wantRefusal("cannot go back to 3.6.18")
	c.silent = ""
	c.apply(pinned.Release, hostNames...)
	c.wantRefusal("cannot go back to 3.6.18")

	// A restore brings the backup's data, whatever the hosts have run since.
	c.apply(find(t, "1.36", spec.Packages))
	c.record.Restore = new(record.Restore)
	c.want("1.36.8 3.6.18 2.3.8")

	c = installed(t, "1.36", spec.Upstream)
	c.run(release.Etcd, "3.6.9", "master-2")
	c.wantRefusal("can follow only 3.6.11 or later", version("1.37"))
}

func TestContainerdPassesThroughEachMinor(t *testing.T) {
	c := installed(t, "1.34", spec.Packages)
	c.wantRefusal("components.kubelet cannot be pinned", pin("kubelet", "1.34.3"))
	first := c.want("1.35.12 3.6.18 2.2.10", version("1.35"))
	if !first.Interim || !strings.Contains(fmt.Sprint(first.Notes), "restarts it again, host by host, as 2.3.8") {
		t.Errorf("the first step is %+v", first)
	}
	c.apply(first.Release, hostNames[1:]...)
	for _, leftOut := range []*string{&c.silent, &c.skipped} {
		*leftOut = "compute-1"
		waiting := c.want("1.35.12 3.6.18 2.2.10")
		if waiting.Interim || !strings.Contains(waiting.Notes[0], "compute-1") {
			t.Errorf("without compute-1, the choice is %+v", waiting)
		}
		*leftOut = ""
	}
	c.apply(first.Release, hostNames...)
	c.pending = "compute-1"
	c.want("1.35.12 3.6.18 2.2.10")
	c.pending = ""
	last := c.want("1.35.12 3.6.18 2.3.8")
	if last.Interim {
		t.Error("the last step is an interim one")
	}
	c.apply(last.Release, hostNames...)
	c.wantRefusal("pin components.containerd to a 2.4 release first", pin("containerd", "2.5.0"))
}

// Runs that are cut short, miss a host or change their mind never make a host skip a minor version, or etcd go back.
func TestNoHistoryBreaksTheProjectsRules(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := installed(t, "1.34.3", []spec.Source{spec.Upstream, spec.Packages}[seed%2])
		for range 25 {
			c.silent = append([]string{"", "", ""}, hostNames...)[random.IntN(8)]
			oldest := "1.37"
			for _, host := range hostNames {
				oldest = min(oldest, release.MinorOf(c.running[host][release.KubeAPIServer]))
			}
			asked := []string{oldest, min("1.37", release.NextMinor(oldest))}[random.IntN(2)]
			choice, err := c.choose(version(asked))
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			c.apply(choice.Release)
			for _, host := range hostNames[:random.IntN(2*len(hostNames))%(len(hostNames)+1)] {
				if host != c.silent {
					c.wantLawfulMove(seed, host, choice.Release)
					c.apply(choice.Release, host)
				}
			}
		}
	}
}

func (c *cluster) wantLawfulMove(seed uint64, host string, r release.Release) {
	c.t.Helper()
	for _, component := range []string{release.Etcd, release.Containerd} {
		from, to := c.running[host][component], r.Version(component)
		skips := release.Compare(release.MinorOf(to), release.NextMinor(from)) > 0
		goesBack := release.Compare(release.MinorOf(to), release.MinorOf(from)) < 0
		isMember := strings.HasPrefix(host, "master")
		if skips || goesBack && component == release.Etcd && isMember {
			c.t.Fatalf("seed %d: %s on %s goes from %s to %s", seed, component, host, from, to)
		}
	}
}

func TestAnAdoptedClusterMovesOnFromItsOwnVersions(t *testing.T) {
	c := installed(t, "1.33.4", spec.Upstream)
	c.apply(find(t, "1.33.4", spec.Upstream).At(release.Etcd, "3.5.21").At(release.Containerd, "2.2.10"), hostNames...)
	c.record.Adoption = &record.Adoption{Versions: map[string]string{release.Containerd: "2.2.10"}}
	c.want("1.33.4 3.5.21 2.2.10")
	c.want("1.34.13 3.5.26 2.2.10", version("1.34"))

	c.refresh = true
	first := c.want("1.33.13 3.5.26 2.2.10")
	if !first.Interim {
		t.Error("no second step follows the last patch of etcd 3.5")
	}
	c.apply(first.Release, hostNames[:4]...)
	c.want("1.33.13 3.5.26 2.2.10")
	c.apply(first.Release, hostNames...)
	c.pending = "master-3"
	c.want("1.33.13 3.5.26 2.2.10")
	c.pending = ""
	c.want("1.33.13 3.6.17 2.2.10")
}
