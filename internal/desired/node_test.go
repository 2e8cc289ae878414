package desired

import (
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func apply(t *testing.T, n Node, live *corev1.Node) {
	t.Helper()
	n.ApplyTo(live)
	if again := n.ApplyTo(live); len(again) > 0 {
		t.Errorf("a second apply changes %q", again)
	}
}

func TestANodeLosesOnlyWhatSlipwaySet(t *testing.T) {
	live := new(corev1.Node)
	apply(t, Node{PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.1.0/24")}, Labels: map[string]string{"tier": "web", "role": ""}, Annotations: map[string]string{"note": "x"},
		Taints: []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}, {Key: "team", Value: "a", Effect: "NoSchedule"}}}, live)
	live.Labels["theirs"], live.Annotations["theirs"] = "1", "1"
	live.Spec.Taints = append(live.Spec.Taints, corev1.Taint{Key: "gpu", Effect: "NoExecute"})

	apply(t, Node{PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.2.0/24")}, Labels: map[string]string{"role": ""},
		Taints: []corev1.Taint{{Key: "team", Value: "b", Effect: "NoSchedule"}}}, live)
	delete(live.Annotations, ownedAnnotation)
	got := fmt.Sprint(live.Labels, live.Annotations, live.Spec.PodCIDRs)
	for _, taint := range live.Spec.Taints {
		got += " " + taint.ToString()
	}
	if want := "map[role: theirs:1] map[theirs:1] [10.244.1.0/24] team=b:NoSchedule gpu:NoExecute"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestACordonStaysWithWhoeverSetIt(t *testing.T) {
	for _, theirs := range []bool{false, true} {
		live := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: theirs}}
		if apply(t, Node{Cordoned: true}, live); !live.Spec.Unschedulable {
			t.Error("not cordoned")
		}
		if apply(t, Node{}, live); live.Spec.Unschedulable != theirs {
			t.Errorf("cordoned by someone else: %t, and now: %t", theirs, live.Spec.Unschedulable)
		}
	}
}
