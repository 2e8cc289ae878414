package desired

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ownedAnnotation lists what Slipway set on a Node, so that it removes only that.
const ownedAnnotation = "slipway/owned"

// DrainedAnnotation marks a cordon that a drain has set, which the next run lifts if this one is killed.
const DrainedAnnotation = "slipway/drained"

// UninitialisedTaint keeps pods off a Node until a cloud's controller has taken it away.
const UninitialisedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// IsUninitialised reports whether a Node has that taint.
func IsUninitialised(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == UninitialisedTaint })
}

// A Node is Slipway's part of a Node object.
type Node struct {
	Name     string
	PodCIDRs []netip.Prefix
	// ProviderID is how a cloud's controller knows the machine. Like the ranges, it can be set only once.
	ProviderID string
	// Addresses are given to a new Node, so that no agent has to wait for the kubelet to report them.
	Addresses   []netip.Addr
	Labels      map[string]string
	Annotations map[string]string
	Taints      []corev1.Taint
	// FirstTaints are given to a new Node, for someone else to take away.
	FirstTaints []corev1.Taint
	Cordoned    bool
}

type owned struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Taints      []string `json:"taints,omitempty"`
	Cordon      bool     `json:"cordon,omitempty"`
}

// ApplyTo edits a Node to match, leaving alone what others set, and says what it changed.
func (n *Node) ApplyTo(live *corev1.Node) []string {
	var was, now owned
	_ = json.Unmarshal([]byte(live.Annotations[ownedAnnotation]), &was) // unreadable: nothing is ours to remove
	var changes []string
	say := func(format string, args ...any) { changes = append(changes, fmt.Sprintf(format, args...)) }

	live.Name = n.Name
	if live.Spec.PodCIDR == "" {
		for _, r := range n.PodCIDRs {
			live.Spec.PodCIDRs = append(live.Spec.PodCIDRs, r.String())
			live.Spec.PodCIDR = live.Spec.PodCIDRs[0]
			say("+ pod range %s", r)
		}
	}
	if live.Spec.ProviderID == "" && n.ProviderID != "" {
		live.Spec.ProviderID = n.ProviderID
		say("+ providerID %s", n.ProviderID)
	}
	now.Labels = syncMap("label", &live.Labels, n.Labels, was.Labels, say)
	now.Annotations = syncMap("annotation", &live.Annotations, n.Annotations, was.Annotations, say)
	now.Taints = syncTaints(&live.Spec.Taints, n.Taints, was.Taints, say)

	if _, drained := live.Annotations[DrainedAnnotation]; drained {
		delete(live.Annotations, DrainedAnnotation)
		live.Spec.Unschedulable = false
		say("- cordon, from a drain that a run left unfinished")
	}
	// A cordon that someone else set stays theirs.
	now.Cordon = n.Cordoned && (was.Cordon || !live.Spec.Unschedulable)
	switch {
	case n.Cordoned && !live.Spec.Unschedulable:
		live.Spec.Unschedulable = true
		say("+ cordon")
	case !n.Cordoned && was.Cordon && live.Spec.Unschedulable:
		live.Spec.Unschedulable = false
		say("- cordon")
	}

	list, _ := json.Marshal(now)
	if len(changes) == 0 && live.Annotations[ownedAnnotation] != string(list) {
		say("~ annotation %s", ownedAnnotation)
	}
	live.Annotations[ownedAnnotation] = string(list)
	return changes
}

func syncMap(kind string, live *map[string]string, want map[string]string, was []string, say func(string, ...any)) []string {
	if *live == nil {
		*live = map[string]string{}
	}
	for _, key := range was {
		_, wanted := want[key]
		if _, there := (*live)[key]; there && !wanted {
			delete(*live, key)
			say("- %s %s", kind, key)
		}
	}
	keys := slices.Sorted(maps.Keys(want))
	for _, key := range keys {
		if value, there := (*live)[key]; !there || value != want[key] {
			(*live)[key] = want[key]
			say("+ %s %s=%s", kind, key, want[key])
		}
	}
	return keys
}

func syncTaints(live *[]corev1.Taint, want []corev1.Taint, was []string, say func(string, ...any)) []string {
	id := func(t corev1.Taint) string { return t.Key + ":" + string(t.Effect) }
	var ids []string
	for _, t := range want {
		ids = append(ids, id(t))
		i := slices.IndexFunc(*live, func(l corev1.Taint) bool { return id(l) == id(t) })
		switch {
		case i < 0:
			*live = append(*live, t)
		case (*live)[i].Value != t.Value:
			(*live)[i].Value = t.Value
		default:
			continue
		}
		say("+ taint %s", t.ToString())
	}
	*live = slices.DeleteFunc(*live, func(t corev1.Taint) bool {
		drop := slices.Contains(was, id(t)) && !slices.Contains(ids, id(t))
		if drop {
			say("- taint %s", t.ToString())
		}
		return drop
	})
	slices.Sort(ids)
	return ids
}
