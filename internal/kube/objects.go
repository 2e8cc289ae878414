package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"slipway/internal/desired"
	"slipway/internal/record"
)

const (
	fieldManager = "slipway"
	parallel     = 16
)

// resource finds where the API serves an object's kind.
func (c *Client) resource(ctx context.Context, s *server, ref record.Object) (dynamic.ResourceInterface, error) {
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	key := ref.APIVersion + "/" + ref.Kind
	if _, known := c.resources.Load(key); !known {
		if err := c.discover(ctx, s, version); err != nil {
			return nil, err
		}
	}
	found, known := c.resources.Load(key)
	if !known {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: version.Group, Resource: "kind"}, ref.Kind)
	}
	served := found.(metav1.APIResource)
	if !served.Namespaced {
		return s.Resource(version.WithResource(served.Name)), nil
	}
	if ref.Namespace == "" {
		ref.Namespace = metav1.NamespaceDefault
	}
	return s.Resource(version.WithResource(served.Name)).Namespace(ref.Namespace), nil
}

func (c *Client) discover(ctx context.Context, s *server, version schema.GroupVersion) error {
	root := "/apis"
	if version.Group == "" {
		root = "/api"
	}
	data, err := s.rest.Get().AbsPath(root, version.String()).DoRaw(ctx)
	if err != nil {
		return err
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(data, &list); err != nil {
		return err
	}
	for _, served := range list.APIResources {
		if !strings.Contains(served.Name, "/") {
			c.resources.Store(version.String()+"/"+served.Kind, served)
		}
	}
	return nil
}

func (c *Client) on(ctx context.Context, ref record.Object, do func(context.Context, dynamic.ResourceInterface) error) error {
	err := c.call(ctx, func(ctx context.Context, s *server) error {
		resource, err := c.resource(ctx, s, ref)
		if err != nil {
			return err
		}
		return do(ctx, resource)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	return nil
}

// Get returns an object, or nil if there is none.
func (c *Client) Get(ctx context.Context, ref record.Object) (object *unstructured.Unstructured, err error) {
	err = c.on(ctx, ref, func(ctx context.Context, r dynamic.ResourceInterface) (err error) {
		object, err = r.Get(ctx, ref.Name, metav1.GetOptions{})
		return err
	})
	return object, ignoreNotFound(err)
}

// Objects returns those of the objects that exist.
func (c *Client) Objects(ctx context.Context, refs []record.Object) (map[record.Object]*unstructured.Unstructured, error) {
	var mu sync.Mutex
	objects := map[record.Object]*unstructured.Unstructured{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, ref := range refs {
		group.Go(func() error {
			object, err := c.Get(ctx, ref)
			if object != nil {
				mu.Lock()
				defer mu.Unlock()
				objects[ref] = object
			}
			return err
		})
	}
	return objects, group.Wait()
}

// Apply applies an object server-side, and takes back any of its fields that others changed.
func (c *Client) Apply(ctx context.Context, o desired.Object) error {
	return c.on(ctx, o.Ref(), func(ctx context.Context, r dynamic.ResourceInterface) error {
		_, err := r.Apply(ctx, o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		return err
	})
}

// patch merges JSON into an object. One that is gone is no error.
func (c *Client) patch(ctx context.Context, ref record.Object, merge string) error {
	return ignoreNotFound(c.on(ctx, ref, func(ctx context.Context, r dynamic.ResourceInterface) error {
		_, err := r.Patch(ctx, ref.Name, types.MergePatchType, []byte(merge), metav1.PatchOptions{})
		return err
	}))
}

// Delete deletes an object with what it owns. One that is gone is no error.
func (c *Client) Delete(ctx context.Context, ref record.Object) error {
	return ignoreNotFound(c.on(ctx, ref, func(ctx context.Context, r dynamic.ResourceInterface) error {
		return r.Delete(ctx, ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}))
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
