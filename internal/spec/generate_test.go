package spec

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite schema.json and docs/cluster-yaml.md")

func TestGeneratedFiles(t *testing.T) {
	g := generator{t: t, comments: fieldComments(t), defs: map[string]*jsonSchema{}}
	for path, want := range map[string]string{"schema.json": g.schema(), "../../docs/cluster-yaml.md": g.reference()} {
		if *update && !t.Failed() {
			must(t, os.WriteFile(path, []byte(want), 0o644))
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is stale; run go generate ./internal/spec", path)
		}
	}
}

// fieldComments maps Type.Field to the field's comment.
func fieldComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	paths, err := filepath.Glob("*.go")
	must(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		must(t, err)
		for n := range ast.Preorder(file) {
			if decl, ok := n.(*ast.TypeSpec); ok {
				if fields, ok := decl.Type.(*ast.StructType); ok {
					for _, f := range fields.Fields.List {
						for _, name := range f.Names {
							comments[decl.Name.Name+"."+name.Name] = strings.Join(strings.Fields(f.Doc.Text()), " ")
						}
					}
				}
			}
		}
	}
	return comments
}

type generator struct {
	t        *testing.T
	comments map[string]string
	defs     map[string]*jsonSchema
}

func (g generator) describe(f field) string {
	text := g.comments[f.owner.Name()+"."+f.goName]
	if text == "" {
		g.t.Errorf("%s.%s needs a comment, which is its documentation", f.owner.Name(), f.goName)
	}
	if f.replace && f.kind != secretShape {
		text += " A higher layer replaces it whole."
	}
	return text
}

// defaultOf finds a field's default by its type, wherever that type is used.
func defaultOf(f field) (found *node) {
	defaults(new(problems)).walk(nil, func(_ keyPath, n *node) {
		if child := n.get(f.name); child != nil && child.kind != mapNode && n.shape.declares(f) {
			found = child
		}
	})
	return found
}

type jsonSchema struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Ref         string                 `json:"$ref,omitempty"`
	Type        []string               `json:"type,omitempty"`
	Enum        []any                  `json:"enum,omitempty"`
	Default     json.RawMessage        `json:"default,omitempty"`
	Minimum     *int64                 `json:"minimum,omitempty"`
	Maximum     *int64                 `json:"maximum,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	MinKeys     int                    `json:"minProperties,omitempty"`
	MaxKeys     int                    `json:"maxProperties,omitempty"`
	Keys        *jsonSchema            `json:"propertyNames,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Others      any                    `json:"additionalProperties,omitempty"`
	Defs        map[string]*jsonSchema `json:"$defs,omitempty"`
}

// schema requires no key and allows null everywhere, so that an overlay is valid too.
func (g generator) schema() string {
	root := g.object(clusterShape())
	root.Dialect, root.Title, root.Defs = "https://json-schema.org/draft/2020-12/schema", "Slipway cluster.yaml", g.defs
	data, err := json.MarshalIndent(root, "", "  ")
	must(g.t, err)
	return string(data) + "\n"
}

func (g generator) object(s *shape) *jsonSchema {
	out := &jsonSchema{Type: []string{"object", "null"}, Properties: map[string]*jsonSchema{}, Others: false}
	for _, f := range s.fields {
		property := g.value(f.shape)
		property.Description = g.describe(f)
		if value := defaultOf(f); value != nil {
			property.Default = value.appendJSON(nil)
		}
		out.Properties[f.name] = property
	}
	if s.kind == secretShape {
		out.MinKeys, out.MaxKeys = 1, 1
	}
	return out
}

func (g generator) value(s *shape) *jsonSchema {
	typed := func(names ...string) *jsonSchema { return &jsonSchema{Type: append(names, "null")} }
	out := typed("string")
	switch s.kind {
	case anyShape:
		return &jsonSchema{}
	case structShape, secretShape:
		g.defs[s.typ.Name()] = g.object(s)
		return &jsonSchema{Ref: "#/$defs/" + s.typ.Name()}
	case mapShape:
		out = typed("object")
		out.Others = g.value(s.elem)
		if s.key.values != nil {
			out.Keys = g.value(s.key)
		}
	case listShape:
		out = typed("array")
		out.Items = g.value(s.elem)
		if s.orOne {
			out.Type = append([]string{"array"}, out.Items.Type...)
		}
	case intShape:
		out = typed("integer")
		if s.bounded {
			out.Minimum, out.Maximum = &s.min, &s.max
		}
	case floatShape:
		out = typed("number")
	case boolShape:
		out = typed("boolean")
	case textShape:
		if s.values == nil {
			return typed("string", "number", "boolean")
		}
		for _, value := range s.values {
			out.Enum = append(out.Enum, value)
		}
		out.Enum = append(out.Enum, nil)
	}
	return out
}

func (g generator) reference() string {
	var out strings.Builder
	out.WriteString(`<!-- Generated from the types in internal/spec by go generate. Do not edit. -->
# cluster.yaml reference

Every key, starting from the top of the file. [Configuration](configuration.md) explains layers, secrets and
limits. ` + "`slipway config schema` prints the same as JSON Schema.\n")
	queue := []*shape{clusterShape()}
	for i := 0; i < len(queue); i++ {
		fmt.Fprintf(&out, "\n## %s\n\n", queue[i].typ.Name())
		if len(queue[i].fields) == 0 {
			out.WriteString("It has no keys: write `{}`.\n")
			continue
		}
		out.WriteString("| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
		for _, f := range queue[i].fields {
			fallback := ""
			if value := defaultOf(f); value != nil {
				fallback = "`" + string(value.appendJSON(nil)) + "`"
			} else if f.required {
				fallback = "required"
			}
			fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", f.name, typeName(f.shape), fallback, strings.ReplaceAll(g.describe(f), "|", `\|`))
			inner := f.shape
			for inner.kind == listShape || inner.kind == mapShape {
				inner = inner.elem
			}
			if inner.kind >= structShape && !slices.ContainsFunc(queue, func(s *shape) bool { return s.typ == inner.typ }) {
				queue = append(queue, inner)
			}
		}
	}
	return out.String()
}

func typeName(s *shape) string {
	switch {
	case s.values != nil:
		return "`" + strings.Join(s.values, "`, `") + "`"
	case s.bounded:
		return fmt.Sprintf("%d to %d", s.min, s.max)
	case s.kind >= structShape:
		return fmt.Sprintf("[%s](#%s)", s.typ.Name(), strings.ToLower(s.typ.Name()))
	case s.kind == mapShape && s.key.values != nil:
		return "map from " + typeName(s.key) + " to " + typeName(s.elem)
	case s.kind == mapShape:
		return "map of " + typeName(s.elem)
	case s.orOne:
		return typeName(s.elem) + " or list"
	case s.kind == listShape:
		return "list of " + typeName(s.elem)
	case s.kind == parsedShape && s.typ.PkgPath() == "net/netip":
		return map[string]string{"Prefix": "CIDR", "Addr": "IP address", "AddrPort": "IP:PORT"}[s.typ.Name()]
	}
	return map[shapeKind]string{
		anyShape: "anything", textShape: "text", parsedShape: "text", pathShape: "path", durationShape: "duration",
		intShape: "whole number", floatShape: "number", boolShape: "boolean",
	}[s.kind]
}
