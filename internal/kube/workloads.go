package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"slipway/internal/facts"
	"slipway/internal/record"
)

// ErrExited is part of the error of a workload one of whose pods has exited and said why.
var ErrExited = errors.New("it has exited")

// Works returns nil once an object does its job, and otherwise what holds it up.
func (c *Client) Works(ctx context.Context, ref record.Object) error {
	u, err := c.Get(ctx, ref)
	if err != nil {
		return err
	}
	if u == nil {
		return fmt.Errorf("%s does not exist", ref)
	}
	why := facts.Unready(u)
	if why == "" {
		return nil
	}
	if selector, _, _ := unstructured.NestedStringMap(u.Object, "spec", "selector", "matchLabels"); len(selector) > 0 {
		pods, _ := c.Pods(ctx, u.GetNamespace(), labels.FormatLabels(selector)) // they only add detail
		for _, pod := range pods {
			if words := lastWords(pod); words != "" {
				return fmt.Errorf("%s %s; pod %s: %w, saying: %s", ref, why, pod.Name, ErrExited, words)
			}
			if trouble := Trouble(pod); trouble != "" {
				return fmt.Errorf("%s %s; pod %s: %s", ref, why, pod.Name, trouble)
			}
		}
	}
	return fmt.Errorf("%s %s", ref, why)
}

// Pods returns a namespace's pods that match a label selector.
func (c *Client) Pods(ctx context.Context, namespace, selector string) ([]*corev1.Pod, error) {
	return list[corev1.Pod](ctx, c, "pods", namespace, metav1.ListOptions{LabelSelector: selector})
}

// Fetch gets a path of the API once.
func (c *Client) Fetch(ctx context.Context, path string) (body []byte, err error) {
	err = c.once(ctx, func(ctx context.Context, s *server) (err error) {
		body, err = s.rest.Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
		return err
	})
	return body, err
}

// lastWords returns the termination message of a container that has exited and is not ready again.
func lastWords(pod *corev1.Pod) string {
	for _, s := range pod.Status.ContainerStatuses {
		if last := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); last != nil && !s.Ready {
			return strings.Join(strings.Fields(last.Message), " ")
		}
	}
	return ""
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
