package kubeadm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/ports"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// CheckSpec refuses a spec under which the cluster would lose something by its adoption. It may be older than
// the cluster's last change, or not come from Spec at all. The notes name the settings that it changes.
func (c *Cluster) CheckSpec(t *topology.Cluster, nodes map[string]*corev1.Node) (notes []string, err error) {
	var problems, changes remarks
	for _, h := range t.Hosts {
		i := slices.IndexFunc(c.Members, func(m *Member) bool { return m.Name == h.Name })
		if i < 0 {
			problems.add(h.Name, "it is not in the cluster; take it out of the spec, and add it after the adoption")
			continue
		}
		problems.addAll(h.Name, c.Members[i].misfits(t, h, nodes[h.Node]))
		lacking, changed := c.Members[i].Settings.Compare(h.Settings)
		for _, name := range lacking {
			problems.add(h.Name, "it has "+name+" now, which the spec lacks; "+
				"keep it as `slipway adopt` prints it, and remove it after the adoption")
		}
		for _, name := range changed {
			changes.add(h.Name, "the spec gives "+name+" another value than it has now")
		}
		_, keepsIssuer := h.Settings.APIServer.Flags["service-account-issuer"]
		if h.Is(spec.ControlPlane) && t.Spec.API.ServiceAccountIssuer != "" && !keepsIssuer {
			problems.add("", "kubeadm's API servers would refuse the tokens of a new issuer; "+
				"set api.serviceAccountIssuer after the adoption")
		}
	}
	for _, name := range append([]string{c.Endpoint}, c.Names...) {
		isKept := func(kept string) bool { return strings.EqualFold(kept, name) }
		if name != "" && !slices.ContainsFunc(t.APINames, isKept) {
			problems.add("", "the API answers to "+name+" now; list that under api.extraNames")
		}
	}
	if lines := problems.lines(); len(lines) > 0 {
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	return changes.lines(), nil
}

// misfits says how a host's place in the spec differs from the one that it has. node is nil for a host without one.
func (m *Member) misfits(t *topology.Cluster, h *topology.Host, node *corev1.Node) (problems []string) {
	isNode := m.Is(ports.NodeRoles()...)
	sameRoles := h.Is(spec.ControlPlane) == m.Is(spec.ControlPlane) && h.Is(spec.Etcd) == m.Is(spec.Etcd)
	if !sameRoles || h.IsNode() != isNode || h.Is(spec.LB, spec.DNS) {
		problems = append(problems, fmt.Sprintf("it has the roles %v now; give it others after the adoption", m.Roles))
	}
	if node == nil || !isNode {
		return problems
	}
	if address := h.On(t.Spec.ServiceNetworks.Kubelet); address != m.Internal {
		problems = append(problems,
			fmt.Sprintf("its Node is at %s, and would move to %s; set its internalAddress", m.Internal, address))
	}
	if have, ours := fmt.Sprint(node.Spec.PodCIDRs), fmt.Sprint(t.PodRanges(h)); m.PodCIDR.IsValid() && have != ours {
		problems = append(problems, fmt.Sprintf("its pod ranges are %s, and Slipway pairs them as %s, so a new Node "+
			"could get the same; drain and delete the Node, and add its host after the adoption", have, ours))
	}
	return problems
}
