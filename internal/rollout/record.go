package rollout

import (
	"context"

	"slipway/internal/plan"
	"slipway/internal/record"
)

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
