package kube

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/record"
)

// RolledOut returns nil once all of a Deployment's replicas are new and available, and otherwise what holds it up.
func (c *Client) RolledOut(ctx context.Context, ref record.Object) error {
	u, err := c.Get(ctx, ref)
	if err != nil {
		return err
	}
	d, err := typed[appsv1.Deployment](u)
	if err != nil {
		return err
	}
	if d == nil {
		return fmt.Errorf("%s does not exist", ref)
	}
	want, status := *d.Spec.Replicas, d.Status
	if status.ObservedGeneration >= d.Generation && status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want {
		return nil
	}
	text := fmt.Sprintf("%s has %d of %d replicas available", ref, min(status.AvailableReplicas, status.UpdatedReplicas), want)
	pods, err := list[corev1.Pod](ctx, c, "pods", d.Namespace, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if why := Trouble(pod); why != "" {
			return fmt.Errorf("%s; pod %s: %s", text, pod.Name, why)
		}
	}
	return fmt.Errorf("%s", text)
}

// Trouble says why a pod is not running, if it says so itself.
func Trouble(pod *corev1.Pod) string {
	for _, s := range pod.Status.ContainerStatuses {
		if s.State.Waiting != nil {
			return cmp.Or(s.State.Waiting.Message, s.State.Waiting.Reason)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Status == corev1.ConditionFalse && c.Message != "" {
			return c.Message
		}
	}
	return ""
}
