package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

type nodeKind uint8

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
	invalidNode // already reported
)

// A node is a value of the spec that remembers where it was written. Once built it never changes,
// so merged trees share their parts and can be read from many goroutines.
type node struct {
	kind     nodeKind
	replace  bool // tagged !replace
	damaged  bool // a problem was reported in it
	misspelt bool // it had an unknown key, which may be why another is missing
	shape    *shape
	pos      position
	keyPos   position

	value  any    // scalar: string, bool, int, uint64, float64, or the shape's own type
	text   string // scalar: as it is shown
	items  []*node
	keys   []string // in the order written
	fields map[string]*node
}

func (n *node) get(path ...string) *node {
	for _, key := range path {
		if n == nil {
			break
		}
		n = n.fields[key]
	}
	return n
}

func (n *node) put(key string, child *node) {
	if n.fields == nil {
		n.fields = map[string]*node{}
	}
	if n.fields[key] == nil {
		n.keys = append(n.keys, key)
	}
	n.fields[key] = child
}

func (n *node) clone() *node {
	out := *n
	out.keys, out.fields = slices.Clone(n.keys), maps.Clone(n.fields)
	return &out
}

func (n *node) isSet() bool { return n != nil && n.kind != nullNode }

// removed reports `!replace null`, which takes a key away. Under vars it leaves a null.
func (n *node) removed() bool { return n.kind == nullNode && n.replace && n.shape.kind != anyShape }

// orderedKeys lists a struct's keys as its type does, and a map's as they were written.
func (n *node) orderedKeys() []string {
	if n.shape.fields == nil {
		return n.keys
	}
	return slices.DeleteFunc(n.shape.names(), func(name string) bool { return n.fields[name] == nil })
}

// walk visits n and all beneath it. The path is valid only during the call.
func (n *node) walk(path keyPath, visit func(keyPath, *node)) {
	visit(path, n)
	for _, key := range n.orderedKeys() {
		n.fields[key].walk(append(path, key), visit)
	}
	for _, item := range n.items {
		item.walk(path, visit)
	}
}

// merge lays high over low. Either may be nil.
func merge(low, high *node) *node {
	switch {
	case high == nil:
		return low
	case low == nil, high.replace:
		return high
	case high.kind == nullNode:
		return low
	}
	var out *node
	switch {
	case high.shape.replace || low.kind != high.kind || high.kind == scalarNode:
		out = high.clone()
	case high.kind == mapNode:
		out = low.clone()
		for _, key := range high.keys {
			out.put(key, merge(low.fields[key], high.fields[key]))
		}
	default:
		out = low.clone()
		out.items = union(low.items, high.items)
	}
	// A pool's !replace still cuts off the cluster's value after a later file has added to it.
	out.replace = low.replace
	out.damaged, out.misspelt = low.damaged || high.damaged, low.misspelt || high.misspelt
	return out
}

func union(low, high []*node) []*node {
	var items []*node
	seen := map[string]bool{}
	for _, item := range slices.Concat(low, high) {
		var id strings.Builder
		item.identify(&id)
		if !seen[id.String()] {
			seen[id.String()] = true
			items = append(items, item)
		}
	}
	return items
}

// identify writes a text that two nodes share only when they are wholly equal, key order aside.
func (n *node) identify(id *strings.Builder) {
	fmt.Fprintf(id, "(%d %T %q", n.kind, n.value, fmt.Sprint(n.value))
	for _, item := range n.items {
		item.identify(id)
	}
	for _, key := range slices.Sorted(slices.Values(n.keys)) {
		fmt.Fprintf(id, "%q", key)
		n.fields[key].identify(id)
	}
	id.WriteByte(')')
}

// withDefaults fills what n leaves unset. Unlike a layer, defaults outlast !replace.
func withDefaults(n, defaults *node) *node {
	if !n.isSet() {
		return defaults
	}
	if n.kind != mapNode {
		return n
	}
	out := n.clone()
	for _, key := range defaults.keys {
		out.put(key, withDefaults(n.fields[key], defaults.fields[key]))
	}
	return out
}

// decode stores the node in a zero value of its shape's type. Building has checked that it fits.
func (n *node) decode(into reflect.Value) {
	if n == nil || n.kind == nullNode || n.kind == invalidNode {
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if standsForList := n.kind == scalarNode && into.Kind() == reflect.Slice; standsForList {
		into.Set(reflect.MakeSlice(into.Type(), 1, 1))
		into = into.Index(0)
	}
	switch n.shape.kind {
	case anyShape:
		into.Set(reflect.ValueOf(n.plain()))
	case structShape, secretShape:
		for _, f := range n.shape.fields {
			n.fields[f.name].decode(into.FieldByIndex(f.index))
		}
	case listShape:
		into.Set(reflect.MakeSlice(into.Type(), len(n.items), len(n.items)))
		for i, item := range n.items {
			item.decode(into.Index(i))
		}
	case mapShape:
		into.Set(reflect.MakeMapWithSize(into.Type(), len(n.keys)))
		for key, child := range n.fields {
			if !child.removed() {
				value := reflect.New(into.Type().Elem()).Elem()
				child.decode(value)
				into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), value)
			}
		}
	default:
		into.Set(reflect.ValueOf(n.value).Convert(into.Type()))
	}
}

func (n *node) plain() any {
	switch n.kind {
	case listNode:
		list := make([]any, len(n.items))
		for i, item := range n.items {
			list[i] = item.plain()
		}
		return list
	case mapNode:
		fields := make(map[string]any, len(n.keys))
		for key, child := range n.fields {
			fields[key] = child.plain()
		}
		return fields
	}
	return n.value
}
