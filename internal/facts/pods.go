package facts

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RootCA is the ConfigMap in each namespace from which pods take the cluster's CA.
const RootCA = "kube-root-ca.crt"

// PodNames returns each pod's namespace and name.
func PodNames(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return names
}

// Ended reports whether all of a pod's containers have stopped for good.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodReady reports whether a pod takes requests.
func PodReady(pod *corev1.Pod) bool {
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, isReady)
}

// Bare reports whether a pod runs without a controller, so that evicting it would lose it for good.
func Bare(pod *corev1.Pod) bool {
	return metav1.GetControllerOf(pod) == nil && !Ended(pod) && pod.DeletionTimestamp == nil
}

// BarePodsError is the refusal to drain a node that has these pods.
func BarePodsError(pods []*corev1.Pod) error {
	return fmt.Errorf("a drain would lose these pods for good, since no controller would put them back: %s; "+
		"delete them, or add --evict-bare-pods", strings.Join(PodNames(pods), ", "))
}

// Replaceable reports whether a controller would put a pod back, with no work lost.
func Replaceable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind != "Job" && owner.Kind != "Node"
}

// MountsCA reports whether a pod was given the cluster's CA.
func MountsCA(pod *corev1.Pod) bool {
	isMounted := func(v corev1.Volume) bool { return v.ConfigMap != nil && v.ConfigMap.Name == RootCA }
	isProjected := func(s corev1.VolumeProjection) bool { return s.ConfigMap != nil && s.ConfigMap.Name == RootCA }
	return slices.ContainsFunc(pod.Spec.Volumes, isMounted) || projects(pod, isProjected)
}

// MountsToken reports whether a pod was given a service-account token by its kubelet.
func MountsToken(pod *corev1.Pod) bool {
	return projects(pod, func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil })
}

func projects(pod *corev1.Pod, match func(corev1.VolumeProjection) bool) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, match)
	})
}

// ContainersReady reports whether a pod's kubelet last found it ready. Unlike PodReady, that outlasts a silent kubelet.
func ContainersReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.ContainersReady && c.Status == corev1.ConditionTrue
	})
}
