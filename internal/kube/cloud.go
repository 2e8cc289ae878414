package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/facts"
	"slipway/internal/record"
)

// cleanupFinalizer keeps a Service until the cloud's controller has deleted its load balancer.
const cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// LoadBalancers returns the Services that the cloud's controller serves. One with a class is another controller's.
func (c *Client) LoadBalancers(ctx context.Context) (refs []record.Object, err error) {
	services, err := list[corev1.Service](ctx, c, "services", "", metav1.ListOptions{})
	for _, s := range services {
		hasBalancer := s.Spec.Type == corev1.ServiceTypeLoadBalancer || slices.Contains(s.Finalizers, cleanupFinalizer)
		if hasBalancer && s.Spec.LoadBalancerClass == nil {
			refs = append(refs, record.Object{APIVersion: "v1", Kind: "Service", Namespace: s.Namespace, Name: s.Name})
		}
	}
	return refs, err
}

// CloudDisks returns those of a CSI driver's PersistentVolumes.
func (c *Client) CloudDisks(ctx context.Context, driver string) (disks []facts.CloudDisk, err error) {
	volumes, err := list[corev1.PersistentVolume](ctx, c, "persistentvolumes", "", metav1.ListOptions{})
	for _, v := range volumes {
		if v.Spec.CSI == nil || v.Spec.CSI.Driver != driver {
			continue
		}
		disk := facts.CloudDisk{ID: v.Spec.CSI.VolumeHandle, Size: v.Spec.Capacity.Storage().String()}
		if claim := v.Spec.ClaimRef; claim != nil {
			disk.Claim = claim.Namespace + "/" + claim.Name
		}
		disks = append(disks, disk)
	}
	return disks, err
}
