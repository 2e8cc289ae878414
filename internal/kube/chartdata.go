package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/facts"
	"slipway/internal/record"
)

// A revision is one that Helm has stored of a release: gzipped JSON, in base64, in a Secret.
type revision struct {
	secret record.Object
	fields map[string]json.RawMessage
	// data are the objects of its manifest that hold data, and rest is the manifest without them.
	data []record.Object
	rest string
}

// ChartData returns the objects in a release's templates that hold data.
func (c *Client) ChartData(ctx context.Context, r record.Release) (refs []record.Object, err error) {
	revisions, err := c.readRevisions(ctx, r)
	for _, rev := range revisions {
		for _, ref := range rev.data {
			if !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	return refs, err
}

// KeepChartData marks those objects so that an upgrade spares them, even if the new chart drops them.
func (c *Client) KeepChartData(ctx context.Context, r record.Release) error {
	refs, err := c.ChartData(ctx, r)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		ref.Namespace = cmp.Or(ref.Namespace, r.Namespace)
		if err := c.patch(ctx, ref, `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`); err != nil {
			return err
		}
	}
	return nil
}

// DisownChartData takes those objects out of the release. An uninstall goes by the stored manifest alone,
// and does not look at the mark on the objects.
func (c *Client) DisownChartData(ctx context.Context, r record.Release) error {
	revisions, err := c.readRevisions(ctx, r)
	if err != nil {
		return err
	}
	for _, rev := range revisions {
		if len(rev.data) == 0 {
			continue
		}
		stored, err := rev.withoutData()
		if err != nil {
			return err
		}
		merge := fmt.Sprintf(`{"data": {"release": %q}}`, base64.StdEncoding.EncodeToString(stored))
		if err := c.patch(ctx, rev.secret, merge); err != nil {
			return err
		}
	}
	return nil
}

// readRevisions returns all that an uninstall or an upgrade may start from.
func (c *Client) readRevisions(ctx context.Context, r record.Release) (all []revision, err error) {
	selector := fmt.Sprintf("owner=helm,name=%s,status!=superseded", r.Name)
	secrets, err := list[corev1.Secret](ctx, c, "secrets", r.Namespace, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		rev, err := parseRevision(secret.Data["release"])
		rev.secret = secretRef(r.Namespace, secret.Name)
		if err != nil {
			return nil, fmt.Errorf("%s is not a Helm release that Slipway can read: %w", rev.secret, err)
		}
		all = append(all, rev)
	}
	return all, nil
}

func parseRevision(stored []byte) (rev revision, err error) {
	plain, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return rev, err
	}
	if err := json.NewDecoder(plain).Decode(&rev.fields); err != nil {
		return rev, err
	}
	var manifest string
	if text, has := rev.fields["manifest"]; has {
		err = json.Unmarshal(text, &manifest)
	}
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest))); err == nil; {
		var document []byte
		if document, err = documents.Read(); err == nil {
			err = rev.add(document)
		}
	}
	if errors.Is(err, io.EOF) {
		return rev, nil
	}
	return rev, err
}

// add files one document of the manifest under data or rest.
func (rev *revision) add(document []byte) error {
	var head metav1.PartialObjectMetadata
	if err := yaml.Unmarshal(document, &head); err != nil {
		return err
	}
	if facts.HoldsData(head.Kind) {
		ref := record.Object{APIVersion: head.APIVersion, Kind: head.Kind, Namespace: head.Namespace, Name: head.Name}
		rev.data = append(rev.data, ref)
	} else {
		rev.rest += "---\n" + string(document) + "\n"
	}
	return nil
}

// withoutData returns the revision as Helm stores it, with rest for its manifest.
func (rev revision) withoutData() ([]byte, error) {
	rev.fields["manifest"], _ = json.Marshal(rev.rest) // It is only text.
	var packed bytes.Buffer
	plain := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(plain).Encode(rev.fields), plain.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}
