package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// rootCA is the ConfigMap in each namespace from which pods take the cluster's CA.
const rootCA = "kube-root-ca.crt"

// Published returns nil once every namespace offers its pods a certificate.
func (c *Client) Published(ctx context.Context, certificate string) error {
	all, err := list[corev1.ConfigMap](ctx, c, "configmaps", "", metav1.ListOptions{FieldSelector: "metadata.name=" + rootCA})
	for _, published := range all {
		if published.DeletionTimestamp == nil && !strings.Contains(published.Data["ca.crt"], certificate) {
			return fmt.Errorf("namespace %s does not have the new CA yet", published.Namespace)
		}
	}
	return err
}

// PodsWithCA returns the living pods that were given the cluster's CA before a time.
func (c *Client) PodsWithCA(ctx context.Context, before time.Time) ([]*corev1.Pod, error) {
	pods, err := c.Pods(ctx, "", "")
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return ended(pod) || pod.Spec.NodeName == "" || !pod.CreationTimestamp.Time.Before(before) || !slices.ContainsFunc(pod.Spec.Volumes, holdsCA)
	}), err
}

func holdsCA(v corev1.Volume) bool {
	return v.ConfigMap != nil && v.ConfigMap.Name == rootCA || v.Projected != nil &&
		slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.ConfigMap != nil && s.ConfigMap.Name == rootCA })
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Rollable reports whether a controller would put a pod back, with no work lost.
func Rollable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind != "Job" && owner.Kind != "Node"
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
			if owner := metav1.GetControllerOf(other); owner != nil && owner.UID == metav1.GetControllerOf(pod).UID && other.DeletionTimestamp == nil &&
				slices.ContainsFunc(other.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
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
		group.Go(func() error {
			ref := record.Object{APIVersion: "v1", Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name}
			return ignoreNotFound(c.on(ctx, ref, func(ctx context.Context, r dynamic.ResourceInterface) error {
				_, err := r.Patch(ctx, ref.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
				return err
			}))
		})
	}
	return group.Wait()
}
