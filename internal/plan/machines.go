package plan

import (
	"slices"

	"slipway/internal/provider"
)

// ApplyMachines has the provider make, start and mend. It takes nothing away.
type ApplyMachines struct{ Want provider.Want }

// RevokeRules has the provider take out the firewall rules that the spec no longer has.
type RevokeRules struct{}

// DestroyCluster has the provider destroy all that carries the cluster's UID.
type DestroyCluster struct{}

func (ApplyMachines) String() string  { return "make, start and mend" }
func (RevokeRules) String() string    { return "revoke firewall rules" }
func (DestroyCluster) String() string { return "destroy the machines" }

// OnMachines reports whether the provider carries an operation out, for the cluster as a whole.
func (op *Op) OnMachines() bool {
	switch op.Action.(type) {
	case ApplyMachines, RevokeRules, DestroyCluster:
		return true
	}
	return false
}

// revokeRules comes when all else has succeeded, and no leaving host needs its rules any more.
func (p *planner) revokeRules() {
	if len(p.Revocations) == 0 {
		return
	}
	op := &Op{Action: RevokeRules{}, Effect: Disrupts, Deferred: p.Partial || len(p.Leaving) > 0}
	for _, rule := range p.Revocations {
		op.Changes = append(op.Changes, Change{Verb: Delete, What: rule})
	}
	p.add(op, slices.Clone(p.Ops)...)
}
