//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// TestTeam has two operators, each with a checkout and a state folder of their own.
func TestTeam(t *testing.T) {
	a := newSite(t).cluster(t, "team", localSpec(1, 1))
	b := a.colleague(t)
	a.operator, b.operator, b.dir = "first@ci", "second@ci", t.TempDir()
	pull := func(t *testing.T) { writeFile(t, b.specFile(), readFile(t, a.specFile())) }
	a.up(t)
	pull(t)

	a.step(t, "stale checkout", func(t *testing.T, a *cluster) {
		a.spec = strings.Replace(a.spec, "[worker], count: 1", "[worker], count: 2", 1)
		a.configure(t, "protect: true")
		a.up(t)
		before := a.snapshot(t)
		b.slipway(t, "up", "--yes").fails(t, "would remove compute-2", "--allow-delete")
		b.slipway(t, "down", "--yes").fails(t, "protected")
		a.wantUntouched(t, before)
		a.spec += "protect: false\n"
		a.configure(t, "")
		a.up(t)
		pull(t)
	})
	a.step(t, "saved plans", func(t *testing.T, a *cluster) { savedPlans(t, a, b) })
	a.step(t, "limit and pause", func(t *testing.T, a *cluster) { pull(t); limitAndPause(t, a) })
	a.step(t, "frozen holder", func(t *testing.T, a *cluster) { frozenHolder(t, a, b) })
	a.step(t, "unlock", func(t *testing.T, a *cluster) {
		run, held := upToRestart(t, a, "4")
		b.slipway(t, "unlock").fails(t, "held by first@ci", "since", "--yes")
		b.slipway(t, "unlock", "--yes").ok(t)
		run.wait().fails(t, "no longer holds")
		held.abandon(t)
		pull(t)
		b.up(t, "--yes")
		wantText(t, b.slipway(t, "unlock").ok(t), "No one holds")
	})
	a.step(t, "keys", revokesKeys)
	a.step(t, "audit log and history", func(t *testing.T, a *cluster) {
		wantText(t, a.up(t, "--yes", "--set", "api.auditLog=true").stderr, "next run without --set will undo")
		b.kubectl(t, "create", "configmap", "audited").ok(t)
		a.host(t, "master-1").sh(t, "grep second@ci /var/log/kubernetes/audit.log | grep audited").ok(t)
		wantInOrder(t, a.colleague(t).slipway(t, "history").ok(t), "first@ci  slipway up", "+protect: true", "second@ci", "(did not finish)", "+  auditLog: true")
	})
	a.step(t, "a newer record", func(t *testing.T, a *cluster) {
		h := a.host(t, "master-1")
		h.sh(t, "cp "+recordFile+" /root; sed -i '1a \"fromTheFuture\": 1,' "+recordFile).ok(t)
		defer h.sh(t, "cp /root/record.json "+recordFile)
		a.slipway(t, "up", "--yes").fails(t, "use a newer Slipway")
	})
	a.step(t, "allow-delete", func(t *testing.T, a *cluster) {
		a.edit(t, "[worker], count: 2", "[worker], count: 1")
		a.up(t, "--yes", "--allow-delete")
		a.wantNodes(t, "compute-1", "master-1")
	})
}

func savedPlans(t *testing.T, a, b *cluster) {
	file := filepath.Join(t.TempDir(), "plan.json")
	review := func(pods int) {
		a.configure(t, fmt.Sprintf("hosts: {compute-1: {settings: {kubelet: {maxPods: %d}}}}", pods))
		a.slipway(t, "plan", "--out", file).ok(t)
	}
	review(100)
	b.edit(t, "count: 2", "count: 2, labels: {by: second}")
	b.up(t)
	before := a.snapshot(t)
	a.slipway(t, "up", "--plan", file, "--yes").fails(t, "another run has changed the cluster")
	review(101)
	a.edit(t, "101", "102")
	a.slipway(t, "up", "--plan", file, "--yes").fails(t, "the spec")
	a.wantUntouched(t, before)
	review(103)
	a.host(t, "compute-2").sh(t, "echo '# mine' >>/var/lib/kubelet/config.yaml").ok(t)
	a.slipway(t, "up", "--plan", file, "--yes").fails(t, "the hosts have changed")

	review(104)
	wantNoText(t, readFile(t, file), "PRIVATE KEY")
	writeFile(t, b.specFile(), readFile(t, a.specFile()))
	b.up(t, "--plan", file)
	a.wantEmptyPlan(t)
	b.slipway(t, "up", "--plan", file).fails(t, "refused")
}

func limitAndPause(t *testing.T, c *cluster) {
	const edit, edited = "echo '# mine' >>/var/lib/kubelet/config.yaml", "grep -q mine /var/lib/kubelet/config.yaml"
	one, two := c.host(t, "compute-1"), c.host(t, "compute-2")
	one.sh(t, edit).ok(t)
	two.sh(t, edit).ok(t)
	c.slipway(t, "up", "--limit", "compute-9").fails(t, "names no host or pool")
	wantText(t, c.slipway(t, "plan", "--limit", "compute-1").ok(t), "compute-2 is outside --limit and is left as it is, although it differs")
	c.up(t, "--yes", "--limit", "compute-1")
	one.sh(t, edited).fails(t)
	two.sh(t, edited).ok(t)
	wantText(t, strings.Join(c.healthyNow(t).Notes, "\n"), "the last run had --limit compute-1")
	wantText(t, c.slipway(t, "status").ok(t), "the last run had --limit compute-1")

	c.configure(t, "hosts: {compute-2: {paused: true}}")
	two.sh(t, "systemctl stop kube-router").ok(t)
	c.up(t, "--yes")
	two.sh(t, edited).ok(t)
	c.healthyNow(t)
	wantText(t, c.slipway(t, "plan", "--detailed-exitcode").ok(t), "compute-2 is paused and")
	wantText(t, c.slipway(t, "status").ok(t), "- compute-2 is paused\n", "kube-router is not running")
	c.configure(t, "")
	c.up(t, "--yes")
	c.healthyNow(t)
	two.sh(t, edited).fails(t)
}

// frozenHolder stops a run between two of its changes, for longer than its lease.
func frozenHolder(t *testing.T, a, b *cluster) {
	writeFile(t, b.specFile(), readFile(t, a.specFile()))
	a.configure(t, "settings: {kubelet: {maxPods: 77}}")
	held := a.host(t, "master-1").gate(t, "systemctl", "restart*kubelet*", beforeItRuns)
	run := a.start(t, "up", "--yes")
	held.await(t, run, 1)
	check(t, run.cmd.Process.Signal(syscall.SIGSTOP))
	held.open(t)

	b.slipway(t, "up", "--yes").fails(t, "held by first@ci")
	wantText(t, b.up(t, "--yes", "--lock-timeout", "1m").stderr, "waiting up to 1m0s")
	before := b.snapshot(t)
	check(t, run.cmd.Process.Signal(syscall.SIGCONT))
	run.wait().fails(t, "no longer holds")
	b.wantUntouched(t, before)
	b.wantEmptyPlan(t)
}

func revokesKeys(t *testing.T, c *cluster) {
	dir, h := t.TempDir(), c.host(t, "compute-1")
	newKey := func(name string) string {
		return here(t, fmt.Sprintf("cd %s; ssh-keygen -q -t ed25519 -N '' -C %q -f %s; cat %[3]s.pub", dir, "it's "+name, name)).ok(t)
	}
	logIn := func(name string) result {
		return here(t, fmt.Sprintf("ssh -F /dev/null -o BatchMode=yes -o IdentitiesOnly=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i %s/%s root@%s true",
			dir, name, h.sh(t, "hostname -I | cut -d' ' -f1").ok(t)))
	}
	leaver, stayer, theirs := newKey("leaver"), newKey("stayer"), newKey("theirs")
	h.sh(t, "printf %s "+quote(theirs)+" >>/root/.ssh/authorized_keys").ok(t)
	c.configure(t, fmt.Sprintf("ssh: {authorizedKeys: [%q, %q, %q]}", leaver, stayer, theirs))
	c.up(t, "--yes")
	logIn("leaver").ok(t)
	c.configure(t, fmt.Sprintf("ssh: {authorizedKeys: [%q]}", stayer))
	h.sh(t, "sed -i /stayer/d /root/.ssh/authorized_keys").ok(t)
	c.up(t, "--yes")
	if logIn("leaver").code == 0 {
		t.Error("a revoked key logs in")
	}
	logIn("stayer").ok(t)
	logIn("theirs").ok(t)
	c.wantEmptyPlan(t)
}

func TestTheKeyInUseStays(t *testing.T) {
	r := newRack(t, "one")
	c, before := r.cluster(t, "pools: {master: {roles: [control-plane, etcd]}}\nhosts: {one: {pool: master, address: \"${one}\"}}\n"), r.state(t)
	key := filepath.Join(os.Getenv("HOME"), "second")
	public := here(t, "ssh-keygen -q -t ed25519 -N '' -f "+key+"; cat "+key+".pub").ok(t)
	c.up(t, "--set", fmt.Sprintf("ssh.authorizedKeys=[%q]", public))
	wantText(t, c.up(t, "--set", "ssh.keyFile="+key).stderr, "stays until a run with another key revokes it")
	c.slipway(t, "status", "--set", "ssh.keyFile="+key).ok(t)
	c.up(t)
	c.slipway(t, "status", "--set", "ssh.keyFile="+key).fails(t, "refused the login")
	c.up(t, "--set", fmt.Sprintf("ssh.authorizedKeys=[%q]", public))
	c.slipway(t, "down", "--yes").ok(t)
	r.wantCleaned(t, before, ".ssh/authorized_keys")
	wantNoText(t, r.servers["one"].sh(t, "cat ~ops/.ssh/authorized_keys").ok(t), "slipway")

	// A run that is killed between two steps leaves a key that is off the list and still lets its owner in.
	c.up(t, "--set", fmt.Sprintf("ssh.authorizedKeys=[%q]", public))
	r.servers["one"].sh(t, ": >/etc/slipway/keys").ok(t)
	c.slipway(t, "down", "--yes", "--set", "ssh.keyFile="+key).ok(t)
	wantText(t, r.servers["one"].sh(t, "cat ~ops/.ssh/authorized_keys").ok(t), strings.Fields(public)[1])
}
