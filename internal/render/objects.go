package render

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/lru"

	"slipway/internal/desired"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/spec"
)

func (c *cluster) access(state *desired.State) error {
	return c.addTemplate(state, desired.Access, "access.yaml", struct {
		Admins        string
		Network       spec.PodNetwork
		PublishesKeys bool
	}{pki.AdminGroup, c.Spec.Kubernetes.PodNetwork, c.Spec.API.ServiceAccountIssuer != ""})
}

// AccessBindings returns those of the access rules that any cluster may have, whatever its pod network.
func AccessBindings() (refs []record.Object) {
	for _, name := range []string{
		pki.AdminGroup, "slipway:apiserver-to-kubelet", "slipway:kubelet-renewal", "slipway:kube-proxy",
		"slipway:issuer-discovery",
	} {
		refs = append(refs,
			record.Object{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRoleBinding", Name: name})
	}
	return refs
}

// image returns an image's name, which is the same on every architecture.
func (c *cluster) image(component string) (string, error) {
	for ref, s := range c.Software {
		if ref.Component == component {
			return s.Image, nil
		}
	}
	return "", fmt.Errorf("no node has the image of %s: add a node that may run it", component)
}

func (c *cluster) addTemplate(state *desired.State, group, name string, data any) error {
	text, err := c.templates.run(name, data)
	if err != nil {
		return err
	}
	objects, known := parsedTemplates.Get(text)
	if !known {
		if objects, err = parseObjects("", text); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		parsedTemplates.Add(text, objects)
	}
	for _, o := range objects.([]desired.Object) {
		state.Objects = append(state.Objects, desired.Object{Unstructured: o.DeepCopy(), Group: group})
	}
	return nil
}

// parsedTemplates has the objects of recent texts, which each round of a run would otherwise parse again.
var parsedTemplates = lru.New(64)

func parseObjects(group, text string) ([]desired.Object, error) {
	var objects []desired.Object
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var items []unstructured.Unstructured
		if err == nil {
			items, err = parseDocument(document)
		}
		for i := 0; i < len(items) && err == nil; i++ {
			err = seal(&items[i])
			objects = append(objects, desired.Object{Unstructured: &items[i], Group: group})
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// parseDocument returns one object, a List's items, or none for a document of comments.
func parseDocument(document []byte) ([]unstructured.Unstructured, error) {
	var u unstructured.Unstructured
	if err := yaml.UnmarshalStrict(document, &u.Object); err != nil || u.Object == nil {
		return nil, err
	}
	if !u.IsList() {
		return []unstructured.Unstructured{u}, nil
	}
	list, err := u.ToList()
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// seal puts an object in the form that the API gives back, and notes its hash.
func seal(u *unstructured.Unstructured) error {
	if u.GetAPIVersion() == "" || u.GetKind() == "" || u.GetName() == "" {
		return errors.New("a Kubernetes object needs apiVersion, kind and metadata.name")
	}
	// An object that was exported from a cluster brings these along.
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	data, err := u.MarshalJSON()
	if err != nil {
		return err
	}
	if u.GetKind() == "Secret" {
		values, _, _ := unstructured.NestedMap(u.Object, "data")
		plain, _, err := unstructured.NestedNullCoercingStringMap(u.Object, "stringData")
		if err != nil {
			return fmt.Errorf("the stringData of Secret %s must be text: quote its values", u.GetName())
		}
		values = maps.Collect(maps.All(values))
		for key, value := range plain {
			values[key] = base64.StdEncoding.EncodeToString([]byte(value))
		}
		u.Object["data"] = values
		delete(u.Object, "stringData")
		// A hash of the values would let anyone who sees it test guesses; they are compared directly.
		data = fmt.Append(nil, slices.Sorted(maps.Keys(values)), u.GetLabels(), u.GetAnnotations())
	}
	annotations, _, err := unstructured.NestedNullCoercingStringMap(u.Object, "metadata", "annotations")
	if err != nil {
		return fmt.Errorf("the annotations of %s %s must be text: quote their values", u.GetKind(), u.GetName())
	}
	sum := sha256.Sum256(data)
	annotations = maps.Collect(maps.All(annotations))
	annotations[desired.HashAnnotation] = hex.EncodeToString(sum[:8])
	u.SetAnnotations(annotations)
	return nil
}
