package kube

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NetworkPolicies returns those of all namespaces.
func (c *Client) NetworkPolicies(ctx context.Context) ([]*networkingv1.NetworkPolicy, error) {
	resource := networkingv1.SchemeGroupVersion.WithResource("networkpolicies")
	return listResource[networkingv1.NetworkPolicy](ctx, c, resource, "", metav1.ListOptions{})
}
