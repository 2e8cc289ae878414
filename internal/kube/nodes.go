package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"slipway/internal/desired"
	"slipway/internal/record"
)

// NodeRef identifies a Node.
func NodeRef(name string) record.Object {
	return record.Object{APIVersion: "v1", Kind: "Node", Name: name}
}

func typed[T any](u *unstructured.Unstructured) (*T, error) {
	if u == nil {
		return nil, nil
	}
	out := new(T)
	return out, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, out)
}

// list is listResource for the core API group.
func list[T any](ctx context.Context, c *Client, resource, namespace string, options metav1.ListOptions) ([]*T, error) {
	return listResource[T](ctx, c, corev1.SchemeGroupVersion.WithResource(resource), namespace, options)
}

// listResource returns the objects of one resource in a namespace, or in all, a page at a time.
func listResource[T any](
	ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) ([]*T, error) {
	var items []*T
	for options.Limit = 500; ; {
		var page *unstructured.UnstructuredList
		err := c.call(ctx, func(ctx context.Context, s *server) (err error) {
			page, err = s.Resource(resource).Namespace(namespace).List(ctx, options)
			return err
		})
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			item, err := typed[T](&page.Items[i])
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return items, nil
		}
	}
}

// Nodes returns all Nodes by name.
func (c *Client) Nodes(ctx context.Context) (map[string]*corev1.Node, error) {
	items, err := list[corev1.Node](ctx, c, "nodes", "", metav1.ListOptions{})
	nodes := map[string]*corev1.Node{}
	for _, node := range items {
		nodes[node.Name] = node
	}
	return nodes, err
}

// Node returns a Node, or nil if there is none.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	u, err := c.Get(ctx, NodeRef(name))
	if err != nil {
		return nil, err
	}
	return typed[corev1.Node](u)
}

// ApplyNode creates a Node, or brings Slipway's part of it up to date. It does not apply
// server-side, which would take the whole list of taints from the controllers that share it.
func (c *Client) ApplyNode(ctx context.Context, want *desired.Node) error {
	return c.on(ctx, NodeRef(want.Name), func(ctx context.Context, nodes dynamic.ResourceInterface) error {
		live, err := nodes.Get(ctx, want.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return createNode(ctx, nodes, want)
		}
		if err != nil {
			return err
		}
		node, err := typed[corev1.Node](live)
		if err != nil || len(want.ApplyTo(node)) == 0 {
			return err
		}
		if live.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(node); err != nil {
			return err
		}
		_, err = nodes.Update(ctx, live, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}

// FreeRange makes a Node again without its pod range, which cannot be edited. What others set on it stays.
func (c *Client) FreeRange(ctx context.Context, old *corev1.Node) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: old.Name, Labels: old.Labels, Annotations: old.Annotations},
		Spec: corev1.NodeSpec{
			Taints: old.Spec.Taints, Unschedulable: old.Spec.Unschedulable, ProviderID: old.Spec.ProviderID,
		}})
	if err := errors.Join(err, c.Delete(ctx, NodeRef(old.Name))); err != nil {
		return err
	}
	return c.on(ctx, NodeRef(old.Name), func(ctx context.Context, nodes dynamic.ResourceInterface) error {
		if _, err := nodes.Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{FieldManager: fieldManager}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
}

func createNode(ctx context.Context, nodes dynamic.ResourceInterface, want *desired.Node) error {
	node := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	for _, address := range want.Addresses {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address.String()})
	}
	node.Spec.Taints = slices.Clone(want.FirstTaints)
	want.ApplyTo(node)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(node)
	if err == nil {
		_, err = nodes.Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{FieldManager: fieldManager})
	}
	return err
}
