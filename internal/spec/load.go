package spec

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

const defaultsYAML = `
kubernetes:
  podCIDR: 10.244.0.0/16
  nodePrefix: 24
  serviceCIDR: 10.96.0.0/16
  dnsDomain: cluster.local
api:
  port: 6443
`

// Config is a merged and valid spec. Its methods answer from the layers as they were loaded,
// and are safe to call from many goroutines.
type Config struct {
	Cluster
	tree *node
}

// Load merges the defaults, each input and each KEY=VALUE of sets, lowest first, and validates the result.
// The error lists every problem with its file, line and column.
func Load(inputs []Input, sets []string) (*Config, error) {
	if len(inputs) == 0 {
		return nil, errors.New("there is no spec; name a file with -f, or run `slipway init` to write one")
	}
	var found problems
	var tree *node
	readable := true
	for _, in := range inputs {
		layer, ok := buildInput(in, &found)
		tree, readable = merge(tree, layer), readable && ok
	}
	// With a layer missing, whatever else seems wrong might not be.
	if !readable {
		return nil, found.err()
	}
	if tree == nil {
		return nil, fmt.Errorf("%s:1:1: the file is empty; `slipway init` writes one to start from", inputs[0].Name)
	}
	for _, set := range sets {
		tree = merge(tree, buildSet(set, tree, &found))
	}
	c := &Config{tree: withDefaults(tree, defaults(&found))}
	c.tree.decode(reflect.ValueOf(&c.Cluster).Elem())
	validate(c, &found)
	if err := found.err(); err != nil {
		return nil, err
	}
	return c, nil
}

func buildInput(in Input, found *problems) (layer *node, ok bool) {
	y, failed := parse(in)
	if failed != nil {
		found.list = append(found.list, *failed)
		return nil, false
	}
	if y == nil {
		return nil, true
	}
	b := builder{file: in.Name, dir: filepath.Dir(in.Name), found: found}
	// A pipe has no folder of its own.
	if in.Name == "/dev/stdin" || strings.HasPrefix(in.Name, "/dev/fd/") {
		b.dir = "."
	}
	// The keys of another format would only add noise.
	for i := 0; y.Kind == yaml.MappingNode && i < len(y.Content); i += 2 {
		if value := unalias(y.Content[i+1]); y.Content[i].Value == "apiVersion" && value.Value != "" {
			if err := checkAPIVersion(value.Value); err != nil {
				found.add(b.at(value), keyPath{"apiVersion"}, "%v", err)
				return nil, false
			}
		}
	}
	layer = b.build(y, clusterShape(), nil)
	return layer, layer.kind != invalidNode
}

func checkAPIVersion(version string) error {
	switch {
	case version == APIVersion:
		return nil
	case strings.HasPrefix(version, "slipway/v"):
		return fmt.Errorf("this Slipway reads %s, not %s; use a Slipway as new as the file", APIVersion, quote(version))
	}
	return fmt.Errorf("%s is not Slipway's; write %s", quote(version), APIVersion)
}

func defaults(found *problems) *node {
	y, _ := parse(Input{Data: []byte(defaultsYAML)})
	b := builder{file: "default", lineless: true, found: found}
	return b.build(y, clusterShape(), nil)
}

// ProviderName is the one key under `provider`, such as "local".
func (c *Config) ProviderName() string {
	if chosen := c.providers(); len(chosen) > 0 {
		return chosen[0]
	}
	return ""
}

func (c *Config) providers() (chosen []string) {
	if n := c.tree.get("provider"); n != nil {
		for _, key := range n.keys {
			if n.fields[key].isSet() {
				chosen = append(chosen, key)
			}
		}
	}
	return chosen
}

// counted reports whether the provider makes machines from the pools' counts.
func (c *Config) counted() bool { return c.ProviderName() != "ssh" }
