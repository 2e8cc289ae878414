package spec

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Addresses are a host's own, by network, each with its prefix length.
type Addresses map[string]netip.Prefix

// On returns the address on a network, or the one on ctlplane for a host that is not on it.
func (a Addresses) On(network string) netip.Prefix {
	if prefix, ok := a[network]; ok {
		return prefix
	}
	return a[CtlPlane]
}

// NetMaps are net_ip_map, net_ip_subnet_map and net_ip_uri_map, each by network.
type NetMaps map[string]map[string]string

// NetMaps gives each of the spec's networks a value. It is nil while a host's addresses are unknown.
func (c *Cluster) NetMaps(a Addresses) NetMaps {
	if !a[CtlPlane].IsValid() {
		return nil
	}
	plain, subnet, uri := map[string]string{}, map[string]string{}, map[string]string{}
	for _, name := range append(c.Isolated(), CtlPlane) {
		prefix := a.On(name)
		plain[name], subnet[name], uri[name] = prefix.Addr().String(), prefix.String(), prefix.Addr().String()
		if prefix.Addr().Is6() {
			uri[name] = "[" + plain[name] + "]"
		}
	}
	return NetMaps{"net_ip_map": plain, "net_ip_subnet_map": subnet, "net_ip_uri_map": uri}
}

var netReference = regexp.MustCompile(`\$\{(net_ip(?:_subnet|_uri)?_map)\.([^}]*)\}`)

// Expand replaces each reference such as ${net_ip_map.storage}.
func (m NetMaps) Expand(text string) string {
	if m == nil || !strings.Contains(text, "${net_ip") {
		return text
	}
	return netReference.ReplaceAllStringFunc(text, func(reference string) string {
		parts := netReference.FindStringSubmatch(reference)
		return m[parts[1]][parts[2]]
	})
}

// Vars returns a host's variables with their references replaced, and the maps themselves.
func (m NetMaps) Vars(own Vars) Vars {
	vars := Vars{}
	for name, value := range m {
		vars[name] = value
	}
	maps.Copy(vars, m.ExpandAll(own))
	return vars
}

// ExpandAll returns a copy of free-form values with their references replaced.
func (m NetMaps) ExpandAll(values Vars) Vars {
	return m.expandValue(map[string]any(values)).(map[string]any)
}

func (m NetMaps) expandValue(value any) any {
	switch value := value.(type) {
	case string:
		return m.Expand(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = m.expandValue(item)
		}
		return list
	case map[string]any:
		dict := make(map[string]any, len(value))
		for name, item := range value {
			dict[name] = m.expandValue(item)
		}
		return dict
	}
	return value
}

// shown returns a host's tree with its references replaced, and the maps at its end.
func (m NetMaps) shown(host *node) *node {
	tree := m.expandNode(host)
	free := hostShape().child("vars").elem
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values := &node{kind: mapNode, shape: free}
		for _, network := range slices.Sorted(maps.Keys(m[name])) {
			values.put(network, &node{kind: scalarNode, shape: free, value: m[name][network], text: m[name][network]})
		}
		tree.put(name, values)
	}
	tree.shape = free // whose keys keep their order
	return tree
}

func (m NetMaps) expandNode(n *node) *node {
	out := *n
	out.keys, out.fields, out.items, out.text = nil, nil, nil, m.Expand(n.text)
	for _, key := range n.orderedKeys() {
		out.put(key, m.expandNode(n.fields[key]))
	}
	for _, item := range n.items {
		out.items = append(out.items, m.expandNode(item))
	}
	return &out
}

func (v validator) checkReferences(networks []string) {
	v.tree.walk(make(keyPath, 0, maxDepth), func(path keyPath, n *node) {
		if !strings.Contains(n.text, "${net_ip") {
			return
		}
		isExpanded := func(key string) bool { return key == "flags" || key == "config" || key == "vars" }
		if path[0] == "services" || !slices.ContainsFunc(path, isExpanded) {
			v.found.add(n.pos, path, "only a component's flags and config, and vars, can refer to a host's addresses")
		}
		for _, parts := range netReference.FindAllStringSubmatch(n.text, -1) {
			if err := oneOf(parts[2], networks); err != nil {
				v.found.add(n.pos, path, "network %v", err)
			}
		}
	})
}
