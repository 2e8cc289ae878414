package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"slipway/internal/decide"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
)

// dice draws the steps of a history. All choices are made at once, so that a step is the same in a shorter history.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// onAnyHost draws a step for one of the machines that there are when it is taken.
func (d dice) onAnyHost(do func(*cluster, *machine)) step {
	n := d.IntN(60)
	return func(c *cluster) {
		names := slices.DeleteFunc(sorted(c.machines), func(name string) bool { return c.machines[name].foreign })
		if len(names) > 0 {
			do(c, c.machines[names[n%len(names)]])
		}
	}
}

// badChange is the key of the layer that a unit does not survive.
const badChange = "bad"

func deployment(name string, image int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: default},
  spec: {replicas: 1, template: {spec: {containers: [{name: app, image: "app:%d"}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s, namespace: default}}`, name, image)
}

func (d dice) specChange() step {
	n := d.IntN(3) + 1
	layer := func(key, format string, args ...any) step {
		return func(c *cluster) { c.set(key, fmt.Sprintf(format, args...)) }
	}
	flag := func(key, component string, name flaw) step {
		return layer(key, "settings: {%s: {flags: {%s: '%d'}}}", component, name, n)
	}
	component, size := pick(d, "etcd", "apiServer", "kubelet"), pick(d, 1, 3, 3, 5)
	name := pick(d, "web", "shop", string(neverReady))
	return pick(d,
		flag("etcd", "etcd", "harmless"),
		flag("etcd", "etcd", "harmless"),
		flag(component, component, "harmless"),
		flag(badChange, component, pick(d, exits, neverReady)),
		flag(badChange, component, pick(d, exits, neverReady)),
		layer("log", "settings: {logLevel: %d}", n+2),
		layer("names", "api: {extraNames: [api%d.example.com]}", n),
		layer("labels", "pools: {compute: {labels: {tier%d: web}}}", n),
		layer("version", `kubernetes: {version: "1.34"}`),
		func(c *cluster) { c.scale("compute", n-1) },
		func(c *cluster) { c.scaleEtcd(size) },
		func(c *cluster) {
			c.tell("the manifests become %s:%d", name, n)
			c.edit(func(k *checkout) { k.manifests = deployment(name, n) })
		},
		func(c *cluster) {
			if c.checkout.layers["chart"] != "" && n == 1 {
				c.set("chart", "")
				return
			}
			c.set("chart", "services: {charts: {app: {path: chart}}}")
			c.checkout.chart += "+"
		},
		func(c *cluster) {
			c.tell("the firewall's rule changes")
			c.edit(func(k *checkout) { k.rule += ", narrowed" })
		},
	)
}

// scaleEtcd waits until etcd has formed, since its first member list cannot change. It also waits while a host is
// lost: a spec that kept only that one would name no host that knows of the cluster.
func (c *cluster) scaleEtcd(size int) {
	if !c.formed() || c.hasLostHost() && size == 1 {
		return
	}
	if c.checkout.size("store") > 0 {
		c.scale("store", size)
	} else {
		c.scale("master", size)
	}
}

func (c *cluster) formed() bool {
	stored := c.newestRecord()
	return stored != nil && stored.Etcd.Formed() && c.majorityHas(stored) && !c.audit.dismantled
}

func (c *cluster) hasLostHost() bool {
	return slices.ContainsFunc(sorted(c.newestRecord().Hosts), func(name string) bool {
		return c.machines[name] == nil || c.machines[name].Stamp == nil
	})
}

// mayLose reports whether the cluster has all of its data, in enough copies to outlive the loss of one host's.
func (c *cluster) mayLose(m *machine) bool {
	pool := fixture.Pool(m.name)
	if !c.formed() || pool == "compute" {
		return c.formed()
	}
	stored := c.newestRecord()
	if c.hasLostHost() {
		return false
	}
	for _, name := range stored.Holders() {
		if stored.NewerThan(c.machines[name].Record) {
			return false
		}
	}
	up, all := c.voters()
	settled := up == len(c.members) && all == c.checkout.size("master")+c.checkout.size("store")
	return settled && all >= 3 && pool != "api"
}

func (d dice) harm() step {
	n, kind := d.IntN(1000), d.IntN(5)
	everywhere := func(harm func(*cluster, *machine)) step { return func(c *cluster) { c.onEachHost(harm) } }
	return pick(d,
		d.onAnyHost(blockSSH), d.onAnyHost(breakTunnel), d.onAnyHost(fillDisk), d.onAnyHost(crash),
		everywhere(pick(d, blockSSH, breakTunnel, crash)),
		d.onAnyHost(func(c *cluster, m *machine) { c.drift(m, n, kind) }),
		d.onAnyHost(func(c *cluster, m *machine) { c.stopUnit(m, []string{release.Etcd, release.KubeAPIServer}[n%2]) }),
		d.onAnyHost(lose),
		d.onAnyHost(giveAway),
		pick(d, (*cluster).lockOut, (*cluster).letTimePass, d.onAnyHost(runBarePod)),
	)
}

func (c *cluster) onEachHost(harm func(*cluster, *machine)) {
	for _, name := range sorted(c.machines) {
		harm(c, c.machines[name])
	}
}

func blockSSH(c *cluster, m *machine) {
	c.tell("%s lets no one log in", m.name)
	m.noLogin = true
}

func breakTunnel(c *cluster, m *machine) {
	c.tell("%s forbids tunnels", m.name)
	m.noTunnel = true
}

func fillDisk(c *cluster, m *machine) {
	c.tell("%s has a full disk", m.name)
	m.diskFull = true
}

func crash(c *cluster, m *machine) {
	c.tell("%s loses its power", m.name)
	c.audit.lastCrash = time.Now()
	for _, unit := range []string{release.Etcd, release.KubeAPIServer} {
		if m.up(unit) {
			delete(c.audit.takenDown, server{m.name, unit})
		}
	}
	m.powerOff()
}

// lose destroys a provider's machine, or reinstalls a server of the user's.
func lose(c *cluster, m *machine) {
	if !c.mayLose(m) {
		return
	}
	c.tell("%s is lost, with all on it", m.name)
	m.wipe()
	m.backups = nil
	if m.providerMade {
		delete(c.machines, m.name)
	}
}

// giveAway makes a worker of the user's part of another cluster, and drops it from the spec.
func giveAway(c *cluster, m *machine) {
	if m.providerMade || fixture.Pool(m.name) != "compute" || !c.formed() {
		return
	}
	c.tell("%s is given to another cluster", m.name)
	m.wipe()
	m.foreign, m.Stamp = true, &record.Stamp{Format: record.Format, UID: "other", Cluster: "other", Host: m.name}
	c.edit(func(k *checkout) { k.hosts = without(k.hosts, []string{m.name}) })
}

func runBarePod(c *cluster, m *machine) {
	if c.api.nodes[m.name] != nil {
		c.tell("%s runs a pod without a controller", m.name)
		c.addPod(m.name, false)
	}
}

func (c *cluster) lockOut() {
	c.tell("someone deletes the provider's rule for SSH")
	c.cloud.rules = without(c.cloud.rules, []string{sshRule})
}

func (c *cluster) letTimePass() {
	c.tell("300 days pass")
	time.Sleep(300 * 24 * time.Hour)
}

func (c *cluster) stopUnit(m *machine, unit string) {
	if m.up(unit) {
		c.tell("%s: someone stops %s", m.name, unit)
		delete(c.audit.takenDown, server{m.name, unit})
		delete(m.processes, unit)
	}
}

// drift changes the nth of a host's files, units or programs by hand.
func (c *cluster) drift(m *machine, n, kind int) {
	if len(m.Files) == 0 || len(m.Units) == 0 || len(m.Software) == 0 {
		return
	}
	nth := func(names []string) string { return names[n%len(names)] }
	name, unit, program := nth(sorted(m.Files)), nth(sorted(m.Units)), nth(sorted(m.Software))
	switch file := m.Files[name]; kind {
	case 0:
		c.tell("%s: someone edits %s", m.name, name)
		file.Content, file.Link = slices.Concat(file.Content, []byte("# edited\n")), ""
		m.Files[name] = file
	case 1:
		c.tell("%s: someone deletes %s", m.name, name)
		m.Files[name] = facts.File{Missing: true}
	case 2:
		c.stopUnit(m, unit)
	case 3:
		c.tell("%s: someone disables %s", m.name, unit)
		m.editUnit(unit, func(u *facts.Unit) { u.Enabled = false })
	case 4:
		c.tell("%s: someone deletes %s", m.name, program)
		delete(m.Software, program)
	}
}

// fault draws one for the next command. Early changes are likelier, since most runs are short.
func (d dice) fault() step {
	at := d.IntN(pick(d, 4, 12, 30, 100))
	harm := d.onAnyHost(pick(d, blockSSH, breakTunnel, breakTunnel, fillDisk, crash))
	kill := func(r *run) {
		r.tell("  the run is killed")
		r.kill()
	}
	strike := pick(d, kill, func(r *run) { harm(r.cluster) })
	return func(c *cluster) { c.armed = append(c.armed, fault{at, strike}) }
}

func down() command { return command{name: "down", goal: decide.Destroy{}} }

func (d dice) command() step {
	if d.chance(60) {
		return d.plainUp()
	}
	runs := func(name string, goal decide.Goal) step {
		return func(c *cluster) { c.do(command{name: name, goal: goal}) }
	}
	verb, protect := pick(d, plan.Restart, plan.Restart, plan.Stop), d.chance(50)
	return pick(d,
		d.twoOperators(), d.twoOperators(),
		d.onAnyHost(replace), d.onAnyHost(remove),
		d.onAnyHost(func(c *cluster, m *machine) {
			c.do(command{name: "up --limit " + m.name, goal: decide.Converge{}, limit: []string{m.name}})
		}),
		runs("reboot", decide.Maintain{Maintenance: plan.Maintenance{Reboot: true}}),
		pick(d,
			runs("cluster service "+string(verb), decide.Control{Verb: verb}),
			runs("etcd defrag", decide.Defragment{})),
		pick(d,
			runs("certs rotate-ca", decide.RotateCA{}),
			runs("certs rotate-service-account-key", decide.RotateServiceAccountKey{}),
			runs("certs rotate-encryption-key", decide.RotateEncryptionKey{})),
		func(c *cluster) {
			if protect {
				c.protectBehindTheOperatorsBack()
			}
			c.do(down())
		},
	)
}

func (d dice) plainUp() step {
	cmd := up()
	if d.chance(15) {
		cmd.name, cmd.declines = "up, and says no", 1
	}
	return func(c *cluster) { c.do(cmd) }
}

// protectBehindTheOperatorsBack leaves the record as a colleague's run with protect: true would.
func (c *cluster) protectBehindTheOperatorsBack() {
	c.tell("a colleague has protected the cluster")
	for _, m := range c.machines {
		if m.Record != nil {
			m.Record = m.Record.Clone()
			m.Record.Protected = true
		}
	}
}

// twoOperators runs `up` twice at about the same time, once from the checkout as it was before the last change.
func (d dice) twoOperators() step {
	later := time.Duration(d.IntN(pick(d, 50, 500, 3000))) * time.Millisecond
	return func(c *cluster) {
		colleague, files := up(), c.checkout
		colleague.who, colleague.keepsUnlisted = "a colleague", true
		if c.formed() {
			files = c.stale
		}
		first, second := c.newRun(up(), c.checkout), c.newRun(colleague, files)
		var both sync.WaitGroup
		both.Go(first.execute)
		time.Sleep(later)
		both.Go(second.execute)
		both.Wait()
	}
}

func replace(c *cluster, m *machine) {
	c.do(command{name: "node replace " + m.name, goal: decide.Replace{Host: m.name}})
}

// remove takes a worker out. The command line refuses any host without which the spec would not be valid.
func remove(c *cluster, m *machine) {
	if fixture.Pool(m.name) != "compute" {
		return
	}
	save := func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.edit(func(k *checkout) {
			k.hosts = without(k.hosts, []string{m.name})
			if k.counts["compute"] > 0 {
				k.counts["compute"]--
			}
		})
		return nil
	}
	c.do(command{name: "node remove " + m.name, goal: decide.Remove{Host: m.name}, saveSpec: save})
}
