package rollout

import (
	"context"
	"slices"

	"slipway/internal/plan"
	"slipway/internal/record"
)

// begin puts the run in the history before its first change. A plan that stores the record anyway does so then.
func (r *Rollout) begin(ctx context.Context, p *plan.Plan) error {
	if r.Entry == nil || slices.ContainsFunc(p.Ops, func(op *plan.Op) bool { _, stores := op.Action.(plan.StoreRecord); return stores }) {
		return nil
	}
	return r.store.Update(ctx, func(next *record.Record) { next.Note(*r.Entry) })
}

func (r *Rollout) storeRecord(ctx context.Context, a plan.StoreRecord) error {
	if a.Record.Loading() {
		if err := r.keepRecords(ctx); err != nil {
			return err
		}
	}
	if err := r.store.Update(ctx, func(next *record.Record) { *next = *a.Record.Clone(); next.Note(*r.Entry) }); err != nil {
		return err
	}
	return r.Lock.Require(a.Record.Keepers())
}

func (r *Rollout) recordSpec(ctx context.Context) error {
	applied, err := r.Topology.Spec.YAML()
	if err != nil {
		return err
	}
	r.Entry.Finished = true
	return r.store.Update(ctx, func(next *record.Record) { next.Spec = string(applied); next.Note(*r.Entry) })
}
