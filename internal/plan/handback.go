package plan

import (
	"slices"

	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// HandBack stops Slipway's units on a host, and gives it kubeadm's files, static pods and units again.
type HandBack struct{ Gate HandoverGate }

// Disown removes what is left of Slipway from a host that has been handed back.
type Disown struct{}

func (HandBack) String() string { return "hand back to kubeadm" }
func (Disown) String() string   { return "remove Slipway's own files" }

// Unadopt returns the operations that undo an adoption, one host at a time. All hosts must have answered.
// access are the objects that only Slipway's units need.
func Unadopt(t *topology.Cluster, stored *record.Record, access []record.Object) *Plan {
	p := &planner{Input: Input{Cluster: t}}
	var last *Op
	if stored.Stage() != record.HandingBack {
		changes := []Change{{Verb: Update, What: "the record"}}
		last = p.add(&Op{Action: RecordAdoption{record.HandingBack}, Effect: Adds, Changes: changes})
	}
	for _, h := range p.stillSlipways() {
		change := Change{Verb: Restart, What: "Kubernetes", Why: "from kubeadm's files; its pods run on"}
		op := &Op{Host: h, Action: HandBack{p.handoverGate(h)}, Effect: Disrupts, Changes: []Change{change}}
		last = p.add(op, last)
	}
	if len(access) > 0 {
		op := &Op{Action: PruneObjects{Objects: access}, Effect: Disrupts}
		for _, ref := range access {
			op.Changes = append(op.Changes, Change{Verb: Delete, What: ref.String()})
		}
		last = p.add(op, last)
	}
	// The hosts with the record go last: while they have it, a run that failed can find every host again.
	last = p.add(&Op{Action: ReleaseLock{}}, p.disown(false, last))
	p.disown(true, last)
	return &p.Plan
}

// stillSlipways returns the hosts to hand back: one that was cut short, then the workers, then the control plane.
// The workers go first, since their proxies need health checks that kubeadm's API servers may refuse.
func (p *planner) stillSlipways() []*topology.Host {
	hosts := slices.DeleteFunc(slices.Clone(p.Hosts), func(h *topology.Host) bool {
		return h.Facts.Takeover == facts.NotTakenOver
	})
	isOnlyWorker := func(h *topology.Host) bool { return !h.Is(spec.ControlPlane, spec.Etcd) }
	sortForHandover(hosts, isOnlyWorker)
	return hosts
}

// disown adds that for the hosts which keep the record, or for the others.
func (p *planner) disown(withRecord bool, needs *Op) *Op {
	ops := []*Op{needs}
	for _, h := range p.Hosts {
		if h.Is(spec.ControlPlane) == withRecord {
			changes := []Change{{Verb: Delete, What: "Slipway's programs and records", Why: "its backups stay"}}
			ops = append(ops, p.add(&Op{Host: h, Action: Disown{}, Effect: Disrupts, Changes: changes}, needs))
		}
	}
	return p.all(ops...)
}
