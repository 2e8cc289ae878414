package inventory

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML 1.1, as PyYAML reads it. Package yaml follows 1.2, where yes is text and 0644 has another value.
var (
	yamlInt   = regexp.MustCompile(`^[-+]?(?:0b[01_]+|0[0-7_]+|0|[1-9][0-9_]*(?::[0-5]?\d)*|0x[0-9a-fA-F_]+)$`)
	yamlFloat = regexp.MustCompile(`^(?:(?:[-+]?\d[0-9_]*\.[0-9_]*|\.\d[0-9_]*)(?:[eE][-+]\d+)?|` +
		`[-+]?\d[0-9_]*(?::[0-5]?\d)+\.[0-9_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$`)
	yamlTime = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?):(\d\d:\d\d)(?:\.(\d*))?(?:[ \t]*(?:(Z)|([-+])(\d\d?)(?::(\d\d))?))?$`)
)

// Plain returns the value of an unquoted YAML scalar.
func Plain(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	}
	switch {
	case !strings.Contains("+-.0123456789", text[:1]):
	case yamlInt.MatchString(text):
		digits := text
		if strings.Contains(text, ":") {
			digits = strconv.FormatFloat(base60(text), 'f', 0, 64)
		}
		if n, ok := integer(digits, text); ok {
			return n
		}
	case yamlFloat.MatchString(text):
		return float(base60(text), text)
	case yamlTime.MatchString(text):
		return isoTime(yamlTime.FindStringSubmatch(text))
	}
	return text
}

// base60 reads a number that may have parts, as 1:30 is 90.
func base60(text string) (sum float64) {
	digits := strings.NewReplacer(".inf", "inf", ".nan", "nan").Replace(strings.ToLower(strings.TrimLeft(text, "+-")))
	for part := range strings.SplitSeq(digits, ":") {
		sum = sum*60 + parseFloat(part)
	}
	if strings.HasPrefix(text, "-") {
		return math.Copysign(sum, -1)
	}
	return sum
}

func isoTime(m []string) string {
	text := fmt.Sprintf("%s-%02s-%02sT%02s:%s", m[1], m[2], m[3], m[4], m[5])
	if micro := (m[6] + "000000")[:6]; micro != "000000" {
		text += "." + micro
	}
	if m[7] != "" {
		return text + "+00:00"
	}
	if m[8] != "" {
		text += fmt.Sprintf("%s%02s:%02s", m[8], m[9], m[10])
	}
	return text
}

func (d document) scalar(n *yaml.Node) (any, error) {
	switch {
	case n.Style == 0:
		return Plain(n.Value), nil
	case n.Style&yaml.TaggedStyle == 0:
		return n.Value, nil
	}
	switch n.Tag {
	case "!!str", "!!python/unicode":
		return n.Value, nil
	case "!!int", "!!bool", "!!null", "!!timestamp":
		return Plain(n.Value), nil
	case "!!float":
		return float(base60(n.Value), n.Value), nil
	case "!unsafe":
		return Unsafe(n.Value), nil
	case "!vault", "!vault-encrypted":
		return Vault(n.Value), nil
	}
	// The tag is not repeated: it may be a password that starts with !.
	return nil, d.at(n).errorf("this tag is not one that Ansible knows; quote a text that starts with an exclamation mark")
}

func (d document) value(n *yaml.Node, unsafe bool) (any, error) {
	n = unalias(n)
	unsafe = unsafe || n.Tag == "!unsafe"
	switch n.Kind {
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if list[i], err = d.value(item, unsafe); err != nil {
				return nil, err
			}
		}
		return list, nil
	case yaml.MappingNode:
		entries, err := d.entries(n)
		dict := map[string]any{}
		for _, e := range entries {
			if dict[e.key], err = d.value(e.value, unsafe); err != nil {
				break
			}
		}
		return dict, err
	}
	value, err := d.scalar(n)
	if text, ok := value.(string); ok && unsafe {
		return Unsafe(text), nil
	}
	return value, err
}

type entry struct {
	key   string
	at    Position
	value *yaml.Node
	// typed marks a key that YAML reads as something other than text.
	typed bool
}

// entries returns a mapping with its merge keys resolved. A repeated key keeps its first place and its last value.
func (d document) entries(n *yaml.Node) ([]entry, error) {
	var merged, own []entry
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := unalias(pair[0]), unalias(pair[1])
		if key.Tag == "!!merge" {
			more, err := d.merge(value)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
			continue
		}
		if key.Kind != yaml.ScalarNode {
			return nil, d.at(key).errorf("a key must be plain text; quote a value that starts with {{")
		}
		name, err := d.scalar(key)
		if err != nil {
			return nil, err
		}
		text, _ := keyText(name)
		_, isText := name.(string)
		own = append(own, entry{text, d.at(pair[0]), value, !isText})
	}
	var entries []entry
	place := map[string]int{}
	for _, e := range append(merged, own...) {
		if i, seen := place[e.key]; seen {
			entries[i] = e
		} else {
			place[e.key], entries = len(entries), append(entries, e)
		}
	}
	return entries, nil
}

func (d document) merge(n *yaml.Node) (merged []entry, err error) {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	for _, source := range slices.Backward(sources) {
		if source = unalias(source); source.Kind != yaml.MappingNode {
			return nil, d.at(source).errorf("<< takes a map, or a list of maps")
		}
		entries, err := d.entries(source)
		if err != nil {
			return nil, err
		}
		merged = append(merged, entries...)
	}
	return merged, nil
}
