package ansible

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"slipway/internal/ansible/inventory"
	"slipway/internal/spec"
)

// A reference is a secret as the spec writes it.
type reference = spec.Secret

func write(l levels) ([]byte, error) {
	l.cluster.set(key{"apiVersion"}, spec.APIVersion)
	l.cluster.set(key{"kind"}, "Cluster")
	l.cluster.set(key{"provider", "ssh"}, present{})
	root, err := l.cluster.node()
	if err != nil {
		return nil, err
	}
	for i, level := range []map[string]keys{l.pools, l.hosts} {
		section := child(root, []string{"pools", "hosts"}[i])
		for _, name := range sortedKeys(level) {
			entry, err := level[name].node()
			if err != nil {
				return nil, err
			}
			if len(level[name]) <= 2 {
				entry.Style = yaml.FlowStyle
			}
			section.Content = append(section.Content, textNode(name), entry)
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = cmp.Or(encoder.Encode(root), encoder.Close())
	return out.Bytes(), err
}

func (k keys) node() (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, at := range slices.SortedFunc(maps.Keys(k), keyOrder) {
		n := root
		for _, name := range at.parts() {
			n = child(n, name)
		}
		switch value := k[at].value.(type) {
		case present:
		case string:
			*n = *textNode(value)
		case int, bool:
			*n = yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
		case []spec.NamedCertificate:
			if err := n.Encode(value); err != nil {
				return nil, err
			}
		default:
			if err := n.Encode(value); err != nil {
				return nil, err
			}
			n.Style = yaml.FlowStyle
		}
	}
	return root, nil
}

// child returns the map under a key. Keys arrive in order, so it can only be the last.
func child(parent *yaml.Node, name string) *yaml.Node {
	if n := len(parent.Content); n == 0 || parent.Content[n-2].Value != name {
		parent.Content = append(parent.Content, textNode(name), &yaml.Node{Kind: yaml.MappingNode})
	}
	return parent.Content[len(parent.Content)-1]
}

func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if inventory.Plain(text) != any(text) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
