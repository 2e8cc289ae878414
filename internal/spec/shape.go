package spec

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

type shapeKind uint8

const (
	anyShape shapeKind = iota // under vars
	textShape
	pathShape
	parsedShape // text that its type parses: an address, a range, a taint
	durationShape
	intShape
	floatShape
	boolShape
	listShape
	mapShape
	structShape
	secretShape
)

// A shape is what may be written at one place in cluster.yaml. Shapes are derived from the Go types,
// and drive key checking, merging, decoding, --set, the schema and the reference.
type shape struct {
	kind     shapeKind
	typ      reflect.Type // without its pointer
	optional bool         // a pointer: being there at all means something
	fields   []field      // struct and secret
	key      *shape       // map
	elem     *shape       // list, map and any
	values   []string     // enumeration
	orOne    bool         // list: one item may stand for it

	// From the field's tags.
	replace, required, bounded bool
	min, max                   int64
	rule                       func(string) error
}

type field struct {
	name   string
	index  []int
	owner  reflect.Type // the struct that declares it
	goName string
	*shape
}

var (
	clusterShape = sync.OnceValue(func() *shape { return shapeOf(reflect.TypeFor[Cluster](), "") })
	hostShape    = sync.OnceValue(func() *shape { return shapeOf(reflect.TypeFor[HostConfig](), "") })
)

// shapeOf panics on a type or tag that it cannot handle, which any test of this package then shows.
func shapeOf(t reflect.Type, tag reflect.StructTag) *shape {
	s := &shape{replace: tag.Get("merge") == "replace", required: tag.Get("required") == "true"}
	if t.Kind() == reflect.Pointer {
		t, s.optional = t.Elem(), true
	}
	s.typ, s.kind = t, kindOf(t)
	s.orOne = t == reflect.TypeFor[Flag]()
	// Merged, two layers' values would pile up in a flag, and give a file two contents.
	s.replace = s.replace || s.orOne || t == reflect.TypeFor[File]()
	check := reflect.StructTag(fmt.Sprintf("check:%q", tag.Get("check")))
	switch s.kind {
	case anyShape:
		s.key, s.elem = shapeOf(reflect.TypeFor[string](), ""), s
	case listShape:
		s.elem = shapeOf(t.Elem(), check)
	case mapShape:
		s.key = shapeOf(t.Key(), reflect.StructTag(fmt.Sprintf("check:%q", tag.Get("keys"))))
		s.elem = shapeOf(t.Elem(), check)
	case structShape:
		s.fields = fieldsOf(t, nil)
	case secretShape:
		// Merged by key, {fromFile} over {fromEnv} would name two places.
		s.fields, s.replace = fieldsOf(t, nil), true
	default:
		s.rule = textRule(tag.Get("check"))
		if enum, ok := reflect.Zero(t).Interface().(interface{ values() []string }); ok {
			s.values = enum.values()
		}
		if bounds := tag.Get("range"); bounds != "" {
			if _, err := fmt.Sscanf(bounds, "%d,%d", &s.min, &s.max); err != nil {
				panic("spec: bad range tag " + bounds)
			}
			s.bounded = true
		}
	}
	return s
}

func kindOf(t reflect.Type) shapeKind {
	switch {
	case t == reflect.TypeFor[Secret]():
		return secretShape
	case t == reflect.TypeFor[Path]():
		return pathShape
	case t == reflect.TypeFor[time.Duration]():
		return durationShape
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return parsedShape
	}
	switch t.Kind() {
	case reflect.Interface:
		return anyShape
	case reflect.String:
		return textShape
	case reflect.Int, reflect.Int32, reflect.Int64:
		return intShape
	case reflect.Float64:
		return floatShape
	case reflect.Bool:
		return boolShape
	case reflect.Slice:
		return listShape
	case reflect.Map:
		return mapShape
	case reflect.Struct:
		return structShape
	}
	panic("spec: cluster.yaml cannot hold a " + t.String())
}

func fieldsOf(t reflect.Type, index []int) []field {
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		at := append(slices.Clone(index), i)
		switch name, options, _ := strings.Cut(f.Tag.Get("yaml"), ","); {
		case !f.IsExported() || name == "-":
		case options == "inline":
			fields = append(fields, fieldsOf(f.Type, at)...)
		case name == "":
			panic("spec: " + t.Name() + "." + f.Name + " has no yaml tag")
		default:
			fields = append(fields, field{name: name, index: at, owner: t, goName: f.Name, shape: shapeOf(f.Type, f.Tag)})
		}
	}
	return fields
}

// child is the shape under a key, or nil if there can be no such key.
func (s *shape) child(key string) *shape {
	if s.kind == mapShape || s.kind == anyShape {
		return s.elem
	}
	for i := range s.fields {
		if s.fields[i].name == key {
			return s.fields[i].shape
		}
	}
	return nil
}

func (s *shape) names() []string {
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.name
	}
	return names
}

func (s *shape) hasKeys() bool { return s.kind == anyShape || s.kind >= mapShape }

func (s *shape) isText() bool { return s.kind >= textShape && s.kind <= durationShape }

func (s *shape) unknownKey(key string) string {
	if len(s.fields) == 0 {
		return fmt.Sprintf("unknown key %s; nothing can be set here", quote(key))
	}
	best, near := nearest(key, s.names())
	if near {
		return fmt.Sprintf("unknown key %s; did you mean %q?", quote(key), best)
	}
	return fmt.Sprintf("unknown key %s; the nearest is %q, of %s", quote(key), best, strings.Join(s.names(), ", "))
}
