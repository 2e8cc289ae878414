package sim

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"slipway/internal/decide"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
)

// restoresAccess is the subject of the provider's changes that only add, and so need no lock.
const restoresAccess = "machines"

// gateWindow is how long before a restart a host may fail without a gate having had the chance to notice.
const gateWindow = 200 * time.Millisecond

// An audit is what the rules remember. None of it is visible to the engine.
type audit struct {
	// ca signs for the cluster. It is set once a unit has started.
	ca string
	// takenDown has each etcd member and API server that was up until a run stopped it.
	takenDown map[server]bool
	// lastCrash is when a host last failed by itself.
	lastCrash time.Time
	// writers are the runs that have changed something under the lock, in order.
	writers []*run
	// dismantled is set from the first removal by a `down` until nothing is left.
	dismantled bool
}

type server struct{ host, unit string }

func newAudit() audit { return audit{takenDown: map[server]bool{}} }

func (r *run) destroys() bool { return r.goal == decide.Destroy{} }

// mayStopService is set for the commands whose point it is.
func (r *run) mayStopService() bool {
	return r.destroys() || r.audit.dismantled || r.goal == decide.Control{Verb: plan.Stop}
}

// checkChange follows every change.
func (r *run) checkChange(subject, what string, hadQuorum bool) {
	if r.declined {
		r.violate("a change follows the operator's no")
	}
	// What was under way on other hosts may end after a rollback, but no removal may begin.
	removes := slices.ContainsFunc([]string{"uninstall", "delete", "destroy", "revoke", "clean", "remove", "drain"},
		func(verb string) bool { return strings.HasPrefix(what, verb) })
	if r.rolledBack && removes {
		r.violate("a removal follows a rollback")
	}
	if subject != restoresAccess {
		r.checkOneWriter()
	}
	// One member of one or of two cannot restart without a pause, and before etcd is recorded nothing uses it.
	_, voters := r.voters()
	surprised := time.Since(r.audit.lastCrash) < gateWindow
	lost := hadQuorum && !r.hasQuorum() && voters > 2
	if lost && !r.mayStopService() && r.newestRecord().Etcd.Formed() && !surprised {
		r.violate("etcd has lost its quorum by our hand")
	}
}

// checkOneWriter fails if another run has written between two changes of this one.
func (r *run) checkOneWriter() {
	switch i := slices.Index(r.audit.writers, r); {
	case i < 0:
		r.audit.writers = append(r.audit.writers, r)
	case i < len(r.audit.writers)-1 && !r.audit.dismantled:
		r.violate("two runs change the cluster at once")
	}
}

// checkWrite comes before every change to a host.
func (r *run) checkWrite(m *machine, fenced bool) {
	if m.foreign {
		r.violate("%s belongs to another cluster, and is changed", m.name)
	}
	if !fenced && !r.destroys() {
		r.violate("%s is changed without the lock", m.name)
	}
}

// checkRecord lets the CA change only by a rotation, in which the last one stays trusted.
func (r *run) checkRecord(next *record.Record) {
	rotation := cmp.Or(next.Keys.Rotation, new(record.Rotation))
	switch r.audit.ca {
	case "", next.Keys.CA.Cert:
	case rotation.Other.CA.Cert:
		r.audit.ca = next.Keys.CA.Cert
	default:
		r.violate("the record gets a second CA")
	}
}

// checkStart comes before a unit starts, restarts or reloads for a plan.
func (r *run) checkStart(m *machine, u plan.UnitStep) {
	stored := r.newestRecord()
	if stored == nil {
		r.violate("%s starts %s before there is a record", m.name, u.Name)
		return
	}
	r.audit.ca = cmp.Or(r.audit.ca, stored.Keys.CA.Cert)
	if _, whole := m.inputs(u.Name); !whole {
		r.violate("%s starts %s before its files are there", m.name, u.Name)
	}
	if u.Name == release.Kubelet && r.api.nodes[m.name] == nil {
		r.violate("%s starts its kubelet before its Node exists", m.name)
	}
}

// checkInterruption comes before a unit is stopped or restarted.
func (r *run) checkInterruption(m *machine, unit string) {
	if !m.up(unit) || m.Units[unit].Applied == "" {
		return
	}
	if !r.agreed[m.name] {
		r.violate("%s on %s is interrupted without consent", unit, m.name)
	}
	isServer := unit == release.Etcd || unit == release.KubeAPIServer
	if !isServer || !r.healthy(m, unit) || r.mayStopService() || !r.stays(m.name) {
		return
	}
	for other := range r.audit.takenDown {
		sameKind := other.unit == unit || fixture.Pool(m.name) == "master"
		if other.host != m.name && sameKind {
			r.violate("%s on %s is stopped while %s on %s is still down by our hand",
				unit, m.name, other.unit, other.host)
		}
	}
	r.audit.takenDown[server{m.name, unit}] = true
}

// forgetRecovered takes the servers that are up again, or have left, off the list of those that are down by our hand.
func (c *cluster) forgetRecovered() {
	for s := range c.audit.takenDown {
		if m := c.machines[s.host]; m == nil || m.up(s.unit) || !c.stays(s.host) {
			delete(c.audit.takenDown, s)
		}
	}
}

// stays reports whether a host is in the cluster, and has not begun to leave it.
func (c *cluster) stays(name string) bool {
	entry, recorded := cmp.Or(c.newestRecord(), new(record.Record)).Hosts[name]
	return recorded && !entry.Retired
}

func (r *run) checkAgreed(what string) {
	if !r.agreed[what] {
		r.violate("%s is replaced or deleted without consent", what)
	}
}

func (r *run) checkDataMayGo(m *machine) {
	if r.memberWithID(m.member) != nil && !r.destroys() {
		r.violate("%s loses its data while it is a member of etcd", m.name)
	}
}

// checkRemoval comes before a machine is destroyed or cleaned.
func (r *run) checkRemoval(m *machine) {
	r.checkDataMayGo(m)
	if !r.agreed[m.name] && !r.agreed["machine "+m.name] {
		r.violate("%s is removed without consent", m.name)
	}
	if !r.destroys() {
		return
	}
	stored := r.newestRecord()
	if stored != nil && *cmp.Or(r.spec.Protect, &stored.Protected) && r.majorityHas(stored) {
		r.violate("a protected cluster is destroyed")
	}
	r.audit.dismantled = true
}

// majorityHas reports whether a record has been stored, and is not only a write that was cut short.
func (c *cluster) majorityHas(stored *record.Record) bool {
	holders := stored.Holders()
	have := slices.DeleteFunc(slices.Clone(holders), func(name string) bool {
		return c.machines[name] == nil || stored.NewerThan(c.machines[name].Record)
	})
	return len(have) > len(holders)/2
}

func (r *run) checkNoKeysStay(m *machine) {
	if len(m.backups) > 0 && !r.destroys() {
		r.violate("%s leaves, and keeps an unencrypted backup with the cluster's keys", m.name)
	}
}

func (r *run) checkDeletion(ref record.Object) {
	r.checkAgreed(ref.String())
	if facts.HoldsData(ref.Kind) && ref.Name != desired.RouterNamespace || ref == foreignObject {
		r.violate("%s is deleted, although it holds data or is not ours", ref)
	}
}

// foreignObject is the user's own, with the kind and the namespace of one that Slipway applies.
var foreignObject = record.Object{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "default", Name: "theirs"}

func (r *run) checkPodRanges() {
	holders := map[string]string{}
	for name, node := range r.api.nodes {
		if other, shared := holders[node.Spec.PodCIDR]; shared {
			r.violate("Nodes %s and %s share %s", name, other, node.Spec.PodCIDR)
		}
		holders[node.Spec.PodCIDR] = name
	}
}

// checkPlan holds for every plan that the operator is shown.
func (r *run) checkPlan(d *decide.Decision) {
	for _, op := range d.Ops {
		if op.Effect != plan.Checks && len(op.Changes) == 0 {
			r.violate("%s: %s changes something and does not say what", op.Subject(), op.Action)
		}
		for _, change := range op.Changes {
			if strings.Contains(change.Diff, "PRIVATE KEY") {
				r.violate("the plan shows a key in %s", change.What)
			}
		}
	}
}

// checkEnd follows every run.
func (r *run) checkEnd() {
	if r.err != nil && strings.Contains(r.err.Error(), "nothing was changed") && len(r.changes) > 0 {
		r.violate("the run says that nothing was changed, after %q", r.changes)
	}
	if r.destroys() && r.newestRecord() == nil {
		r.members, r.api, r.audit = nil, newAPIState(), newAudit()
		r.audit.dismantled = slices.ContainsFunc(sorted(r.machines), r.isOurs)
	}
}

func (c *cluster) isOurs(name string) bool {
	m := c.machines[name]
	return !m.foreign && (m.Stamp != nil || m.Record != nil)
}

// checkSettled compares the world with the spec, without the planner's help.
func (c *cluster) checkSettled() {
	stored, sizes := c.newestRecord(), map[string]int{}
	var nodes, members []string
	for _, name := range sorted(stored.Hosts) {
		pool := fixture.Pool(name)
		sizes[pool]++
		if pool != "store" {
			nodes = append(nodes, name)
		}
		if pool == "store" || pool == "master" {
			members = append(members, name)
		}
		c.checkRunsItsFiles(name)
	}
	for _, pool := range poolNames {
		if sizes[pool] != c.checkout.size(pool) {
			c.violate("the record has %v, and the spec asks for %d in the pool %s",
				sorted(stored.Hosts), c.checkout.size(pool), pool)
		}
	}
	if got := sorted(c.api.nodes); !slices.Equal(got, nodes) {
		c.violate("the Nodes are %v, and should be %v", got, nodes)
	}
	up, _ := c.voters()
	if up != len(members) || len(c.members) != up || !slices.Equal(sorted(stored.Etcd.Members), members) {
		c.violate("etcd has %+v and the record %v, and both should have %v", c.members, stored.Etcd.Members, members)
	}
	wantedRules := slices.Sorted(slices.Values([]string{sshRule, c.checkout.rule}))
	rulesFit := slices.Equal(slices.Sorted(slices.Values(c.cloud.rules)), wantedRules)
	if c.checkout.onProvider && (!rulesFit || len(c.machines) != len(stored.Hosts)) {
		c.violate("the provider has the rules %q and the machines %v", c.cloud.rules, sorted(c.machines))
	}
}

func (c *cluster) checkRunsItsFiles(name string) {
	m := c.machines[name]
	if m == nil || len(m.processes) == 0 {
		c.violate("%s is in the record, and runs nothing", name)
		return
	}
	sameFile := func(a, b facts.File) bool { return a.Link == b.Link && bytes.Equal(a.Content, b.Content) }
	for unit := range m.Units {
		if now, _ := m.inputs(unit); !m.runs(unit) || !slices.EqualFunc(now, m.processes[unit].loaded, sameFile) {
			c.violate("%s on %s does not run with the files that are there", unit, name)
		}
	}
	if node := c.api.nodes[name]; node != nil && node.Spec.Unschedulable && fixture.Pool(name) == "compute" {
		c.violate("%s is left cordoned", name)
	}
}
