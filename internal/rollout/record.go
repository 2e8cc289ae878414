package rollout

import (
	"context"
	"slices"

	"slipway/internal/plan"
	"slipway/internal/record"
)

// beginEntry puts the run in the history before its first change. A plan that stores the record anyway does so then.
func (r *Rollout) beginEntry(ctx context.Context) error {
	storesRecord := slices.ContainsFunc(r.Decision.Ops, func(op *plan.Op) bool {
		_, stores := op.Action.(plan.StoreRecord)
		return stores && !op.Deferred
	})
	if !r.keepsHistory() || r.Decision.Empty() || storesRecord {
		return nil
	}
	return r.store.Update(ctx, func(next *record.Record) { next.Note(*r.Entry) })
}

// finishEntry marks the run as finished after its last round, unless recordSpec has.
func (r *Rollout) finishEntry(ctx context.Context) error {
	if !r.keepsHistory() || r.Decision.Next != nil || r.Entry.Finished {
		return nil
	}
	r.Entry.Finished = true
	return r.store.Update(ctx, func(next *record.Record) { next.Note(*r.Entry) })
}

func (r *Rollout) keepsHistory() bool { return r.Entry != nil && r.locked.Load() }

func (r *Rollout) storeRecord(ctx context.Context, a plan.StoreRecord) error {
	if a.Record.Loading() {
		if err := r.keepRecords(ctx); err != nil {
			return err
		}
	}
	err := r.store.Update(ctx, func(next *record.Record) {
		*next = *a.Record.Clone()
		next.Note(*r.Entry)
	})
	if err != nil {
		return err
	}
	return r.Lock.Require(a.Record.Holders())
}

func (r *Rollout) recordSpec(ctx context.Context) error {
	applied, err := r.Spec.YAML()
	if err != nil {
		return err
	}
	r.Entry.Finished = r.Decision.Next == nil
	return r.store.Update(ctx, func(next *record.Record) {
		next.Spec = string(applied)
		next.Note(*r.Entry)
	})
}
