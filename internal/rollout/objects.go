package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
)

const workloadLimit = 5 * time.Minute

func (r *Rollout) storeRecord(ctx context.Context, a plan.StoreRecord) error {
	if err := r.store.Update(ctx, func(next *record.Record) { *next = *a.Record.Clone() }); err != nil {
		return err
	}
	return r.Lock.Require(a.Record.Keepers())
}

func (r *Rollout) recordSpec(ctx context.Context) error {
	applied, err := r.Topology.Spec.YAML()
	if err != nil {
		return err
	}
	return r.store.Update(ctx, func(next *record.Record) { next.Spec = string(applied) })
}

// applyObjects keeps their order: a namespace comes before what is in it.
func (r *Rollout) applyObjects(ctx context.Context, a plan.ApplyObjects) error {
	for _, o := range a.Objects {
		if err := r.Kube.Apply(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rollout) pruneObjects(ctx context.Context, a plan.PruneObjects) error {
	for _, ref := range a.Objects {
		if err := r.Kube.Delete(ctx, ref); err != nil {
			return err
		}
	}
	return r.store.Update(ctx, func(next *record.Record) {
		next.Objects = slices.DeleteFunc(next.Objects, func(ref record.Object) bool { return slices.Contains(a.Objects, ref) })
	})
}

func (r *Rollout) awaitWorkloads(ctx context.Context, a plan.AwaitWorkloads, task progress.Task) error {
	for _, ref := range a.Objects {
		if err := await(ctx, workloadLimit, task, func(ctx context.Context) error { return r.Kube.RolledOut(ctx, ref) }); err != nil {
			return fmt.Errorf("%w; see `kubectl -n %s describe pods`", err, ref.Namespace)
		}
	}
	return nil
}
