package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/facts"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// Published returns nil once every namespace offers its pods a certificate.
func (c *Client) Published(ctx context.Context, certificate string) error {
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + facts.RootCA}
	all, err := list[corev1.ConfigMap](ctx, c, "configmaps", "", named)
	for _, published := range all {
		if published.DeletionTimestamp == nil && !strings.Contains(published.Data["ca.crt"], certificate) {
			return fmt.Errorf("namespace %s does not have the new CA yet", published.Namespace)
		}
	}
	return err
}

// TokenSecrets returns the Secrets that hold a long-lived service-account token.
func (c *Client) TokenSecrets(ctx context.Context) (refs []record.Object, err error) {
	ofType := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	secrets, err := list[metav1.PartialObjectMetadata](ctx, c, "secrets", "", ofType)
	for _, secret := range secrets {
		refs = append(refs, secretRef(secret.Namespace, secret.Name))
	}
	return refs, err
}

func secretRef(namespace, name string) record.Object {
	return record.Object{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name}
}

// ReissueToken takes the token out of a Secret, and waits until the controller manager has put a new one there.
func (c *Client) ReissueToken(ctx context.Context, ref record.Object, limit time.Duration) error {
	if err := c.patch(ctx, ref, `{"data": {"token": null}}`); err != nil {
		return err
	}
	return wait.For(ctx, limit, func(ctx context.Context) error {
		secret, err := c.Get(ctx, ref)
		if err != nil || secret == nil {
			return err
		}
		if token, _, _ := unstructured.NestedString(secret.Object, "data", "token"); token == "" {
			return fmt.Errorf("%s has no new token yet; see the log of kube-controller-manager", ref)
		}
		return nil
	})
}

// Roll evicts a pod within its budget, and waits until it is gone and its owner has as many that are ready as before.
func (c *Client) Roll(ctx context.Context, pod *corev1.Pod, limit time.Duration, task progress.Task) error {
	wanted := -1
	err := wait.Patiently(ctx, limit, func(ctx context.Context) (err error) {
		defer func() { task.Update(fmt.Sprint(pod.Namespace, "/", pod.Name)) }()
		all, err := c.Pods(ctx, pod.Namespace, "")
		if err != nil {
			return err
		}
		ready, old := 0, (*corev1.Pod)(nil)
		for _, other := range all {
			owner := metav1.GetControllerOf(other)
			if owner != nil && owner.UID == metav1.GetControllerOf(pod).UID && facts.PodReady(other) {
				ready++
			}
			if other.UID == pod.UID {
				old = other
			}
		}
		if wanted < 0 {
			wanted = ready
		}
		switch {
		case old != nil && old.DeletionTimestamp == nil:
			if err := c.evict(ctx, old); err != nil {
				return err
			}
			fallthrough
		case old != nil:
			return errors.New("it has not ended")
		case ready < wanted:
			return errors.New("its successor is not ready")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// RewriteSecrets has the API store each Secret under its present key, which it does even for a patch that changes nothing.
func (c *Client) RewriteSecrets(ctx context.Context, task progress.Task) error {
	secrets, err := list[metav1.PartialObjectMetadata](ctx, c, "secrets", "", metav1.ListOptions{})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, secret := range secrets {
		task.Update(fmt.Sprintf("%d of %d", i, len(secrets)))
		group.Go(func() error { return c.patch(ctx, secretRef(secret.Namespace, secret.Name), "{}") })
	}
	return group.Wait()
}
