package facts

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Workload is how far a Deployment, StatefulSet or DaemonSet has come.
type Workload struct {
	Wanted, Available int64
	// Current is set when every pod is of the newest template.
	Current bool
}

// IsWorkload reports whether objects of a kind keep pods running.
func IsWorkload(kind string) bool {
	return kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet"
}

// WorkloadOf reads a workload's status. One that does not exist has nothing available.
func WorkloadOf(u *unstructured.Unstructured) Workload {
	if u == nil {
		return Workload{Wanted: 1}
	}
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(u.Object, path...)
		return n
	}
	w := Workload{Wanted: number("spec", "replicas"), Available: number("status", "availableReplicas")}
	updated, all := number("status", "updatedReplicas"), number("status", "replicas")
	if u.GetKind() == "DaemonSet" {
		w = Workload{Wanted: number("status", "desiredNumberScheduled"), Available: number("status", "numberAvailable")}
		updated, all = number("status", "updatedNumberScheduled"), w.Wanted
	}
	manual, _, _ := unstructured.NestedString(u.Object, "spec", "updateStrategy", "type")
	w.Current = number("status", "observedGeneration") >= u.GetGeneration() && (manual == "OnDelete" || updated == w.Wanted && all == w.Wanted)
	return w
}

// PodSpecOf returns the spec of a workload's pods.
func PodSpecOf(u *unstructured.Unstructured) corev1.PodSpec {
	var spec corev1.PodSpec
	fields, _, _ := unstructured.NestedMap(u.Object, "spec", "template", "spec")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec) // The API has validated it.
	return spec
}

// Unready says why an object does not work yet, or is empty. Kinds without a status work at once.
func Unready(u *unstructured.Unstructured) string {
	switch kind := u.GetKind(); {
	case IsWorkload(kind):
		if w := WorkloadOf(u); w.Available < w.Wanted {
			return fmt.Sprintf("has %d of %d replicas available", w.Available, w.Wanted)
		} else if !w.Current {
			return "is still rolling out"
		}
	case kind == "Service":
		serviceType, _, _ := unstructured.NestedString(u.Object, "spec", "type")
		addresses, _, _ := unstructured.NestedSlice(u.Object, "status", "loadBalancer", "ingress")
		if serviceType == string(corev1.ServiceTypeLoadBalancer) && len(addresses) == 0 {
			return "has no address yet; services.loadBalancer.addresses may all be taken"
		}
	case kind == "PersistentVolumeClaim":
		// A claim on a class may wait for its first pod.
		volume, _, _ := unstructured.NestedString(u.Object, "spec", "volumeName")
		if phase, _, _ := unstructured.NestedString(u.Object, "status", "phase"); volume != "" && phase != "Bound" {
			return "is not bound to " + volume
		}
	}
	return ""
}
