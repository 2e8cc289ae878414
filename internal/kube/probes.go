package kube

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/facts"
)

var passedProbe = regexp.MustCompile(`(?m)^prober_probe_total\{(.*probe_type="Readiness".*result="successful".*)\} `)

// PodsOn returns the pods of one Node.
func (c *Client) PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	return list[corev1.Pod](ctx, c, "pods", "", metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
}

// ProbedAgain returns nil once a Node's kubelet has found each of these pods ready since it started.
// The pods' own status cannot show that: it is the last kubelet's until the new one first reports.
func (c *Client) ProbedAgain(ctx context.Context, node string, pods []*corev1.Pod) error {
	metrics, err := c.Fetch(ctx, "/api/v1/nodes/"+node+"/proxy/metrics/probes")
	if err != nil {
		return fmt.Errorf("its kubelet's probes are unknown: %w", err)
	}
	passed := map[string]bool{}
	for _, labels := range samples(passedProbe, metrics) {
		passed[labels["pod_uid"]+"/"+labels["container"]] = true
	}
	now, err := c.PodsOn(ctx, node)
	if err != nil {
		return err
	}
	for _, pod := range now {
		isAwaited := slices.ContainsFunc(pods, func(before *corev1.Pod) bool { return before.UID == pod.UID })
		if !isAwaited || pod.DeletionTimestamp != nil || facts.Ended(pod) {
			continue
		}
		isUnprobed := func(container corev1.Container) bool {
			return container.ReadinessProbe != nil && !passed[string(pod.UID)+"/"+container.Name]
		}
		if slices.ContainsFunc(pod.Spec.Containers, isUnprobed) || !facts.PodReady(pod) {
			return fmt.Errorf("pod %s/%s has not been found ready again", pod.Namespace, pod.Name)
		}
	}
	return nil
}
