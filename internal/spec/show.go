package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// JSON is the merged spec in the shape of cluster.yaml. Secrets stay references.
func (c *Config) JSON() ([]byte, error) { return c.tree.json() }

// YAML is the merged spec as one file that loads to the same result.
func (c *Config) YAML() ([]byte, error) {
	return encodeYAML(c.tree.yaml(func(path keyPath) bool {
		// Between files !replace has done its work. Between levels it still has a meaning.
		if len(path) > 2 && (path[0] == "pools" || path[0] == "hosts") {
			return true
		}
		return len(path) > 0 && len(c.OSFamilies) > 0 && c.tree.shape.child("osFamilies").elem.child(path[0]) != nil
	}, nil))
}

// HostJSON is what holds for one host, before its OS family is known.
func (c *Config) HostJSON(name, pool string, a Addresses) ([]byte, error) {
	tree, err := c.hostTree(name, pool, "")
	if err != nil {
		return nil, err
	}
	return c.NetMaps(a).shown(tree).json()
}

// HostYAML is HostJSON as YAML.
func (c *Config) HostYAML(name, pool string, a Addresses) ([]byte, error) {
	tree, err := c.hostTree(name, pool, "")
	if err != nil {
		return nil, err
	}
	return encodeYAML(c.NetMaps(a).shown(tree).yaml(func(keyPath) bool { return false }, nil))
}

// Origin says who set one value. File is "default" or "--set" where so, and Line is then 0.
type Origin struct {
	Key   string `json:"key"`
	File  string `json:"file"`
	Line  int    `json:"line,omitempty"`
	Value string `json:"value"`
}

// Origin says who set a key; for a map or a list, each value in it. With a host, it looks
// at that host's merged levels, and at the cluster for keys that a host does not have.
func (c *Config) Origin(key, host, pool string) ([]Origin, error) {
	words, _, hasValue, err := splitKey(key)
	if err != nil {
		return nil, err
	}
	if hasValue {
		return nil, errors.New("give the key alone, without =")
	}
	tree := c.tree
	if host != "" {
		own, err := c.hostTree(host, pool, "")
		if err != nil {
			return nil, err
		}
		if own.shape.child(words[0]) != nil || tree.shape.child(words[0]) == nil {
			tree = own
		}
	} else if tree.shape.child(words[0]) == nil && hostShape().child(words[0]) != nil {
		return nil, fmt.Errorf("%s belongs to a host; name one with --host", words[0])
	}
	path, _, err := resolveKey(words, tree.shape, tree)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	n := tree.get(path...)
	if n == nil {
		return nil, fmt.Errorf("no layer sets %s; `slipway config show` prints what is set", path)
	}
	return n.origins(path.String()), nil
}

func (n *node) origins(key string) []Origin {
	if len(n.keys)+len(n.items) == 0 {
		value := n.text
		if n.kind != scalarNode {
			value = string(n.appendJSON(nil))
		}
		return []Origin{{Key: key, File: n.pos.file, Line: n.pos.line, Value: value}}
	}
	var all []Origin
	for _, name := range n.orderedKeys() {
		all = append(all, n.fields[name].origins(key+"."+keyPath{name}.String())...)
	}
	for i, item := range n.items {
		all = append(all, item.origins(fmt.Sprintf("%s[%d]", key, i))...)
	}
	return all
}

// isString reports whether a scalar is written as text rather than as a number or a truth value.
func (n *node) isString() bool {
	_, ok := n.value.(string)
	return ok || n.shape.isText()
}

func (n *node) json() ([]byte, error) {
	var out bytes.Buffer
	err := json.Indent(&out, append(n.appendJSON(nil), '\n'), "", "  ")
	return out.Bytes(), err
}

// appendJSON is used instead of json.Marshal, which would sort the keys and write 1.0 as 1.
func (n *node) appendJSON(out []byte) []byte {
	switch {
	case n.kind == mapNode:
		out = append(out, '{')
		for _, key := range n.orderedKeys() {
			if child := n.fields[key]; !child.removed() {
				out = append(child.appendJSON(append(appendString(out, key), ':')), ',')
			}
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case n.kind == listNode:
		out = append(out, '[')
		for _, item := range n.items {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case n.kind != scalarNode:
		return append(out, "null"...)
	case n.isString():
		return appendString(out, n.text)
	}
	return append(out, n.text...)
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return append(out, quoted...)
}

func (n *node) yaml(keepsReplace func(keyPath) bool, path keyPath) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.text}
	switch {
	case n.kind == mapNode:
		y.Kind = yaml.MappingNode
		for _, key := range n.orderedKeys() {
			if child, at := n.fields[key], append(path, key); !child.removed() || keepsReplace(at) {
				y.Content = append(y.Content, yamlString(key), child.yaml(keepsReplace, at))
			}
		}
	case n.kind == listNode:
		y.Kind = yaml.SequenceNode
		if n.shape.elem.values != nil {
			y.Style = yaml.FlowStyle
		}
		for _, item := range n.items {
			y.Content = append(y.Content, item.yaml(keepsReplace, path))
		}
	case n.kind != scalarNode:
		y.Value = "null"
	case n.isString():
		y = yamlString(n.text)
	}
	if n.replace && keepsReplace(path) {
		if y.Tag == "!!str" {
			y.Style = yaml.DoubleQuotedStyle
		}
		y.Tag = replaceTag
	}
	return y
}

// needsQuotes matches text that YAML 1.1 readers such as Ansible take for something else, and text with line ends.
var needsQuotes = regexp.MustCompile(`^(?i:yes|no|on|off|y|n|=|<<|[-+]?\d[\d_]*(:[0-5]?\d)+(\.\d*)?)$|\n`)

func yamlString(text string) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if needsQuotes.MatchString(text) {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}

func encodeYAML(y *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(y), encoder.Close())
	return out.Bytes(), err
}
