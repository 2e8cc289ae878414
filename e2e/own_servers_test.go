//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	sudoPassword = "open sesame!" // as in testdata/own/hosts.ini
	usersConfig  = "# the site's own file"
)

// ownSite is three servers behind a bastion, and the inventory that lists them.
type ownSite struct {
	rack
	before    rackState
	inventory string
	// passwordVariable is where the converted spec looks for the inventory's sudo password.
	passwordVariable string
}

func TestCoreOwnServers(t *testing.T) {
	s := ownSite{rack: newRack(t, "gate", "master", "node-a", "node-b")}
	s.prepare(t)
	s.before = s.state(t)
	c := s.cluster(t, "")
	s.inventory = filepath.Join(c.dir, "hosts.ini")
	writeFile(t, s.inventory, s.fill(readFile(t, "testdata/own/hosts.ini")))
	check(t, os.Remove(c.specFile()))

	if !c.step(t, "an unreachable worker stops no other", s.upWithoutOne) || !c.step(t, "the inventory becomes a cluster", s.upFromInventory) {
		return
	}
	s.passwordVariable = s.convert(t, c)
	c.step(t, "one operator at a time", func(t *testing.T, c *cluster) {
		lapsed := s.dieHoldingLock(t, c)
		// These need no lock, and use the time that it takes to lapse.
		c.step(t, "pods", s.pods)
		c.step(t, "ansible", s.ansiblePings)
		c.step(t, "no state and another order", s.withoutState)
		lapsed()
	})
	c.step(t, "hooks", s.hooks)
	c.step(t, "down", s.down)
}

func (s ownSite) prepare(t *testing.T) {
	gate := s.servers["gate"].address
	s.servers["master"].admitSSHOnlyFrom(t, gate)
	s.servers["node-a"].admitSSHOnlyFrom(t, gate)
	s.servers["node-a"].sh(t, `hostname Node-A
		echo `+quote("ops:"+sudoPassword)+` | chpasswd
		echo 'ops ALL=(ALL) ALL, NOPASSWD: /opt/slipway/bin/ctr' >/etc/sudoers.d/ops
		mkdir /etc/containerd
		echo `+quote(usersConfig)+` >/etc/containerd/config.toml`).ok(t)
	s.servers["node-b"].sh(t, `echo 'echo Welcome to node-b' >~ops/.bashrc
		nft 'table inet site { chain input { type filter hook input priority 0; policy drop;
			iifname lo accept; ct state established,related accept; ip saddr `+gate+` tcp dport 22 accept; reject; }; }'`).ok(t)
	s.wantSSHShut(t)
}

func (s ownSite) wantSSHShut(t *testing.T) {
	t.Helper()
	for _, name := range []string{"master", "node-a", "node-b"} {
		if conn, err := net.DialTimeout("tcp", s.servers[name].address+":22", time.Second); err == nil {
			_ = conn.Close()
			t.Errorf("%s admits SSH without the bastion", name)
		}
	}
}

// run is Slipway with the inventory for a spec.
func (s ownSite) run(t *testing.T, c *cluster, args ...string) result {
	t.Helper()
	return c.slipway(t, append(args, "-i", s.inventory, "--set", "source=packages",
		"--set", "kubernetes.version="+prebuilt)...)
}

func (s ownSite) upWithoutOne(t *testing.T, c *cluster) {
	s.servers["node-b"].stopSSH(t)
	s.run(t, c, "up").fails(t, "node-b.site.test: unreachable", "the other hosts were not held up")
	writeFile(t, c.kubeconfig(), s.run(t, c, "kubeconfig").ok(t))
	c.wantReady(t, 2)
}

func (s ownSite) upFromInventory(t *testing.T, c *cluster) {
	r := s.run(t, c, "up")
	r.ok(t)
	wantText(t, r.stderr, "openshift_release")
	wantNoText(t, r.stdout+r.stderr, sudoPassword)
	c.wantReady(t, 3)
	if node := c.kubectl(t, "get", "nodes", "-l", "zone=east", "-o", "name").ok(t); node != "node/node-a" {
		t.Errorf("the host Node-A with the label zone=east is %q", node)
	}
	s.wantSSHShut(t)
}

// convert leaves a cluster.yaml for the steps that follow.
func (s ownSite) convert(t *testing.T, c *cluster) (passwordVariable string) {
	r := c.slipway(t, "convert", s.inventory)
	c.spec = r.ok(t) + "\nsource: packages\n"
	c.configure(t, "")
	_, rest, _ := strings.Cut(r.stderr, "export it as ")
	variable, _, _ := strings.Cut(rest, "\n")
	t.Setenv(variable, sudoPassword)
	return variable
}

// dieHoldingLock kills one operator's `up`, and returns a wait for another's to get through.
func (s ownSite) dieHoldingLock(t *testing.T, c *cluster) (lapsed func()) {
	master := s.servers["master"]
	g := master.gate(t, "df", "-B1*", beforeItRuns)
	first, second := c.start(t, "up"), c.colleague(t)
	g.await(t, first, 1)
	holder := fmt.Sprintf("(pid %d)", first.cmd.Process.Pid)
	second.slipway(t, "up").fails(t, "lock is held by", holder)
	first.stop(t, os.Kill)
	master.sh(t, "rm -r /usr/local/sbin/df "+g.dir).ok(t)
	second.slipway(t, "up").fails(t, holder, "the lock lapses in")
	return func() {
		eventually(t, time.Minute, "the lock lapses", func() error {
			r := second.slipway(t, "up")
			if r.code != 0 {
				r.fails(t, holder)
			}
			return r.err()
		})
	}
}

func (s ownSite) pods(t *testing.T, c *cluster) {
	c.deployWeb(t, "node-a.site.test", "node-b.site.test")
	c.wantWeb(t)
	pods := webPods(t, c)
	for i, from := range pods {
		to := pods[1-i]
		if !strings.HasPrefix(to.address, "10.128.") {
			t.Errorf("%s is outside the inventory's pod range", to.address)
		}
		wantText(t, c.inPod(t, from.name, "timeout 10 wget -qO- http://"+to.address+":8080/name").ok(t), to.name)
	}
}

func (s ownSite) ansiblePings(t *testing.T, c *cluster) {
	script := filepath.Join(c.dir, "inventory.sh")
	writeFile(t, script, fmt.Sprintf("#!/bin/sh\nexec %s inventory -f %s \"$@\"\n", quote(os.Getenv(binaryEnv)), quote(c.specFile())))
	check(t, os.Chmod(script, 0o700))
	out := command{args: []string{"ansible", "all", "-i", script, "-m", "ping", "--one-line"}, env: []string{"SLIPWAY_STATE_DIR=" + c.stateDir}}.run(t).ok(t)
	wantText(t, out, "master.site.test | SUCCESS", "node-a.site.test | SUCCESS", "node-b.site.test | SUCCESS")
}

func (s ownSite) withoutState(t *testing.T, c *cluster) {
	head, nodes, _ := strings.Cut(readFile(t, s.inventory), "[nodes]\n")
	lines := slices.Collect(strings.Lines(nodes))
	slices.Reverse(lines)
	s.inventory = filepath.Join(c.dir, "reordered.ini")
	writeFile(t, s.inventory, "[nodes]\n"+strings.Join(lines, "")+head)
	check(t, os.RemoveAll(c.stateDir))
	wantText(t, s.run(t, c, "plan", "--detailed-exitcode").ok(t), "No changes")
	writeFile(t, c.kubeconfig(), s.run(t, c, "kubeconfig").ok(t))
	c.wantReady(t, 3)
}

func (s ownSite) down(t *testing.T, c *cluster) {
	farewells := filepath.Join(c.dir, "farewells")
	writeFile(t, filepath.Join(c.dir, "leave.sh"), "systemctl is-active kubelet >>/srv/left\n")
	c.configure(t, `hooks:
  - {name: lost, when: beforeInstall, script: no-such-file.sh}
  - {name: leave, when: beforeRemove, script: leave.sh}
  - {name: tell, when: beforeRemove, roles: [worker], command: 'echo "$SLIPWAY_HOSTS" >>farewells'}`)
	c.slipway(t, "down").fails(t, "--yes")

	const volume = "/var/lib/kubelet/pods/x/volumes/data"
	a := s.servers["node-a"]
	a.sh(t, `mkdir -p /srv/data `+volume+`; echo precious >/srv/data/file; mount --bind /srv/data `+volume+`
		systemd-run --unit busy --service-type exec --working-directory `+volume+` sleep infinity`).ok(t)
	c.slipway(t, "down", "--yes").fails(t, "node-a.site.test", volume)
	a.sh(t, "grep precious /srv/data/file; systemctl stop busy").ok(t)

	wantText(t, c.slipway(t, "down", "--yes").ok(t), "is gone")
	wantText(t, c.slipway(t, "down", "--yes").ok(t), "nothing to remove")
	a.sh(t, "grep precious /srv/data/file").ok(t)
	for _, name := range []string{"master", "node-a", "node-b"} {
		if left := s.servers[name].sh(t, "cat /srv/left").ok(t); left != "active" {
			t.Errorf("the farewell on %s must run once, while the kubelet does; it noted %q", name, left)
		}
	}
	if hosts := readFile(t, farewells); hosts != "node-a.site.test,node-b.site.test\n" {
		t.Errorf("the farewell command ran for %q", hosts)
	}
	s.wantCleaned(t, s.before, "/etc/motd") // What a hook did is the site's own.
}
