package render

import (
	"fmt"

	"github.com/pelletier/go-toml/v2"
	"sigs.k8s.io/yaml"

	"slipway/internal/spec"
)

const managedHeader = "# Managed by Slipway.\n"

// A fileFormat reads and writes a component's configuration file.
type fileFormat struct {
	unmarshal func([]byte, any) error
	marshal   func(any) ([]byte, error)
}

var (
	yamlFormat = fileFormat{func(text []byte, into any) error { return yaml.Unmarshal(text, into) }, yaml.Marshal}
	tomlFormat = fileFormat{toml.Unmarshal, toml.Marshal}
)

// configured returns our text of a configuration file with the user's fields merged over it.
// Without any, the text stays as it is, comments included.
func (h *host) configured(format fileFormat, ours string, users spec.Vars) string {
	if len(users) == 0 {
		return ours
	}
	fields := map[string]any{}
	h.check(format.unmarshal([]byte(ours), &fields))
	mergeFields(fields, h.c.Spec.NetMaps(h.Addresses).ExpandAll(users))
	text, err := format.marshal(fields)
	if err != nil {
		h.check(fmt.Errorf("a config under settings cannot be written in its component's format: %w", err))
	}
	return managedHeader + string(text)
}

// mergeFields follows JSON Merge Patch: maps merge, a null removes a field, and any other value replaces it.
func mergeFields(fields, patch map[string]any) {
	for name, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(fields, name)
		case map[string]any:
			inner, isMap := fields[name].(map[string]any)
			if !isMap {
				inner = map[string]any{}
			}
			mergeFields(inner, value)
			fields[name] = inner
		default:
			fields[name] = value
		}
	}
}
