package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway/internal/desired"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/wait"
)

const (
	serviceLimit = 5 * time.Minute
	// exitingLimit leaves time for a pod that an earlier change has broken to be replaced.
	exitingLimit = 10 * time.Second
	// definitionLimit is how long a new kind may take to be served.
	definitionLimit = 15 * time.Second
)

// applyObjects keeps their order: a namespace comes before what is in it.
func (r *Rollout) applyObjects(ctx context.Context, a plan.ApplyObjects) error {
	for _, o := range a.Objects {
		var err error
		_ = wait.For(ctx, definitionLimit, func(context.Context) error {
			if err = r.API.Apply(ctx, o); apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Rollout) pruneObjects(ctx context.Context, a plan.PruneObjects) error {
	for _, ref := range a.Objects {
		if err := r.API.Delete(ctx, ref); err != nil {
			return err
		}
	}
	gone := slices.Concat(a.Objects, a.Release)
	return r.store.Update(ctx, func(next *record.Record) {
		next.Objects = slices.DeleteFunc(next.Objects, func(ref record.Object) bool { return slices.Contains(gone, ref) })
	})
}

func (r *Rollout) awaitService(ctx context.Context, a plan.AwaitService, task progress.Task) error {
	for _, ref := range a.Objects {
		if err := awaitFor(ctx, serviceLimit, task, r.works(a.Service, ref)); err != nil {
			if a.IfItExits != "" && errors.Is(err, kube.ErrExited) {
				return fmt.Errorf("%w\n%s", err, a.IfItExits)
			}
			return fmt.Errorf("%w; see `kubectl -n %s get events`", err, cmp.Or(ref.Namespace, "default"))
		}
	}
	return r.await(ctx, task, func(ctx context.Context) error {
		for _, path := range a.APIPaths {
			if _, err := r.API.Fetch(ctx, path); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		if a.InitialisesNodes {
			if err := r.checkInitialised(ctx); err != nil {
				return err
			}
		}
		var errs []error
		for _, probe := range a.Probes {
			if r.machines[probe.From] != nil {
				err := r.reader(probe.From).Probe(ctx, probe.URL, probe.Status)
				if err == nil {
					return nil
				}
				errs = append(errs, err)
			}
		}
		return errors.Join(errs...)
	})
}

// works returns the check of one of a service's objects, which gives up early on pods that cannot recover.
func (r *Rollout) works(s desired.Service, ref record.Object) func(context.Context) error {
	lastSound := time.Now()
	return func(ctx context.Context) error {
		err := r.API.Works(ctx, ref)
		if s.IfItExits == "" || !errors.Is(err, kube.ErrExited) {
			lastSound = time.Now()
		} else if time.Since(lastSound) > r.Spec.Stretch(exitingLimit) {
			return wait.Final(err)
		}
		return err
	}
}

func (r *Rollout) noteChart(ctx context.Context, release record.Release, chart ...record.Chart) error {
	return r.store.Update(ctx, func(next *record.Record) {
		next.Charts = append(slices.DeleteFunc(next.Charts, func(c record.Chart) bool { return c.Release == release }), chart...)
	})
}

// installChart records the release without a hash first: it is then ours, and unfinished.
func (r *Rollout) installChart(ctx context.Context, a plan.InstallChart) error {
	if slices.Contains(r.store.Current().Charts, record.Chart{Release: a.Release}) {
		if err := r.API.DropPending(ctx, a.Release); err != nil {
			return err
		}
	} else if err := r.noteChart(ctx, a.Release, record.Chart{Release: a.Release}); err != nil {
		return err
	}
	if err := r.API.KeepChartData(ctx, a.Release); err != nil {
		return err
	}
	if err := r.Helm.Install(ctx, a.Chart); err != nil {
		return err
	}
	return r.noteChart(ctx, a.Release, record.Chart{Release: a.Release, Hash: a.Hash})
}

func (r *Rollout) removeChart(ctx context.Context, a plan.RemoveChart) error {
	if err := r.API.DisownChartData(ctx, a.Release); err != nil {
		return err
	}
	if err := r.Helm.Uninstall(ctx, a.Release); err != nil {
		return err
	}
	return r.noteChart(ctx, a.Release)
}
