package sim

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"slipway/internal/decide"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
)

func (c *cluster) mustPlan(t testing.TB) *decide.Decision {
	t.Helper()
	d, err := c.plan()
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestAddingAWorkerGivesOtherHostsOnlyItsName(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("proxy", "settings: {proxy: {https: 'http://proxy.example.com:3128'}}")
		c.do(up()).succeeds(t)
		c.scale("compute", 3)
		d := c.mustPlan(t)
		for _, op := range d.Ops {
			for _, change := range op.Changes {
				isName := change.What == "/etc/slipway/hosts" || change.What == facts.HostsUnit
				if op.Host != nil && op.Subject() != "compute-3" && !isName {
					t.Errorf("%s: %s %s", op.Subject(), change.Verb, change.What)
				}
			}
		}
		if d.Empty() || d.Disrupts() {
			t.Errorf("want a plan that only adds, got:\n%s", describe(d))
		}
	})
}

func TestOneWorldGivesOnePlan(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.scale("master", 5)
		c.scale("compute", 1)
		c.scale("infra", 2)
		first := describe(c.mustPlan(t))
		for range 3 {
			slices.Reverse(c.checkout.hosts)
			if again := describe(c.mustPlan(t)); again != first {
				t.Fatalf("two plans for one world:\n%s\nand:\n%s", first, again)
			}
		}
	})
}

func TestARepairTouchesOnlyWhatDrifted(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		const config = layout.KubeletDir + "/config.yaml"
		files := c.machines["compute-1"].Files
		edited := files[config]
		edited.Content = slices.Concat(edited.Content, []byte("readOnlyPort: 10255\n"))
		files[config] = edited
		d := c.mustPlan(t)
		var got []string
		for _, op := range d.Ops {
			for _, change := range op.Changes {
				got = append(got, fmt.Sprint(op.Subject(), " ", change.Verb, " ", change.What))
			}
		}
		if want := []string{"compute-1 restart kubelet", "compute-1 update " + config}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if !d.Disrupts() || !strings.Contains(describe(d), "-readOnlyPort: 10255") {
			t.Errorf("the plan does not ask, or does not show the edit:\n%s", describe(d))
		}
	})
}

// encoded matches a line of PEM or a kubeconfig's credentials. It does not match a digest in hex.
var encoded = regexp.MustCompile(`[A-Za-z0-9+/]{20}[G-Z+][A-Za-z0-9+/]{43}`)

func TestNoEditMakesAPlanShowAKey(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		files := c.machines["master-1"].Files
		key := files[layout.PKIDir+"/ca.key"].Content
		for path, f := range files {
			f.Content = slices.Concat([]byte("edited\n"), f.Content[len(f.Content)/2:], key)
			files[path] = f
		}
		text := describe(c.mustPlan(t))
		encryption := base64.StdEncoding.EncodeToString(c.newestRecord().Keys.Encryption[0].Secret)
		if strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, encryption) || encoded.MatchString(text) {
			t.Errorf("the plan shows key material:\n%s", text)
		}
		if !strings.Contains(text, "secret, not shown") {
			t.Errorf("the plan does not say that it hides something:\n%s", text)
		}
	})
}

func TestAnEtcdThatIsDownIsRevivedBeforeItsMembersChange(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.onEachHost(func(c *cluster, m *machine) { c.stopUnit(m, release.Etcd) })
		c.scale("master", 5)
		if !c.mustPlan(t).Partial {
			t.Fatal("the plan changes members that it cannot see")
		}
	})
}

func TestLostEtcdDataIsNeverReplacedByAnEmptyCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := shapes[0].install()
		for _, name := range []string{"master-2", "master-3"} {
			c.stopUnit(c.machines[name], release.Etcd)
			c.machines[name].member = 0
		}
		c.do(up()).failsWith(t, "only 1 of its 3 members").changedNothing(t)
	})
}

func TestAJoinResumesFromEachOfItsSteps(t *testing.T) {
	scenario(t, false, map[string]int{"master": 1}, func(t *testing.T, c *cluster) {
		c.scale("master", 3)
		changes := c.clone(1).do(up()).succeeds(t).changes
		first := slices.Index(changes, "etcd: add a learner")
		for at := first; at < first+20; at++ {
			cut := c.clone(1)
			cut.armed = []fault{{at, (*run).kill}}
			cut.do(up()).failsWith(t, "")
			cut.converge()
			wantNoViolation(t, cut)
		}
	})
}

func TestAnotherMinorOfEtcdBeginsAnUpgrade(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		d := c.mustPlan(t)
		i := slices.IndexFunc(d.Record.Software, func(s record.Software) bool { return s.Component == release.Etcd })
		minor := release.MinorOf(d.Record.Software[i].Version)
		next := release.NextMinor(minor) + ".1"
		for version, want := range map[string]string{minor + ".99": "", next: "etcd-" + next} {
			in := plan.Input{Cluster: d.Topology, Record: d.Record.Clone()}
			in.Record.Software[i].Version = version
			if got := in.BeginningUpgrade(); got != want {
				t.Errorf("a move to etcd %s begins the upgrade %q, want %q", version, got, want)
			}
		}
	})
}

func TestAHostCanBeRemovedWithinALimit(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.scale("compute", 1)
		c.do(command{name: "up --limit", goal: decide.Converge{}, limit: []string{"compute-2"}}).succeeds(t)
		c.do(command{name: "up --limit", goal: decide.Converge{}, limit: []string{"compute-2"}}).failsWith(t, "no host")
	})
}

func TestLeavingMembersThatAreStopped(t *testing.T) {
	for _, stopped := range [][]string{{"master-3"}, {"master-2", "master-3"}} {
		t.Run(strings.Join(stopped, " and "), func(t *testing.T) {
			onServers(t, func(t *testing.T, c *cluster) {
				c.scale("master", 1)
				c.set("etcd", etcdFlag)
				for _, name := range stopped {
					c.stopUnit(c.machines[name], release.Etcd)
				}
				c.do(up()).succeeds(t)
			})
		})
	}
}

func TestAnAPIServerThatLacksAFileIsMendedBeforeItStepsAside(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("etcd", etcdFlag)
		c.machines["master-2"].Files[layout.PKIDir+"/sa.pub"] = facts.File{Missing: true}
		c.do(up()).succeeds(t)
	})
}

func TestAGateCountsTheMembersThatALimitLeavesOut(t *testing.T) {
	onProvider(t, func(t *testing.T, c *cluster) {
		c.set("etcd", etcdFlag)
		lose(c, c.machines["master-2"])
		limited := command{name: "up --limit", goal: decide.Converge{}, limit: []string{"master-3"}}
		c.do(limited).failsWith(t, "master-2 (which this run leaves out)")
	})
}
