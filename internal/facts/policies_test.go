package facts

import (
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestOldDNSPolicies(t *testing.T) {
	for _, c := range []struct {
		namespace, spec string
		wouldBreak      bool
	}{
		{"shop", "{egress: [{ports: [{port: 5353, protocol: UDP}]}]}", true},
		{"shop", "{egress: [{ports: [{port: 1024, endPort: 65535}]}]}", true},
		{"shop", "{egress: [{ports: [{port: 5353}]}, {ports: [{port: 53}]}]}", false},
		{"shop", "{egress: [{ports: [{port: dns}, {protocol: UDP}]}]}", false},
		{"shop", "{policyTypes: [Egress]}", false},
		{"shop", "{ingress: [{ports: [{port: 5353}]}]}", false},
		{"kube-system", "{ingress: [{ports: [{port: 5353}]}]}", true},
	} {
		policy := new(networkingv1.NetworkPolicy)
		policy.Namespace = c.namespace
		if err := yaml.Unmarshal([]byte(c.spec), &policy.Spec); err != nil {
			t.Fatal(err)
		}
		if named := OldDNSPolicies([]*networkingv1.NetworkPolicy{policy}); (len(named) > 0) != c.wouldBreak {
			t.Errorf("%+v: got %q", c, named)
		}
	}
}
