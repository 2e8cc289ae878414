package render

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/desired"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// A placement is where a service's pods go. The zero value is any node.
type placement struct {
	Hosts       []*topology.Host
	Selector    map[string]string
	Tolerations []corev1.Toleration
	Replicas    int
	// role is the one that Selector asks for. It is empty for a selector of the user's.
	role spec.Role
}

// admits reports whether a node needs the service's image. One that is cordoned now may take its pods later,
// and someone may give any node the labels of the user's selector.
func (p placement) admits(h *topology.Host) bool { return p.role == "" || h.Is(p.role) }

// place chooses the nodes that match the user's selector, or else those of the first role that has any.
func (c *cluster) place(p spec.Placement, roles ...spec.Role) placement {
	var out placement
	if len(p.Selector) > 0 {
		out = c.selectNodes(p.Selector)
	}
	for _, role := range roles {
		if len(p.Selector) == 0 && len(out.Hosts) == 0 {
			out = c.selectNodes(map[string]string{roleLabel + string(role): ""})
			out.role = role
		}
	}
	out.Replicas = cmp.Or(p.Replicas, len(out.Hosts))
	return out
}

func (c *cluster) selectNodes(selector map[string]string) placement {
	out := placement{Selector: selector}
	for _, h := range c.nodes {
		if node := c.node(h); !cordoned(h) && matches(selector, node) {
			out.Hosts = append(out.Hosts, h)
			out.tolerate(node.Taints)
		}
	}
	return out
}

func matches(selector map[string]string, node *desired.Node) bool {
	labels := map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux"}
	maps.Copy(labels, node.Labels)
	for key, want := range selector {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// tolerate lets a service onto nodes that were tainted to keep everything else off.
func (p *placement) tolerate(taints []corev1.Taint) {
	for _, taint := range taints {
		t := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		if !slices.Contains(p.Tolerations, t) {
			p.Tolerations = append(p.Tolerations, t)
		}
	}
}
