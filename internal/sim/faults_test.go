package sim

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/decide"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
)

// These tests each play one history that once went wrong. The rules of the simulator hold in them too.

// scenario runs a test on a cluster that has just been made, and checks that it converges afterwards.
func scenario(t *testing.T, onProvider bool, sizes map[string]int, test func(*testing.T, *cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := shape{onProvider: onProvider, sizes: sizes}.install()
		wantNoViolation(t, c)
		test(t, c)
		wantNoViolation(t, c)
		c.converge()
		wantNoViolation(t, c)
	})
}

func onServers(t *testing.T, test func(*testing.T, *cluster)) {
	scenario(t, false, map[string]int{"master": 3, "compute": 2}, test)
}

func onProvider(t *testing.T, test func(*testing.T, *cluster)) {
	scenario(t, true, map[string]int{"master": 3, "compute": 1}, test)
}

func (r *run) succeeds(t testing.TB) *run {
	t.Helper()
	if r.err != nil {
		t.Fatalf("`%s` fails: %v\nafter:\n%s", r.name, r.err, told(r.cluster))
	}
	return r
}

func (r *run) failsWith(t *testing.T, text string) *run {
	t.Helper()
	if r.err == nil || !strings.Contains(r.err.Error(), text) {
		t.Fatalf("`%s` should fail with %q, and gives: %v\nafter:\n%s", r.name, text, r.err, told(r.cluster))
	}
	return r
}

func (r *run) changedNothing(t *testing.T) {
	t.Helper()
	if len(r.changes) > 0 {
		t.Errorf("`%s` has made the changes %q", r.name, r.changes)
	}
}

// made returns those of a run's changes that hold a text.
func (r *run) made(text string) []string {
	isOther := func(change string) bool { return !strings.Contains(change, text) }
	return slices.DeleteFunc(slices.Clone(r.changes), isOther)
}

func declined(cmd command) command {
	cmd.declines = 1
	return cmd
}

// afterTheLook arms harm that comes when the next command has observed and decided.
func (c *cluster) afterTheLook(harm func()) {
	c.armed = append(c.armed, fault{0, func(*run) { harm() }})
}

const etcdFlag = "settings: {etcd: {flags: {snapshot-count: '5000'}}}"

func TestFirewallRulesAreRevokedOnlyWithConsent(t *testing.T) {
	onProvider(t, func(t *testing.T, c *cluster) {
		old := c.checkout.rule
		c.edit(func(k *checkout) { k.rule = "api from one desk" })
		c.do(declined(up())).failsWith(t, "as you asked").changedNothing(t)

		c.lockOut()
		c.do(declined(up())).failsWith(t, "as you asked")
		if !slices.Contains(c.cloud.rules, sshRule) || !slices.Contains(c.cloud.rules, old) {
			t.Errorf("ending a lock-out should only add rules, and leaves %q", c.cloud.rules)
		}
	})
}

func TestARefusedRunMakesNoMachine(t *testing.T) {
	onProvider(t, func(t *testing.T, c *cluster) {
		c.scale("compute", 2)
		c.set("range", "kubernetes: {serviceCIDR: 10.99.0.0/16}")
		c.do(up()).failsWith(t, "nothing was changed").changedNothing(t)
		c.set("range", "")
	})
}

func TestABrokenTunnelIsNoDeadCluster(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("etcd", etcdFlag)
		c.onEachHost(breakTunnel)
		c.do(up()).failsWith(t, "forbids forwarding").changedNothing(t)
	})
}

func TestATierThatIsBackIsNotRestartedAtOnce(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("etcd", etcdFlag)
		c.stopUnit(c.machines["master-1"], release.Etcd)
		c.stopUnit(c.machines["master-2"], release.Etcd)
		c.afterTheLook(func() {
			c.start(c.machines["master-1"], release.Etcd)
			c.start(c.machines["master-2"], release.Etcd)
			for _, name := range []string{"master-1", "master-2"} {
				p := c.machines[name].processes[release.Etcd]
				p.readyAt = time.Now()
				c.machines[name].processes[release.Etcd] = p
			}
		})
		c.do(up()).succeeds(t)
	})
}

func TestDownTakesWhatItCannotSeeForProtected(t *testing.T) {
	onProvider(t, func(t *testing.T, c *cluster) {
		c.protectBehindTheOperatorsBack()
		c.do(down()).failsWith(t, "is protected").changedNothing(t)
		c.onEachHost(blockSSH)
		c.do(down()).failsWith(t, "may be protected").changedNothing(t)
		c.set("protect", "protect: false")
		if c.do(down()).succeeds(t); len(c.machines) > 0 {
			t.Errorf("`down` leaves %v", sorted(c.machines))
		}
	})
}

func TestAHostThatLeavesKeepsNoKeys(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("version", `kubernetes: {version: "1.34"}`)
		c.do(up()).succeeds(t)
		if len(c.machines["master-1"].backups) == 0 {
			t.Fatal("the upgrade has left no backup on master-1")
		}
		c.do(command{name: "node replace", goal: decide.Replace{Host: "master-1"}}).succeeds(t)
	})
}

func TestTheOnlyInfraHostCanBeReplaced(t *testing.T) {
	scenario(t, true, map[string]int{"master": 1, "infra": 1, "compute": 1}, func(t *testing.T, c *cluster) {
		c.set("services", "services: {router: {subdomain: apps.test}, registry: {}}")
		c.do(up()).succeeds(t)
		r := c.do(command{name: "node replace", goal: decide.Replace{Host: "infra-1"}}).succeeds(t)
		deleted := r.made("API: delete")
		if !slices.Equal(deleted, []string{"API: delete Node infra-1"}) ||
			r.agreed["Service slipway-registry/registry"] {
			t.Errorf("it makes the deletions %q, or says that it would prune the registry", deleted)
		}
	})
}

func TestAGateThatGetsNoAnswerStaysShut(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("etcd", etcdFlag)
		crash(c, c.machines["master-3"])
		c.afterTheLook(func() { breakTunnel(c, c.machines["master-1"]) })
		if r := c.do(up()).failsWith(t, "etcd is not healthy on master-3"); len(r.made("restart")) > 0 {
			t.Errorf("it makes the changes %q", r.changes)
		}
	})
}

const chart = "services: {charts: {app: {path: chart}}}"

func TestNothingIsRemovedAfterARollback(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("chart", chart)
		c.do(up()).succeeds(t)
		c.set("chart", "")
		c.set(badChange, "pools: {compute: {settings: {kubelet: {flags: {exits-at-once: 'true'}}}}}")
		if c.do(up()).failsWith(t, "its last good files are back"); len(c.api.releases) == 0 {
			t.Error("the chart is gone")
		}
	})
}

func TestUpdatesOfWorkloadsNeedConsent(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("chart", chart)
		c.edit(func(k *checkout) { k.manifests = deployment("web", 1) })
		c.do(declined(up())).succeeds(t)
		c.edit(func(k *checkout) { k.chart = "another version" })
		c.do(declined(up())).failsWith(t, "as you asked").changedNothing(t)
		c.do(up()).succeeds(t)
		c.edit(func(k *checkout) { k.manifests = deployment("web", 2) })
		c.do(declined(up())).failsWith(t, "as you asked").changedNothing(t)
	})
}

func TestABadReloadStopsAtOneHostAndGoesBack(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.scale("master", 5)
		c.rejected = c.machines["master-5"].address.String() + ":6443"
		c.do(up()).failsWith(t, "its last good files are back")
		for _, name := range []string{"master-1", "master-2", "master-3", "compute-1", "compute-2"} {
			for path, file := range c.machines[name].Files {
				if strings.Contains(string(file.Content), c.rejected) {
					t.Errorf("%s keeps the bad %s", name, path)
				}
			}
		}
	})
}

func TestADrainSparesBarePodsUnlessTold(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.addPod("compute-2", false)
		reboot := command{name: "reboot", goal: decide.Maintain{Maintenance: plan.Maintenance{Reboot: true}}}
		c.do(reboot).failsWith(t, "--evict-bare-pods").changedNothing(t)
		reboot.evictBarePods = true
		if r := c.do(reboot).succeeds(t); len(r.made(": reboot")) != 5 {
			t.Errorf("it makes the reboots %q", r.made(": reboot"))
		}
	})
}

func TestARemovedChartLeavesItsData(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("chart", chart)
		c.do(up()).succeeds(t)
		c.set("chart", "")
		if text := describe(c.mustPlan(t)); !strings.Contains(text, "keep PersistentVolumeClaim default/app") {
			t.Errorf("the plan does not name the claim:\n%s", text)
		}
		if c.do(up()).succeeds(t); len(c.api.releases) > 0 {
			t.Error("the chart is still there")
		}
	})
}

func TestNothingIsRemovedUntilWhatIsWantedWorks(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		c.set("chart", chart)
		c.edit(func(k *checkout) { k.manifests = deployment("web", 1) })
		c.do(up()).succeeds(t)
		c.set("chart", "")
		c.edit(func(k *checkout) { k.manifests = deployment(string(neverReady), 1) })
		r := c.do(up()).failsWith(t, "0 of 1 replicas")
		if removed := slices.Concat(r.made("delete"), r.made("uninstall")); len(removed) > 0 {
			t.Errorf("it makes the changes %q", removed)
		}
	})
}

func TestAServiceRestartUsesTheGates(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		restart := command{name: "cluster service", goal: decide.Control{Verb: plan.Restart}}
		c.do(declined(restart)).failsWith(t, "as you asked").changedNothing(t)

		c.set("pause", "hosts: {master-2: {paused: true}, master-3: {paused: true}}")
		c.stopUnit(c.machines["master-2"], release.KubeAPIServer)
		c.stopUnit(c.machines["master-3"], release.KubeAPIServer)
		r := c.do(restart).failsWith(t, "kube-apiserver is not healthy on master-2, master-3")
		if wrong := slices.Concat(r.made("kube-apiserver"), r.made("master-2: restart")); len(wrong) > 0 {
			t.Errorf("it makes the changes %q", wrong)
		}
		c.set("pause", "")
	})
}

func TestConsentCoversOnlyWhatWasShown(t *testing.T) {
	onProvider(t, func(t *testing.T, c *cluster) {
		c.edit(func(k *checkout) { k.manifests = deployment("web", 1) })
		c.do(up()).succeeds(t)
		c.edit(func(k *checkout) { k.manifests = "" })
		c.scale("compute", 2)
		// The round that makes the machine shows the pruning, and the next finds one more object to prune.
		other := record.Object{APIVersion: "v1", Kind: "ConfigMap", Namespace: "default", Name: "other"}
		c.armed = append(c.armed, fault{4, func(*run) {
			c.api.objects[other] = new(unstructured.Unstructured)
			for _, name := range c.newestRecord().Holders() {
				stored := c.machines[name].Record.Clone()
				stored.Objects = append(stored.Objects, other)
				c.machines[name].Record = stored
			}
		}})
		cmd := up()
		cmd.declines = 2
		c.do(cmd).failsWith(t, "as you asked")
	})
}

func TestEachRotationGoesOnAfterAKill(t *testing.T) {
	goals := []decide.Goal{decide.RotateCA{}, decide.RotateServiceAccountKey{}, decide.RotateEncryptionKey{}}
	onProvider(t, func(t *testing.T, c *cluster) {
		before := c.newestRecord().Keys
		for _, goal := range goals {
			rotate := command{name: "certs rotate", goal: goal}
			for _, at := range []int{5, 10, 20} {
				c.armed = []fault{{at, (*run).kill}}
				c.do(rotate).failsWith(t, "")
			}
			c.do(rotate).succeeds(t)
		}
		now := c.newestRecord().Keys
		replaced := now.CA != before.CA && now.ServiceAccount != before.ServiceAccount &&
			now.Encryption[0].Name != "key1"
		if !replaced || now.Rotation != nil || now.ServiceAccountRotation != nil || len(now.Encryption) > 1 {
			t.Errorf("a key is the old one, or a rotation is unfinished, after:\n%s", told(c))
		}
	})
}

func TestALeavingMemberWithBadFilesGetsItsGoodOnesBack(t *testing.T) {
	for _, bad := range []flaw{exits, neverReady} {
		t.Run(string(bad), func(t *testing.T) {
			onServers(t, func(t *testing.T, c *cluster) {
				c.stopUnit(c.machines["master-2"], release.Etcd)
				c.stopUnit(c.machines["master-3"], release.Etcd)
				layer := "{settings: {etcd: {flags: {" + string(bad) + ": x}}}}"
				c.set(badChange, "hosts: {master-2: "+layer+", master-3: "+layer+"}")
				c.do(up()).failsWith(t, "etcd is not healthy")
				c.set(badChange, "")
				c.scale("master", 1)
				c.do(declined(up())).changedNothing(t)
				c.do(up()).succeeds(t)
			})
		})
	}
}
