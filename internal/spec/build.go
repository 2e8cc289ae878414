package spec

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	replaceTag = "!replace"
	secretHelp = "a secret is not written in the spec; write {fromEnv: NAME} or {fromFile: PATH}"
)

// A builder turns one layer's YAML into nodes, checking its keys and types against the shapes.
type builder struct {
	file     string
	dir      string // what relative paths start from
	lineless bool   // not a file
	found    *problems
}

func (b *builder) at(y *yaml.Node) position {
	if b.lineless {
		return position{file: b.file}
	}
	return position{b.file, y.Line, y.Column}
}

func unalias(y *yaml.Node) *yaml.Node {
	if y.Kind == yaml.AliasNode {
		return y.Alias
	}
	return y
}

func (b *builder) build(y *yaml.Node, s *shape, path keyPath) *node {
	y = unalias(y)
	n := &node{shape: s, pos: b.at(y)}
	if y.Tag == replaceTag {
		bare := *y
		bare.Tag, bare.Style = "", y.Style&^yaml.TaggedStyle
		y, n.replace = &bare, true
	}
	before := len(b.found.list)
	if err := b.fill(n, y, path); err != nil {
		n.kind = invalidNode
		b.found.add(n.pos, path, "%v", err)
	}
	n.damaged = len(b.found.list) > before
	return n
}

func (b *builder) fill(n *node, y *yaml.Node, path keyPath) (err error) {
	if n.shape.orOne && y.Kind != yaml.SequenceNode {
		n.shape = n.shape.elem
	}
	s, tag := n.shape, y.ShortTag()
	switch {
	case tag == "!!null":
		// A bare `local:` switches the thing on.
		if s.kind == structShape && s.optional && y.Value == "" && !n.replace {
			n.kind = mapNode
		}
	case s.kind == secretShape && !isSecretReference(y, s):
		return errors.New(secretHelp)
	case !strings.HasPrefix(tag, "!!") || tag == "!!binary":
		return fmt.Errorf("the tag %s is not known; the only one is %s, and a text that starts with ! needs quotes", quote(tag), replaceTag)
	case y.Kind == yaml.MappingNode && s.hasKeys():
		n.kind = mapNode
		b.fillMap(n, y, path)
	case y.Kind == yaml.SequenceNode && (s.kind == listShape || s.kind == anyShape):
		n.kind = listNode
		b.fillList(n, y, path)
	case y.Kind == yaml.ScalarNode && s.kind == anyShape:
		n.kind = scalarNode
		n.value, n.text, err = freeScalar(y)
	case y.Kind == yaml.ScalarNode && s.kind < listShape:
		n.kind = scalarNode
		if n.value, err = b.typedScalar(y.Value, s); err == nil {
			n.text = fmt.Sprint(n.value)
			if s.kind == parsedShape {
				n.text = y.Value
			}
		}
	default:
		return mismatch(y, s)
	}
	return err
}

// isSecretReference is strict, because any other message about a secret might repeat it.
func isSecretReference(y *yaml.Node, s *shape) bool {
	if y.ShortTag() != "!!map" || len(y.Content) != 2 || s.child(y.Content[0].Value) == nil {
		return false
	}
	where := unalias(y.Content[1])
	return where.ShortTag() == "!!str" && where.Value != ""
}

func mismatch(y *yaml.Node, s *shape) error {
	got := map[yaml.Kind]string{yaml.MappingNode: "a map", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}[y.Kind]
	switch {
	case s.kind == listShape:
		return fmt.Errorf("expected a list, such as [a, b], not %s", got)
	case s.kind == structShape && len(s.fields) > 0:
		return fmt.Errorf("expected a map with keys such as %q, not %s", s.fields[0].name+": ", got)
	case s.hasKeys():
		return fmt.Errorf("expected a map, such as {key: value}, not %s", got)
	}
	return fmt.Errorf("expected a single value, not %s; quote a text that holds \": \" or starts with [ or {", got)
}

func (b *builder) fillList(n *node, y *yaml.Node, path keyPath) {
	for _, entry := range y.Content {
		switch item := b.build(entry, n.shape.elem, path); {
		case item.kind == invalidNode:
		case item.replace:
			b.found.add(item.pos, path, "%s goes before the list, not on one of its items", replaceTag)
		case n.shape.kind != anyShape && (item.kind == nullNode || item.value == ""):
			b.found.add(item.pos, path, "this item is empty; fill it in or remove it")
		default:
			n.items = append(n.items, item)
		}
	}
}

func (b *builder) fillMap(n *node, y *yaml.Node, path keyPath) {
	var inherited []*yaml.Node
	for i := 0; i < len(y.Content); i += 2 {
		key, value, pos := unalias(y.Content[i]), y.Content[i+1], b.at(y.Content[i])
		switch s := n.shape.child(key.Value); {
		case key.Kind != yaml.ScalarNode:
			b.found.add(pos, path, "a key must be plain text; templates such as {{ name }} are not expanded")
		case key.Tag == "!!merge" && unalias(value).Kind == yaml.SequenceNode:
			inherited = append(inherited, unalias(value).Content...)
		case key.Tag == "!!merge":
			inherited = append(inherited, value)
		case key.Tag == replaceTag:
			b.found.add(pos, path, "%s goes after the key's colon", replaceTag)
		case strings.HasPrefix(key.Value, "\u00a0"):
			n.misspelt = true
			b.found.add(pos, path, "a no-break space indents this line; YAML takes only plain spaces")
		case n.fields[key.Value] != nil:
			b.found.add(pos, path, "duplicate key %s, first at %s; keep one", quote(key.Value), n.fields[key.Value].keyPos)
		case s == nil:
			n.misspelt = true
			b.found.add(pos, path, "%s", n.shape.unknownKey(key.Value))
		default:
			child := b.build(value, s, append(path, key.Value))
			child.keyPos = pos
			// Tools that rewrite YAML turn a bare `local:` into `local: null`.
			if n.shape.typ == reflect.TypeFor[Provider]() && child.kind == nullNode && !child.replace {
				child.kind = mapNode
			}
			n.put(key.Value, child)
		}
	}
	// As YAML has it: the map's own keys win, then the earlier of the maps merged with <<.
	for _, source := range inherited {
		if unalias(source).Kind != yaml.MappingNode {
			b.found.add(b.at(source), path, "<< takes a map or a list of maps")
			continue
		}
		from := b.build(source, n.shape, path)
		n.misspelt = n.misspelt || from.misspelt
		for _, key := range from.keys {
			if n.fields[key] == nil {
				n.put(key, from.fields[key])
			}
		}
	}
}

// typedScalar reads text as the type that its key has, whatever YAML would take it for:
// so 1.30 stays "1.30" as a version, and "22" is a port.
func (b *builder) typedScalar(text string, s *shape) (any, error) {
	switch s.kind {
	case pathShape:
		return absolutePath(text, b.dir)
	case intShape:
		number, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("%s is not a whole number", quote(text))
		}
		return number, nil
	case floatShape:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, fmt.Errorf("%s is not a number", quote(text))
		}
		return number, nil
	case boolShape:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return nil, fmt.Errorf("%s is neither true nor false", quote(text))
	case durationShape:
		duration, err := time.ParseDuration(text)
		if err != nil {
			return nil, fmt.Errorf("%s is not a duration, such as 90s or 2h", quote(text))
		}
		return duration, nil
	case parsedShape:
		value := reflect.New(s.typ)
		err := value.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
		switch {
		case err != nil && s.typ == reflect.TypeFor[netip.Prefix]():
			err = fmt.Errorf("%s is not an address range, such as 10.10.0.0/16", quote(text))
		case err != nil && s.typ == reflect.TypeFor[netip.Addr]():
			err = fmt.Errorf("%s is not an IP address", quote(text))
		}
		return value.Elem().Interface(), err
	}
	return text, nil
}

// freeScalar reads a value under vars as YAML types it. A number's text is valid JSON of the same type.
func freeScalar(y *yaml.Node) (value any, text string, err error) {
	if tag := y.ShortTag(); tag != "!!int" && tag != "!!float" && tag != "!!bool" {
		return y.Value, y.Value, nil
	}
	if err := y.Decode(&value); err != nil {
		return nil, "", fmt.Errorf("%s is not a %s", quote(y.Value), y.ShortTag())
	}
	number, isFloat := value.(float64)
	switch {
	case !isFloat:
		return value, fmt.Sprint(value), nil
	case math.IsInf(number, 0) || math.IsNaN(number):
		return nil, "", fmt.Errorf("%s has no form in JSON; quote it", y.Value)
	case json.Valid([]byte(y.Value)) && y.Style&yaml.TaggedStyle == 0:
		return value, y.Value, nil
	}
	if text = strconv.FormatFloat(number, 'g', -1, 64); !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return value, text, nil
}
