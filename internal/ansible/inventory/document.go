package inventory

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// A document is one YAML or JSON file.
type document struct {
	*Inventory
	file string
}

func (d document) at(n *yaml.Node) Position { return Position{d.file, n.Line} }

// parse returns nil for an empty file. Like Ansible it tries JSON first, whose numbers and escapes are not YAML's.
func (d document) parse(text string) (root *yaml.Node, err error) {
	if strings.Count(text, ",")+strings.Count(text, "\n") > maxEntries {
		return nil, Position{d.file, 1}.errorf("the file is over the limit of %d lines and commas", maxEntries)
	}
	if json.Valid([]byte(text)) && utf8.ValidString(text) {
		r := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
		r.UseNumber()
		root = r.node()
	} else if root, err = d.parseYAML(text); root == nil {
		return nil, err
	}
	return root, d.weigh(root, d.at(root), 0)
}

func (d document) parseYAML(text string) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, d.explain(err, text)
		case len(doc.Content) == 0 || doc.Content[0].Tag == "!!null":
		case root != nil:
			return nil, d.at(&doc).errorf("a second YAML document starts here; Ansible takes one a file")
		default:
			root = doc.Content[0]
		}
	}
}

func (d document) explain(err error, text string) error {
	match := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	for i, row := range strings.Split(text, "\n") {
		switch at := (Position{d.file, i + 1}); {
		case !utf8.ValidString(row) || strings.Contains(row, "\x00"):
			return at.errorf("this is not UTF-8 text; save the file as UTF-8")
		case at.Line >= line && at.Line <= line+1 && strings.HasPrefix(strings.TrimLeft(row, " "), "\t"):
			return at.errorf("a tab indents this line; YAML takes only spaces")
		case at.Line >= line-1 && at.Line <= line+1 && strings.Contains(row, ":\u00a0"):
			return at.errorf("a no-break space follows the colon; YAML takes only a plain space")
		case strings.HasPrefix(match[2], "unknown anchor '") && strings.Contains(row, "*"+strings.Split(match[2], "'")[1]):
			return at.errorf("this alias has no anchor above it; quote a text that starts with *")
		}
	}
	return Position{d.file, max(line, 1)}.errorf("not valid YAML at or after this line: %s", match[2])
}

// weigh charges for a node with its aliases expanded, before anything is built from it.
func (d document) weigh(n *yaml.Node, at Position, depth int) error {
	if depth > 2*maxDepth {
		return at.errorf("values are nested deeper than the limit of %d levels, or an alias contains itself", 2*maxDepth)
	}
	at.Line = max(at.Line, n.Line)
	n = unalias(n)
	if err := d.spend(1, len(n.Value), at); err != nil {
		return err
	}
	for _, child := range n.Content {
		if err := d.weigh(child, at, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// jsonReader turns valid JSON into nodes, which keep the order of keys and their lines.
type jsonReader struct {
	*json.Decoder
	text         string
	offset, line int
}

func (r *jsonReader) node() *yaml.Node {
	token, _ := r.Token()
	end := int(r.InputOffset())
	r.line, r.offset = r.line+strings.Count(r.text[r.offset:end], "\n"), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case string:
		n.Value, n.Style = token, yaml.DoubleQuotedStyle
	case bool:
		n.Value = strconv.FormatBool(token)
	case json.Number:
		if n.Value = token.String(); strings.ContainsAny(n.Value, ".eE") {
			n.Tag, n.Style = "!!float", yaml.TaggedStyle
		}
	case json.Delim:
		if n.Kind = yaml.SequenceNode; token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.More() {
			n.Content = append(n.Content, r.node())
		}
		_, _ = r.Token()
		if n.Kind == yaml.MappingNode && len(n.Content) == 2 {
			if tag, ok := strings.CutPrefix(n.Content[0].Value, "__ansible_"); ok && (tag == "vault" || tag == "unsafe") {
				n = n.Content[1]
				n.Tag, n.Style = "!"+tag, yaml.TaggedStyle
			}
		}
	}
	return n
}

// JSON returns the value of a JSON text, or the text itself if it is none or is over the limits.
func JSON(text string) any {
	d := document{Inventory: new(Inventory)}
	if root, err := d.parse(text); err == nil && json.Valid([]byte(text)) {
		if value, err := d.value(root, false); err == nil {
			return value
		}
	}
	return text
}
