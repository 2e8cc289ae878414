package facts

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway/internal/ports"
)

// OldDNSPolicies names the NetworkPolicies that may let lookups through to CoreDNS on port 5353, and would not on 53.
func OldDNSPolicies(policies []*networkingv1.NetworkPolicy) []string {
	var names []string
	for _, policy := range policies {
		var egress, ingress []networkingv1.NetworkPolicyPort
		for _, rule := range policy.Spec.Egress {
			egress = append(egress, rule.Ports...)
		}
		for _, rule := range policy.Spec.Ingress {
			ingress = append(ingress, rule.Ports...)
		}
		guardsCoreDNS := policy.Namespace == metav1.NamespaceSystem
		if allowsOnlyOldPort(egress) || guardsCoreDNS && allowsOnlyOldPort(ingress) {
			names = append(names, policy.Namespace+"/"+policy.Name)
		}
	}
	slices.Sort(names)
	return names
}

func allowsOnlyOldPort(allowed []networkingv1.NetworkPolicyPort) bool {
	return allows(allowed, ports.OldClusterDNS) && !allows(allowed, ports.DNS)
}

// allows reports whether a port is listed by its number, or within a range.
func allows(allowed []networkingv1.NetworkPolicyPort, number int32) bool {
	return slices.ContainsFunc(allowed, func(p networkingv1.NetworkPolicyPort) bool {
		if p.Port == nil || p.Port.Type != intstr.Int {
			return false
		}
		first, last := p.Port.IntVal, p.Port.IntVal
		if p.EndPort != nil {
			last = *p.EndPort
		}
		return first <= number && number <= last
	})
}
