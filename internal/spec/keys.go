package spec

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A keyPath leads from the top of the spec to a value.
type keyPath []string

// String writes the path so that resolveKey reads it back.
func (p keyPath) String() string {
	parts := make([]string, len(p))
	for i, key := range p {
		parts[i] = key
		if quoted := quote(key); key == "" || strings.ContainsAny(key, ".=[] ") || quoted[1:len(quoted)-1] != key {
			parts[i] = quoted
		}
	}
	return strings.Join(parts, ".")
}

// splitKey cuts KEY[=VALUE] at the dots and the first = that no quotes or backslash protect.
func splitKey(arg string) (words []string, value string, hasValue bool, err error) {
	var word []byte
	quoted := false
	for i := 0; i < len(arg) && !hasValue; i++ {
		switch c := arg[i]; {
		case c == '\\' && i+1 < len(arg):
			i++
			word = append(word, arg[i])
		case c == '"':
			quoted = !quoted
		case quoted:
			word = append(word, c)
		case c == '.':
			words, word = append(words, string(word)), nil
		case c == '=':
			value, hasValue = arg[i+1:], true
		case c == '[':
			return nil, "", false, errors.New(`a key cannot pick from a list; give the list as [a, b], and write a name with dots as "a.b"`)
		default:
			word = append(word, c)
		}
	}
	words = append(words, string(word))
	for _, w := range words {
		if w == "" || quoted {
			return nil, "", false, errors.New("the key has an empty part or an open quote; write it as in pools.compute.count")
		}
	}
	if len(words) > maxDepth {
		return nil, "", false, errTooDeep
	}
	return words, value, hasValue, nil
}

// resolveKey joins again the words that are one name with dots in it, such as a host or a label.
// The tree, which may be nil, says which names exist.
func resolveKey(words []string, s *shape, tree *node) (keyPath, *shape, error) {
	var path keyPath
	for len(words) > 0 {
		length := 1
		switch {
		case s.kind == secretShape && s.child(words[0]) == nil:
			return path, nil, errors.New(secretHelp)
		case !s.hasKeys():
			return path, nil, errors.New("this has no keys beneath it; give its whole value")
		case s.elem != nil:
			length = nameLength(words, s.elem, tree)
		case s.child(words[0]) == nil:
			return path, nil, errors.New(s.unknownKey(words[0]))
		}
		key := strings.Join(words[:length], ".")
		path, words, s, tree = append(path, key), words[length:], s.child(key), tree.get(key)
	}
	return path, s, nil
}

// nameLength says how many words make the next key of a map whose values are elem.
func nameLength(words []string, elem *shape, tree *node) int {
	if !elem.hasKeys() {
		return len(words)
	}
	exists, fits := 0, 0
	for i := len(words); i > 0; i-- {
		fit := i < len(words) && elem.child(words[i]) != nil
		if tree.get(strings.Join(words[:i], ".")) != nil {
			if fit || i == len(words) {
				return i
			}
			exists = max(exists, i)
		}
		if fit {
			fits = i
		}
	}
	switch {
	case fits > 0:
		return fits
	case exists > 0:
		return exists
	}
	return len(words)
}

// buildSet turns one --set into a layer over tree, or nil. No message repeats the argument, which may hold a secret.
func buildSet(arg string, tree *node, found *problems) *node {
	b := builder{file: "--set", lineless: true, found: found}
	fail := func(path keyPath, err error) *node {
		found.add(position{file: b.file}, path, "%v", err)
		return nil
	}
	words, text, hasValue, err := splitKey(arg)
	if err != nil {
		return fail(nil, err)
	}
	if !hasValue {
		return fail(words[:1], errors.New("there is no value; write KEY=VALUE"))
	}
	path, s, err := resolveKey(words, clusterShape(), tree)
	if err != nil {
		return fail(path, err)
	}
	y, err := setValue(text, s)
	if err != nil {
		return fail(path, err)
	}
	for i := len(path) - 1; i >= 0; i-- {
		y = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: path[i]}, y}}
	}
	return b.build(y, clusterShape(), nil)
}

// setValue parses a value as YAML only when it starts like YAML, so that `a: b` and `a #1` stay whole.
func setValue(text string, s *shape) (*yaml.Node, error) {
	if text == "" {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str"}, nil
	}
	collection := (text[0] == '[' || text[0] == '{') && !s.isText() && !s.orOne
	if !collection && text[0] != '"' && text[0] != '\'' && !strings.HasPrefix(text, replaceTag) {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: text}, nil
	}
	y, failed := parse(Input{Data: []byte(text)})
	if failed != nil {
		return nil, fmt.Errorf("the value starts like YAML but cannot be read: %s", failed.text)
	}
	return y, nil
}
