package kubeadm

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/facts"
	"slipway/internal/spec"
)

// controlPlaneKey is that of the label, and of the taint, which kubeadm and Slipway both give such a Node.
const controlPlaneKey = "node-role.kubernetes.io/control-plane"

func (r *reading) readNode(m *Member, node *corev1.Node) {
	if ready, why := facts.NodeReady(node); !ready {
		r.obstacles.add(m.Name, "its Node is not Ready ("+why+"); mend it, or delete the Node")
	}
	if m.Internal = internalAddress(node); !m.Internal.IsValid() {
		r.obstacles.add(m.Name, "its Node has no internal IPv4 address; give its kubelet one with --node-ip")
	}
	r.readPodRange(m, node.Spec.PodCIDR)
	m.Labels, m.Schedulable = chosenLabels(node), m.Is(spec.ControlPlane)
	for _, taint := range node.Spec.Taints {
		prefix, _, _ := strings.Cut(taint.Key, "/")
		switch {
		case prefix == "node.kubernetes.io" || prefix == "node.cloudprovider.kubernetes.io":
			// Kubernetes sets and lifts these by itself.
		case m.Is(spec.ControlPlane) && taint.Key == controlPlaneKey && taint.Effect == corev1.TaintEffectNoSchedule:
			m.Schedulable = false
		default:
			m.Taints = append(m.Taints, taint.ToString())
		}
	}
}

// chosenLabels returns those that a person has set. A controller's labels stay on the Node, and stay the controller's.
func chosenLabels(node *corev1.Node) map[string]string {
	automatic := []string{
		controlPlaneKey, corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable,
		"beta.kubernetes.io/os", "beta.kubernetes.io/arch",
	}
	for _, entry := range node.ManagedFields {
		isPersons := strings.HasPrefix(entry.Manager, "kubectl") ||
			entry.Manager == "kubeadm" || entry.Manager == "kubelet"
		if !isPersons {
			automatic = append(automatic, labelsManagedIn(entry)...)
		}
	}
	labels := map[string]string{}
	for name, value := range node.Labels {
		if !slices.Contains(automatic, name) {
			labels[name] = value
		}
	}
	return labels
}

func labelsManagedIn(entry metav1.ManagedFieldsEntry) (names []string) {
	var fields struct {
		Metadata struct {
			Labels map[string]struct{} `json:"f:labels"`
		} `json:"f:metadata"`
	}
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) // The API server wrote it.
	}
	for field := range fields.Metadata.Labels {
		names = append(names, strings.TrimPrefix(field, "f:"))
	}
	return names
}

// noteAddOns names what runs in kube-system and stays the user's.
func (r *reading) noteAddOns() {
	var names []string
	for _, pod := range r.SystemPods {
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind != "Node" && owner.Kind != "Job" {
			names = append(names, strings.TrimSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"]))
		}
	}
	text := "the pod network, DNS, kube-proxy and all add-ons are left alone, and stay yours to upgrade"
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > 0 {
		text += "; in kube-system those are " + strings.Join(names, ", ")
	}
	r.note("%s", text)
	r.note("the packages of kubeadm, the kubelet, containerd and runc are left alone; " +
		"keep them until each node has been rebooted, since running pods use their programs")
}
