package rollout

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"slipway/internal/plan"
)

func TestAFailureStopsOnlyWhatNeedsIt(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ops []*plan.Op
		failures, runs := map[*plan.Op]error{}, map[*plan.Op]bool{}
		for i := range 30 {
			op := &plan.Op{Action: plan.AwaitAPI{}}
			for range min(i, random.IntN(3)) {
				op.Needs, op.After = append(op.Needs, ops[random.IntN(i)]), append(op.After, ops[random.IntN(i)])
			}
			runs[op] = !slices.ContainsFunc(op.Needs, func(o *plan.Op) bool { return !runs[o] || failures[o] != nil })
			if kind := random.IntN(10); kind == 0 && runs[op] {
				failures[op] = errors.New("failed")
			} else if kind < 3 {
				op.Action = plan.Join{}
			}
			ops = append(ops, op)
		}
		var ran sync.Map
		// A Join passes its preconditions on, and is never run itself.
		wrong := func(op *plan.Op) bool {
			_, done := ran.Load(op)
			return done != (runs[op] && op.Action != plan.Join{})
		}
		err := execute(t.Context(), ops, func(_ context.Context, op *plan.Op) error {
			if slices.ContainsFunc(slices.Concat(op.Needs, op.After), wrong) {
				t.Errorf("seed %d: an operation starts early", seed)
			}
			ran.Store(op, true)
			return failures[op]
		})
		if slices.ContainsFunc(ops, wrong) || (err == nil) != (len(failures) == 0) {
			t.Fatalf("seed %d: the wrong operations ran, with %v", seed, err)
		}
		for _, failure := range failures {
			if !errors.Is(err, failure) {
				t.Fatalf("seed %d: a failure is not reported", seed)
			}
		}
	}
}

func TestNoChangeStartsAfterARollback(t *testing.T) {
	restart := &plan.Op{Action: plan.RunUnits{}}
	afterIt := func(action plan.Action) *plan.Op { return &plan.Op{Action: action, After: []*plan.Op{restart}} }
	uninstall, prune, uncordon := afterIt(plan.RemoveChart{}), afterIt(plan.PruneObjects{}), afterIt(plan.Uncordon{})
	failure := &Error{Op: restart, Err: &rollbackError{cause: errors.New("kubelet is not healthy")}}
	var ran sync.Map
	ops := []*plan.Op{restart, uninstall, prune, uncordon}
	err := execute(t.Context(), ops, func(_ context.Context, op *plan.Op) error {
		ran.Store(op, true)
		if op == restart {
			return failure
		}
		return nil
	})
	for op, want := range map[*plan.Op]bool{uninstall: false, prune: false, uncordon: true} {
		if _, got := ran.Load(op); got != want {
			t.Errorf("%T ran: %t, want %t", op.Action, got, want)
		}
	}
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestOperationsRunTogetherUpToALimitAndStopWithTheirCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ops []*plan.Op
		for range 2 * maxOps {
			ops = append(ops, &plan.Op{Action: plan.AwaitAPI{}})
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		var started atomic.Int64
		result := make(chan error)
		go func() {
			result <- execute(ctx, ops, func(ctx context.Context, _ *plan.Op) error {
				started.Add(1)
				<-ctx.Done()
				return ctx.Err()
			})
		}()
		synctest.Wait()
		cause := errors.New("the lock is lost")
		cancel(cause)
		if err := <-result; !errors.Is(err, cause) || started.Load() != maxOps {
			t.Errorf("got %v after %d operations", err, started.Load())
		}
	})
}
