package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
		if err := c.Delete(ctx, secretRef(r.Namespace, secret.Name)); err != nil {
			return err
		}
	}
	return err
}
