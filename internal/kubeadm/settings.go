package kubeadm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/spec"
)

// Settings are single values by their place in a tree: in the settings of cluster.yaml, or in a component's file.
type Settings map[key]any

// A key is the names on the way to one value.
type key string

// Names hold dots and slashes, but never this.
const keySeparator = "\x00"

func keyOf(names ...string) key { return key(strings.Join(names, keySeparator)) }
func (k key) parts() []string   { return strings.Split(string(k), keySeparator) }
func (k key) String() string    { return strings.Join(k.parts(), ".") }

// take returns a value and forgets it.
func (s Settings) take(names ...string) any {
	defer delete(s, keyOf(names...))
	return s[keyOf(names...)]
}

func (s Settings) takeText(names ...string) string {
	text, _ := s.take(names...).(string)
	return text
}

// flatten returns the values in a tree of maps. A list and an empty map are each one value.
func flatten(tree map[string]any) Settings {
	all := Settings{}
	for name, value := range tree {
		inner, isMap := value.(map[string]any)
		if !isMap || len(inner) == 0 {
			all[keyOf(name)] = value
			continue
		}
		for below, value := range flatten(inner) {
			all[keyOf(name, string(below))] = value
		}
	}
	return all
}

// tree undoes flatten.
func (s Settings) tree() map[string]any {
	root := map[string]any{}
	for k, value := range s {
		parent, names := root, k.parts()
		for _, name := range names[:len(names)-1] {
			if _, isMap := parent[name].(map[string]any); !isMap {
				parent[name] = map[string]any{}
			}
			parent = parent[name].(map[string]any)
		}
		parent[names[len(names)-1]] = value
	}
	return root
}

func parseFields(text []byte) (Settings, error) {
	var tree map[string]any
	err := yaml.Unmarshal(text, &tree)
	return flatten(tree), err
}

// fieldsOf returns those of a component's YAML file that have a value.
func (h *host) fieldsOf(path, what string) Settings {
	fields, err := parseFields(h.needed(path, what))
	if err != nil {
		h.refuse("%s is not YAML (%v); correct it", path, err)
	}
	maps.DeleteFunc(fields, func(_ key, value any) bool { return value == nil })
	return fields
}

// judgeFields leaves in a configuration only what must be carried.
func (h *host) judgeFields(unit string, rules component, config Settings) {
	for _, field := range sortedKeys(config) {
		name, value := field.String(), fmt.Sprint(config[field])
		ours, hasOurs := rules.same[name]
		only, isFixed := rules.fixed[name]
		if isFixed && value != only {
			h.refuse("%s has %s set to %s, and Slipway works only with %s; change it", unit, name, value, only)
		}
		if isFixed || hasOurs && value == ours || slices.Contains(rules.replaced, name) {
			delete(config, field)
		}
	}
}

func (h *host) carryConfig(c *component, config Settings) {
	for field, value := range config {
		h.settings[keyOf(c.section, "config", string(field))] = value
	}
}

// Compare names the settings that a spec lacks for the host, and those to which it gives another value.
func (s Settings) Compare(wanted spec.Settings) (lacking, changed []string) {
	have, want := asWritten(s.tree()), asWritten(wanted)
	for _, k := range sortedKeys(s) {
		value, isSet := lookUp(want, k.parts())
		file, isFile := s[k].(spec.File)
		now, _ := lookUp(have, k.parts())
		switch {
		case isFile && (isSet || len(file.Restarts) > 0):
			// The spec may bring it in another form, or under another name that its flag has too.
		case !isSet:
			lacking = append(lacking, "settings."+k.String())
		case !reflect.DeepEqual(value, now):
			changed = append(changed, "settings."+k.String())
		}
	}
	return lacking, changed
}

// asWritten returns a value as it would come back from a YAML file, so that two can be compared.
func asWritten(value any) (tree any) {
	text, _ := yaml.Marshal(value) // It came from YAML or TOML.
	_ = yaml.Unmarshal(text, &tree)
	return tree
}

// lookUp counts a null, which takes a field out on purpose, as a value for all below it.
func lookUp(tree any, names []string) (value any, isSet bool) {
	if len(names) == 0 || tree == nil {
		return tree, true
	}
	fields, _ := tree.(map[string]any)
	inner, isSet := fields[names[0]]
	if !isSet {
		return nil, false
	}
	return lookUp(inner, names[1:])
}
