package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"slipway/internal/record"
)

// revisions returns the Secrets in which Helm keeps a release's revisions of some statuses.
func (c *Client) revisions(ctx context.Context, r record.Release, statuses string) ([]*metav1.PartialObjectMetadata, error) {
	return list[metav1.PartialObjectMetadata](ctx, c, "secrets", r.Namespace,
		metav1.ListOptions{LabelSelector: fmt.Sprintf("owner=helm,name=%s,status in (%s)", r.Name, statuses)})
}

// Deployed reports whether Helm has a deployed revision of a release.
func (c *Client) Deployed(ctx context.Context, r record.Release) (bool, error) {
	found, err := c.revisions(ctx, r, "deployed")
	return len(found) > 0, err
}

// DropPending forgets a revision that a killed Helm left half made, and that would block every later one.
func (c *Client) DropPending(ctx context.Context, r record.Release) error {
	found, err := c.revisions(ctx, r, "pending-install,pending-upgrade")
	for _, secret := range found {
		if err := c.Delete(ctx, record.Object{APIVersion: "v1", Kind: "Secret", Namespace: r.Namespace, Name: secret.Name}); err != nil {
			return err
		}
	}
	return err
}

// RetainVolumes keeps the data behind a release's claims, which Helm deletes with the release.
func (c *Client) RetainVolumes(ctx context.Context, r record.Release) error {
	claims, err := list[corev1.PersistentVolumeClaim](ctx, c, "persistentvolumeclaims", "", metav1.ListOptions{})
	for _, claim := range claims {
		owner := record.Release{Name: claim.Annotations["meta.helm.sh/release-name"], Namespace: claim.Annotations["meta.helm.sh/release-namespace"]}
		if owner != r || claim.Spec.VolumeName == "" {
			continue
		}
		volume := record.Object{APIVersion: "v1", Kind: "PersistentVolume", Name: claim.Spec.VolumeName}
		if err := c.on(ctx, volume, func(ctx context.Context, volumes dynamic.ResourceInterface) error {
			_, err := volumes.Patch(ctx, volume.Name, types.MergePatchType, []byte(`{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`), metav1.PatchOptions{})
			return err
		}); err != nil {
			return err
		}
	}
	return err
}
