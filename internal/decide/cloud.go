package decide

import (
	"cmp"
	"fmt"
	"slices"

	"slipway/internal/facts"
	"slipway/internal/plan"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/render"
)

// checkCloud returns every reason why the provider would fail, if it has any.
func (r *round) checkCloud() error {
	problems := slices.Clone(r.world.Obstacles)
	if len(r.missing()) > 0 {
		problems = append(problems, r.world.Readiness.Problems...)
	}
	if len(problems) == 0 {
		return nil
	}
	err := fmt.Errorf("%s: %w", cmp.Or(r.world.Location, "the cloud"), &preflight.Error{Problems: problems})
	if len(r.world.Obstacles) > 0 {
		return err
	}
	return fmt.Errorf("%w\nif the cloud would allow this all the same, add --skip-cloud-check", err)
}

// cloudNotes say where new machines go, which could not be had, and what an older cluster leaves open.
func (r *round) cloudNotes() (notes []string) {
	w := r.world
	if len(r.missing()) > 0 && w.Location != "" {
		notes = append(notes, "the new machines go into "+w.Location)
		notes = append(notes, w.Readiness.Notes...)
	}
	for _, m := range w.Unavailable {
		notes = append(notes, fmt.Sprintf("pool %s is one machine short, since no zone has room for %s; "+
			"the next `slipway up` tries again (%s)", m.Pool, m.Name, m.Cause))
	}
	if !w.Cloud.Loose || r.Spec.Firewall.Strict != nil {
		return notes
	}
	const remedy = ", as when this cluster was made: set firewall.strict to true to close that, or to false to keep it"
	if r.Spec.Firewall.NodePortsFrom == nil {
		notes = append(notes, "NodePorts, and so any registry, are open to anyone"+remedy)
	}
	if r.Spec.Provider.GCE != nil {
		notes = append(notes, "the project's SSH keys and the network's default rules admit to the machines, "+
			"and pods reach the metadata server"+remedy)
	}
	return notes
}

// cloudUse returns what the cloud's controllers have made. What cannot be seen does not keep a cluster from going.
func (r *round) cloudUse(stored *record.Record) (use facts.CloudUse, notes []string) {
	if !render.HasCloudControllers(stored) {
		return use, nil
	}
	use, err := r.world.CloudUse.Get()
	if err != nil {
		return use, []string{"the API does not answer, so the load balancers and disks that the cloud's controllers " +
			"have made cannot be seen and all stay: delete them in the cloud, or they may keep the network from going"}
	}
	return use, nil
}

// UsesAPI reports whether a plan without a topology has an operation for the API all the same.
func (d *Decision) UsesAPI() bool {
	return slices.ContainsFunc(d.Ops, func(op *plan.Op) bool {
		_, deletes := op.Action.(plan.DeleteLoadBalancers)
		return deletes
	})
}
