package plan_test

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/plan"
)

// encoded matches a line of PEM or a kubeconfig's credentials. It does not match a digest in hex.
var encoded = regexp.MustCompile(`[A-Za-z0-9+/]{20}[G-Z+][A-Za-z0-9+/]{43}`)

// checkPlan holds for every plan, whatever the world is like.
func (w *world) checkPlan(p *plan.Plan) {
	// before has all that an operation waits for. An edge only ever points back, so there is no cycle.
	before := map[*plan.Op]map[*plan.Op]bool{}
	var restarts []*plan.Op
	for _, op := range p.Ops {
		all := map[*plan.Op]bool{}
		for _, earlier := range slices.Concat(op.Needs, op.After) {
			if before[earlier] == nil {
				w.fatalf("%s: %s waits for an operation that does not come before it", op.Subject(), op.Action)
			}
			all[earlier] = true
			for o := range before[earlier] {
				all[o] = true
			}
		}
		before[op] = all
		if op.Effect != plan.Checks && len(op.Changes) == 0 {
			w.fatalf("%s: %s changes something and does not say what", op.Subject(), op.Action)
		}
		if w.restartsServer(op) {
			for _, other := range restarts {
				if !all[other] {
					w.fatalf("%s: %s may run beside %s: %s", op.Subject(), op.Action, other.Subject(), other.Action)
				}
			}
			restarts = append(restarts, op)
		}
	}
	w.checkSecrets(p)
	w.checkRanges()
}

func (w *world) checkSecrets(p *plan.Plan) {
	encryption := base64.StdEncoding.EncodeToString(w.last.Record.Keys.Encryption[0].Secret)
	for _, op := range p.Ops {
		for _, c := range op.Changes {
			text := c.What + c.Why + c.Diff
			public := strings.HasSuffix(c.What, ".pub") || strings.HasSuffix(c.What, ".crt")
			if strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, encryption) || encoded.MatchString(text) && !public {
				w.fatalf("the plan shows key material: %+v", c)
			}
		}
	}
}

// serves reports whether a unit has been healthy and runs.
func (w *world) serves(name, unit string) bool {
	return w.healthy(name, unit) && w.hosts[name].Units[unit].Applied != ""
}

func (w *world) restartsServer(op *plan.Op) bool {
	a, ok := op.Action.(plan.RunUnits)
	return ok && (a.Tier == desired.Etcd || a.Tier == desired.APIServer) && slices.ContainsFunc(a.Units, func(u plan.UnitStep) bool {
		return u.Verb == plan.Restart && w.serves(op.Subject(), u.Name)
	})
}

func (w *world) checkRanges() {
	holders := map[string]string{}
	for _, h := range slices.Concat(w.last.Hosts, w.last.Leaving) {
		if !h.IsNode() {
			continue
		}
		if other, shared := holders[h.PodCIDR.String()]; shared || !w.last.Spec.Kubernetes.PodCIDR.Contains(h.PodCIDR.Addr()) {
			w.fatalf("%s has the range %s, which is %q's or outside the cluster's", h.Name, h.PodCIDR, other)
		}
		if was, given := w.ranges[h.Name]; given && was != h.PodCIDR {
			w.fatalf("%s's range moves from %s to %s", h.Name, was, h.PodCIDR)
		}
		holders[h.PodCIDR.String()] = h.Name
		if w.hosts[h.Name].Stamp != nil {
			w.ranges[h.Name] = h.PodCIDR
		}
	}
}

func (w *world) checkNodeRanges() {
	holders := map[string]string{}
	for name, node := range w.nodes {
		if other, shared := holders[node.Spec.PodCIDR]; shared {
			w.fatalf("Nodes %s and %s share %s", name, other, node.Spec.PodCIDR)
		}
		holders[node.Spec.PodCIDR] = name
	}
}

// checkStart holds whenever a unit starts, restarts or reloads.
func (w *world) checkStart(op *plan.Op, u plan.UnitStep) {
	name, stored := op.Subject(), w.stored()
	if stored == nil {
		w.fatalf("%s starts %s before there is a record", name, u.Name)
		return
	}
	keepers := stored.Keepers()
	knowing := slices.DeleteFunc(slices.Clone(keepers), func(keeper string) bool {
		r := w.hosts[keeper].Record
		return r == nil || r.Keys.CA != w.last.Record.Keys.CA || r.Hosts[name].NodeName == ""
	})
	if w.ca == "" {
		w.ca = stored.Keys.CA.Cert
	}
	_, whole := w.hosts[name].inputs(u.Unit)
	restarts := u.Verb != plan.Reload && w.serves(name, u.Name)
	up, all := w.voters()
	switch {
	case len(knowing) <= len(keepers)/2:
		w.fatalf("%s starts %s while only %v of %v have its record", name, u.Name, knowing, keepers)
	case w.ca != stored.Keys.CA.Cert:
		w.fatalf("%s starts %s under a second CA", name, u.Name)
	case !whole:
		w.fatalf("%s starts %s before its files are there", name, u.Name)
	case u.Name == "kubelet" && w.nodes[name] == nil:
		w.fatalf("%s starts its kubelet before its Node exists", name)
	case u.Name == "etcd" && w.hosts[name].member == 0:
		w.fatalf("%s starts etcd with neither data nor a member list", name)
	case restarts && op.Effect != plan.Disrupts:
		w.fatalf("%s restarts %s without asking", name, u.Name)
	case restarts && u.Name == "etcd" && w.last.Live.Etcd != nil && all >= 3 && up-1 <= all/2:
		w.fatalf("%s restarts etcd while only %d of %d members are up", name, up, all)
	}
}

// checkSettled compares the world with the spec, without the planner's help.
func (w *world) checkSettled() {
	if got := sorted(w.stored().Hosts); !slices.Equal(got, w.listed()) {
		w.fatalf("the record has %v, and the spec %v", got, w.listed())
	}
	if got, want := sorted(w.nodes), w.listed("master", "api", "infra", "compute"); !slices.Equal(got, want) {
		w.fatalf("the Nodes are %v, want %v", got, want)
	}
	want := w.listed("master", "store")
	if up, _ := w.voters(); up != len(want) || len(w.members) != up || !slices.Equal(sorted(w.stored().Etcd.Members), want) {
		w.fatalf("etcd has %+v and the record %v, want %v", w.members, w.stored().Etcd.Members, want)
	}
	for _, name := range w.listed() {
		h := w.hosts[name]
		for _, u := range w.last.Desired.Hosts[name].Units {
			if now, _ := h.inputs(u); !h.Units[u.Name].Active || h.read[u.Name] != now {
				w.fatalf("%s on %s does not run with the files that are there", u.Name, name)
			}
		}
	}
}
