//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// prebuilt is the version that a local cluster gets unasked. The tests give it to all others too, to spare a compile.
const prebuilt = "1.34.3"

// A site is one operator's machine, with folders of its own. Only the cache is the user's.
type site struct {
	stateDir, localDir string
	// binDir comes first in Slipway's PATH.
	binDir string
	// runs are the runs of Slipway that no failure has logged yet.
	runs *[]*process
}

func newSite(t *testing.T) site {
	t.Helper()
	check(t, interrupted.Err())
	return site{stateDir: t.TempDir(), localDir: t.TempDir(), binDir: t.TempDir(), runs: new([]*process)}
}

// explain logs the last runs of Slipway if the test has failed.
func (s site) explain(t *testing.T) {
	if runs := *s.runs; t.Failed() {
		for _, p := range runs[max(0, len(runs)-4):] {
			t.Logf("stderr of %s:\n%s", p, lastLines(p.stderr.String()))
		}
	}
	*s.runs = nil
}

// A cluster is a folder with a cluster.yaml.
type cluster struct {
	site
	name, dir, spec string
	// operator, if set, is who runs Slipway.
	operator string
	// binary, if set, is another Slipway than the one under test.
	binary string
	// limit, if set, replaces commandLimit for runs of Slipway.
	limit time.Duration
}

// localSpec is the body of a spec for local hosts, with etcd on the control plane.
func localSpec(masters, workers int) string {
	spec := fmt.Sprintf("provider: {local: {}}\npools:\n  master: {roles: [control-plane, etcd], count: %d}\n", masters)
	if workers > 0 {
		spec += fmt.Sprintf("  compute: {roles: [worker], count: %d}\n", workers)
	}
	return spec
}

// cluster writes a spec and starts nothing. Whatever comes of it is taken down when the test ends.
func (s site) cluster(t *testing.T, name, body string) *cluster {
	t.Helper()
	c := &cluster{site: s, name: name, dir: t.TempDir()}
	c.spec = fmt.Sprintf("apiVersion: slipway/v1\nkind: Cluster\nname: %s\nsource: packages\n%s", name, body)
	c.configure(t, "")
	t.Cleanup(func() {
		c.explain(t)
		if err := c.slipway(t, "down", "--yes", "--set", "protect=false").err(); err != nil {
			t.Error(err)
			c.powerOff(t)
		}
	})
	return c
}

func (c *cluster) specFile() string { return filepath.Join(c.dir, "cluster.yaml") }

// configure writes the spec with more top-level keys, in place of any from an earlier call.
func (c *cluster) configure(t *testing.T, more string) {
	t.Helper()
	text := c.spec + more + "\n"
	if !strings.Contains(text, "local: {") && !strings.Contains(text, "kubernetes:") {
		text += "kubernetes: {version: " + prebuilt + "}\n"
	}
	writeFile(t, c.specFile(), text)
}

// colleague is the same cluster as someone sees it who has an empty state folder.
func (c *cluster) colleague(t *testing.T) *cluster {
	other := *c
	other.stateDir = t.TempDir()
	return &other
}

// step runs a subtest on a cluster that several share.
func (c *cluster) step(t *testing.T, name string, test func(*testing.T, *cluster)) bool {
	check(t, interrupted.Err())
	return t.Run(name, func(t *testing.T) {
		t.Cleanup(func() { c.explain(t) })
		test(t, c)
	})
}

// start runs Slipway in the background.
func (c *cluster) start(t *testing.T, args ...string) *process {
	t.Helper()
	return c.startWithInput(t, "", args...)
}

func (c *cluster) startWithInput(t *testing.T, stdin string, args ...string) *process {
	t.Helper()
	binary := cmp.Or(c.binary, os.Getenv(binaryEnv))
	args = append([]string{binary}, args...)
	p := command{args: args, dir: c.dir, stdin: stdin, limit: c.limit, env: c.environment()}.start(t)
	*c.runs = append(*c.runs, p)
	return p
}

// environment keeps Slipway in the site's folders.
func (c *cluster) environment() []string {
	return []string{
		"SLIPWAY_OPERATOR=" + c.operator, "SLIPWAY_STATE_DIR=" + c.stateDir, "SLIPWAY_LOCAL_DIR=" + c.localDir,
		"PATH=" + c.binDir + ":" + os.Getenv("PATH"),
	}
}

func (c *cluster) slipway(t *testing.T, args ...string) result {
	t.Helper()
	return c.start(t, args...).wait()
}

// up must succeed. It then fetches the kubeconfig that kubectl uses.
func (c *cluster) up(t *testing.T, flags ...string) result {
	t.Helper()
	r := c.slipway(t, append([]string{"up"}, flags...)...)
	r.ok(t)
	writeFile(t, c.kubeconfig(), c.slipway(t, "kubeconfig").ok(t))
	return r
}

// ssh runs a script on a host of any provider.
func (c *cluster) ssh(t *testing.T, host, script string) result {
	t.Helper()
	return c.slipway(t, "ssh", host, "--", "set -e;", script)
}

type machine struct{ Name, Pool, State, Address string }

func (c *cluster) machines(t *testing.T) []machine {
	t.Helper()
	return decode[[]machine](t, c.slipway(t, "list", "-f", c.specFile(), "-o", "json").ok(t))
}

type status struct {
	Name, UID, Kubernetes, Endpoint string
	Healthy                         bool
	Problems, Notes                 []string
	Versions                        map[string]string
	Hosts                           []struct {
		Name, Node, Address, Version string
		Roles                        []string
	}
	Etcd []struct {
		Name             string
		Learner, Healthy bool
	}
}

// healthy waits until `status` finds nothing wrong.
func (c *cluster) healthy(t *testing.T) status {
	t.Helper()
	var r result
	eventually(t, 2*time.Minute, "the cluster is healthy", func() error {
		r = c.slipway(t, "status", "-o", "json")
		return r.err()
	})
	return wantHealthy(t, r)
}

// healthyNow asks `status` only once.
func (c *cluster) healthyNow(t *testing.T) status {
	t.Helper()
	return wantHealthy(t, c.slipway(t, "status", "-o", "json"))
}

func wantHealthy(t *testing.T, r result) status {
	t.Helper()
	s := decode[status](t, r.ok(t))
	if !s.Healthy || len(s.Problems) > 0 {
		t.Fatalf("status exits with 0, yet says:\n%s", r.stdout)
	}
	return s
}

// firstRelease is the same cluster, as the first released Slipway runs it.
func (c *cluster) firstRelease(t *testing.T) *cluster {
	t.Helper()
	first := *c
	if first.binary = os.Getenv(firstReleaseEnv); first.binary == "" {
		t.Fatal("run this test through make, which builds the first release")
	}
	return &first
}

type plan struct {
	Changes, Disruptive bool
	Machines            []change
	Operations          []struct {
		Host    string
		Changes []change
	}
}

type change struct{ Verb, What, Why, Diff string }

func (c *cluster) plan(t *testing.T) plan {
	t.Helper()
	return decode[plan](t, c.slipway(t, "plan", "-o", "json").ok(t))
}

// lines gives each change as "HOST: VERB WHAT", sorted.
func (p plan) lines() []string {
	var lines []string
	for _, m := range p.Machines {
		lines = append(lines, "machine: "+m.Verb+" "+m.What)
	}
	for _, op := range p.Operations {
		for _, c := range op.Changes {
			lines = append(lines, op.Host+": "+c.Verb+" "+c.What)
		}
	}
	slices.Sort(lines)
	return lines
}

func (c *cluster) wantEmptyPlan(t *testing.T) {
	t.Helper()
	if p := c.plan(t); p.Changes || len(p.lines()) > 0 {
		t.Errorf("the plan is not empty: %q", p.lines())
	}
}
