package rollout

import (
	"context"
	"fmt"
	"time"

	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// publishLimit is how long the controller manager may take to give every namespace a new CA.
const publishLimit = 5 * time.Minute

func (r *Rollout) awaitCA(ctx context.Context, a plan.AwaitCA) error {
	return wait.Patiently(ctx, publishLimit, func(ctx context.Context) error {
		return r.API.Published(ctx, a.Certificate)
	})
}

func (r *Rollout) markCAsTrusted(ctx context.Context, a plan.MarkCAsTrusted) error {
	return r.store.Update(ctx, func(next *record.Record) {
		rotation := *next.Keys.Rotation
		rotation.Trusted = a.Clock.After(time.Now())
		next.Keys.Rotation = &rotation
	})
}

func (r *Rollout) markKeySigning(ctx context.Context, a plan.MarkKeySigning) error {
	return r.store.Update(ctx, func(next *record.Record) {
		rotation := *next.Keys.ServiceAccountRotation
		rotation.Signing = a.Clock.After(time.Now())
		next.Keys.ServiceAccountRotation = &rotation
	})
}

func (r *Rollout) replacePods(ctx context.Context, a plan.ReplacePods, task progress.Task) error {
	for _, pod := range a.Pods {
		if err := r.API.Roll(ctx, pod, r.DrainTimeout, task); err != nil {
			return fmt.Errorf("%w; mend that, and run this again", err)
		}
	}
	return nil
}

func (r *Rollout) reissueTokens(ctx context.Context, a plan.ReissueTokens) error {
	for _, secret := range a.Secrets {
		if err := r.API.ReissueToken(ctx, secret, r.Spec.Stretch(gateLimit)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rollout) forgetClientCAs(ctx context.Context) error {
	return r.API.Delete(ctx, record.Object{
		APIVersion: "v1", Kind: "ConfigMap", Namespace: "kube-system", Name: "extension-apiserver-authentication",
	})
}
