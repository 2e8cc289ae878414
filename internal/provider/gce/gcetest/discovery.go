package gcetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A document is Google's description of the API.
type document struct {
	Parameters map[string]*schema
	Schemas    map[string]*schema
	Resources  map[string]struct{ Methods map[string]*method }
}

type method struct {
	ID, Path, HTTPMethod string
	Parameters           map[string]*schema
	Request, Response    *schema
}

type schema struct {
	Ref                         string `json:"$ref"`
	Type, Pattern, Location     string
	Enum                        []string
	Required, ReadOnly          bool
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
	Annotations                 struct{ Required []string }
}

// discovery reads the copy that the client was generated from.
var discovery = sync.OnceValues(func() (*document, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		return nil, fmt.Errorf("find google.golang.org/api: %w", err)
	}
	text, err := os.ReadFile(strings.TrimSpace(string(dir)) + "/compute/v1/compute-api.json")
	d := new(document)
	return d, errors.Join(err, json.Unmarshal(text, d))
})

// route finds a request's method, and checks its parameters.
func (d *document) route(r *http.Request, path string) (*method, error) {
	for _, resource := range d.Resources {
		for _, m := range resource.Methods {
			if values := m.match(r.Method, path); values != nil {
				for name := range r.URL.Query() {
					values[name] = r.URL.Query().Get(name)
				}
				return m, d.checkParameters(m, values)
			}
		}
	}
	return nil, errors.New("the API has no such method")
}

func (m *method) match(verb, path string) map[string]string {
	if m.HTTPMethod != verb || strings.Count(m.Path, "/") != strings.Count(path, "/") {
		return nil
	}
	values, have := map[string]string{}, strings.Split(path, "/")
	for i, part := range strings.Split(m.Path, "/") {
		if strings.HasPrefix(part, "{") {
			values[strings.Trim(part, "{+}")] = have[i]
		} else if part != have[i] {
			return nil
		}
	}
	return values
}

func (d *document) checkParameters(m *method, values map[string]string) (err error) {
	known := maps.Clone(d.Parameters)
	maps.Copy(known, m.Parameters)
	for name, value := range values {
		if known[name] == nil {
			return fmt.Errorf("%s has no parameter %s", m.ID, name)
		}
		err = errors.Join(err, known[name].checkText(name, value))
	}
	for name, p := range m.Parameters {
		if p.Required && values[name] == "" {
			return fmt.Errorf("%s needs the parameter %s", m.ID, name)
		}
	}
	return err
}

func (s *schema) checkText(at, text string) error {
	if s.Enum != nil && !slices.Contains(s.Enum, text) || s.Pattern != "" && !regexp.MustCompile("^(?:"+s.Pattern+")$").MatchString(text) {
		return fmt.Errorf("%s cannot be %q", at, text)
	}
	return nil
}

// check compares a value in the body of a method with its schema.
func (d *document) check(id, at string, s *schema, value any) (err error) {
	if s == nil {
		return fmt.Errorf("%s is unknown", at)
	} else if s.Ref != "" {
		return d.check(id, at, d.Schemas[s.Ref], value)
	}
	var kinds []string
	switch value := value.(type) {
	case string:
		kinds, err = []string{"string"}, s.checkText(at, value)
	case bool:
		kinds = []string{"boolean"}
	case float64:
		kinds = []string{"integer", "number"}
	case []any:
		kinds = []string{"array"}
		for _, item := range value {
			err = errors.Join(err, d.check(id, at+"[]", s.Items, item))
		}
	case object:
		kinds = []string{"object"}
		for key, item := range value {
			property, named := s.Properties[key]
			if !named {
				property = s.AdditionalProperties
			} else if property.ReadOnly {
				return fmt.Errorf("%s.%s is output only", at, key)
			}
			err = errors.Join(err, d.check(id, at+"."+key, property, item))
		}
		for key, property := range s.Properties {
			if slices.Contains(property.Annotations.Required, id) && value[key] == nil {
				return fmt.Errorf("%s.%s is required", at, key)
			}
		}
	}
	if !slices.Contains(kinds, s.Type) {
		return fmt.Errorf("%s must be of type %s", at, s.Type)
	}
	return err
}
