package render

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/desired"
	"slipway/internal/pki"
	"slipway/internal/release"
	"slipway/internal/topology"
)

func (c *cluster) objects(state *desired.State) error {
	return errors.Join(
		c.addTemplate(state, desired.Access, "access.yaml", pki.AdminGroup),
		c.coreDNS(state),
	)
}

func (c *cluster) coreDNS(state *desired.State) error {
	forwards := slices.ContainsFunc(c.nodes, func(h *topology.Host) bool { return h.Facts != nil && len(h.Facts.NameServers) > 0 })
	if !forwards {
		state.Notes = append(state.Notes, "no node has a name server that pods can reach, so CoreDNS answers only the cluster's own names")
	}
	return c.addTemplate(state, desired.DNS, "coredns.yaml", struct {
		Image, Domain      string
		Address            netip.Addr
		Replicas           int
		Forwards, Anywhere bool
	}{c.image(release.CoreDNS), c.Spec.Kubernetes.DNSDomain, c.DNSServiceIP(), min(2, len(c.nodes)), forwards, c.workloadNodes == 0})
}

// image returns an image's name, which is the same on every architecture.
func (c *cluster) image(component string) string {
	for ref, s := range c.Software {
		if ref.Component == component {
			return s.Image
		}
	}
	return ""
}

func (c *cluster) addTemplate(state *desired.State, group, name string, data any) error {
	text, err := c.templates.run(name, data)
	if err != nil {
		return err
	}
	objects, err := parseObjects(group, text)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	state.Objects = append(state.Objects, objects...)
	return nil
}

func parseObjects(group, text string) ([]desired.Object, error) {
	var objects []desired.Object
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var u *unstructured.Unstructured
		if err := documents.Decode(&u); err == io.EOF {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if u == nil {
			continue
		}
		data, err := u.MarshalJSON()
		if err != nil {
			return nil, err
		}
		// A hash of a Secret would let anyone who sees it test guesses; its keys say enough.
		if secrets, _, _ := unstructured.NestedMap(u.Object, "data"); u.GetKind() == "Secret" {
			data = fmt.Append(nil, slices.Sorted(maps.Keys(secrets)), u.GetLabels(), u.GetAnnotations())
		}
		sum := sha256.Sum256(data)
		if err := unstructured.SetNestedField(u.Object, hex.EncodeToString(sum[:8]), "metadata", "annotations", desired.HashAnnotation); err != nil {
			return nil, err
		}
		objects = append(objects, desired.Object{Unstructured: u, Group: group})
	}
}
