package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/progress"
	"slipway/internal/wait"
)

// A Drain empties a Node.
type Drain struct {
	Node string
	// Dead is set when no kubelet is there to confirm that an evicted pod has ended.
	Dead bool
	// EvictBarePods lets pods without a controller go, for good.
	EvictBarePods bool
	Limit         time.Duration
}

// Drain cordons a Node and evicts its pods within their disruption budgets. If it cannot finish,
// it names a pod, and lifts the cordon unless that was there before.
func (c *Client) Drain(ctx context.Context, d Drain, task progress.Task) error {
	node, err := c.Node(ctx, d.Node)
	if err != nil || node == nil {
		return err
	}
	if !node.Spec.Unschedulable {
		if err := c.patchNode(ctx, d.Node, `{"metadata": {"annotations": {%q: "true"}}, "spec": {"unschedulable": true}}`); err != nil {
			return err
		}
	}
	err = wait.For(ctx, d.Limit, func(ctx context.Context) error {
		err := c.controllersSeeCordon(ctx, d.Node)
		if err == nil {
			err = c.evictAll(ctx, d)
		}
		if err != nil {
			task.Update(err.Error())
		}
		return err
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	remedy := "make room for the pod elsewhere, or loosen its budget"
	if errors.Is(err, errNoController) {
		remedy = "see `slipway exec --role control-plane -- journalctl -u kube-controller-manager -n 30`"
	}
	if errors.Is(err, errBarePods) {
		return errors.Join(err, c.Uncordon(ctx, d.Node))
	}
	err = fmt.Errorf("%w; the node was not removed or restarted: %s, and run this again", err, remedy)
	return errors.Join(err, c.Uncordon(ctx, d.Node))
}

var (
	errNoController = errors.New("no controller manager is at work yet")
	errBarePods     = errors.New("the node was not removed or restarted")
)

// controllersSeeCordon returns nil once the controller manager has answered a Node's cordon with its taint.
// After a restart it is healthy long before it leads again. A pod that is evicted meanwhile stays
// in its Services' endpoints, where requests to it fail, and gets no replacement.
func (c *Client) controllersSeeCordon(ctx context.Context, name string) error {
	node, err := c.Node(ctx, name)
	if err != nil || node == nil {
		return err
	}
	marksCordon := func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable }
	if !slices.ContainsFunc(node.Spec.Taints, marksCordon) {
		return errNoController
	}
	return nil
}

// Uncordon lifts a cordon that Drain has set. The user's own stays.
func (c *Client) Uncordon(ctx context.Context, name string) error {
	node, err := c.Node(ctx, name)
	if err != nil || node == nil || node.Annotations[desired.DrainedAnnotation] == "" {
		return err
	}
	return c.patchNode(ctx, name, `{"metadata": {"annotations": {%q: null}}, "spec": {"unschedulable": false}}`)
}

func (c *Client) patchNode(ctx context.Context, name, patch string) error {
	return c.on(ctx, NodeRef(name), func(ctx context.Context, nodes dynamic.ResourceInterface) error {
		_, err := nodes.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, patch, desired.DrainedAnnotation), metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
}

// evictAll makes one pass, and returns nil only if no pod is left.
func (c *Client) evictAll(ctx context.Context, d Drain) error {
	pods, err := c.PodsOn(ctx, d.Node)
	if err != nil {
		return err
	}
	// One may have come since the plan was made.
	bare := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !facts.Bare(pod) })
	if len(bare) > 0 && !d.EvictBarePods {
		return wait.Final(fmt.Errorf("%w: %w", errBarePods, facts.BarePodsError(bare)))
	}
	var leaving []*corev1.Pod
	for _, pod := range pods {
		owner := metav1.GetControllerOf(pod)
		switch {
		case facts.Ended(pod):
		case owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node"):
		case d.Dead && pod.DeletionTimestamp != nil:
		default:
			leaving = append(leaving, pod)
		}
	}
	var ending, refused error
	for _, pod := range leaving {
		ending = fmt.Errorf("pod %s/%s has not ended", pod.Namespace, pod.Name)
		if pod.DeletionTimestamp == nil {
			if err := c.evict(ctx, pod); err != nil {
				refused = fmt.Errorf("pod %s/%s cannot be evicted: %w", pod.Namespace, pod.Name, err)
			}
		}
	}
	if refused != nil {
		return refused
	}
	return ending
}

func (c *Client) evict(ctx context.Context, pod *corev1.Pod) error {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
	if err != nil {
		return err
	}
	err = c.once(ctx, func(ctx context.Context, s *server) error {
		return s.rest.Post().AbsPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "eviction").
			SetHeader("Content-Type", "application/json").Body(body).MaxRetries(0).Do(ctx).Error()
	})
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return fmt.Errorf("%s", strings.Replace(cause.Message, "The disruption", "the disruption", 1))
	}
	return ignoreNotFound(err)
}

func budgetRefusal(err error) bool {
	return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
}
