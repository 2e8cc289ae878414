package plan_test

import (
	"slices"
	"testing"

	"slipway/internal/plan"
	"slipway/internal/record"
)

// needs reports whether an operation starts only if another has succeeded.
func needs(op, other *plan.Op) bool {
	return slices.ContainsFunc(op.Needs, func(needed *plan.Op) bool { return needed == other || needs(needed, other) })
}

func TestNothingIsRemovedUntilWhatIsWantedWorks(t *testing.T) {
	w := running(t)
	stored := w.stored()
	stored.Objects = append(stored.Objects, record.Object{APIVersion: "apps/v1", Kind: "Deployment", Name: "old-name"})
	stored.Charts = []record.Chart{{Release: record.Release{Namespace: "default", Name: "old-chart"}}}
	w.layers["services"] = "services: {metrics: {}, charts: {new-chart: {path: chart}}}"

	var removals, arrivals []*plan.Op
	for _, op := range w.plan().Ops {
		switch op.Action.(type) {
		case plan.PruneObjects, plan.RemoveChart:
			removals = append(removals, op)
		case plan.ApplyObjects, plan.AwaitService, plan.InstallChart:
			arrivals = append(arrivals, op)
		}
	}
	if len(removals) != 2 || len(arrivals) < 3 {
		t.Fatalf("the plan has %d removals and %d arrivals", len(removals), len(arrivals))
	}
	for _, removal := range removals {
		for _, arrival := range arrivals {
			if !needs(removal, arrival) {
				t.Errorf("%s goes ahead even if this fails: %s", removal.Action, arrival.Action)
			}
		}
	}
}
