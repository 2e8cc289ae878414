package spec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// Secret says where a secret is kept. The secret itself is never part of the spec.
type Secret struct {
	// The environment variable that holds the secret.
	FromEnv string `yaml:"fromEnv,omitempty" check:"envName"`
	// The file that holds the secret. One line end at its end is dropped.
	FromFile Path `yaml:"fromFile,omitempty"`
}

// Secrets holds the values behind a spec's Secret references.
type Secrets struct {
	// A function, so that no format verb can print the values.
	values func() map[Secret]string
}

// Get returns a secret's value, or "" for nil.
func (s Secrets) Get(ref *Secret) string {
	if ref == nil || s.values == nil {
		return ""
	}
	return s.values()[*ref]
}

// All returns every value, sorted.
func (s Secrets) All() []string {
	if s.values == nil {
		return nil
	}
	return slices.Sorted(maps.Values(s.values()))
}

// ReadSecrets reads every secret that the spec refers to, at any level, and reports all that are missing.
func (c *Config) ReadSecrets(getenv func(string) (string, bool)) (Secrets, error) {
	values := map[Secret]string{}
	var found problems
	c.tree.walk(nil, func(path keyPath, n *node) {
		if n.shape.kind != secretShape || n.kind != mapNode {
			return
		}
		var ref Secret
		n.decode(reflect.ValueOf(&ref).Elem())
		// Each is read once: the file may be a pipe.
		if _, done := values[ref]; done {
			return
		}
		value, err := ref.read(getenv)
		if err != nil {
			found.add(n.pos, path, "%v", err)
		}
		values[ref] = value
	})
	if err := found.err(); err != nil {
		return Secrets{}, err
	}
	return Secrets{func() map[Secret]string { return values }}, nil
}

func (s Secret) read(getenv func(string) (string, bool)) (string, error) {
	if s.FromEnv != "" {
		value, set := getenv(s.FromEnv)
		if !set {
			return "", fmt.Errorf("the environment variable %s is not set; export it and run again", s.FromEnv)
		}
		if value == "" {
			return "", fmt.Errorf("the environment variable %s is empty; give it the secret and run again", s.FromEnv)
		}
		return value, nil
	}
	data, err := readLimited(string(s.FromFile))
	if err == nil {
		data, err = withoutBOM(data)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	value := strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r")
	if value == "" {
		return "", errors.New(string(s.FromFile) + " is empty; put the secret in it and run again")
	}
	return value, nil
}

// Redactor returns what replaces each secret, and each of more, in the forms that it takes in a file or a URL.
func (s Secrets) Redactor(more ...string) *strings.Replacer {
	known := append(s.All(), more...)
	// Of two secrets that begin alike, the longer must be tried first.
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range known {
		encoded := base64.StdEncoding.EncodeToString([]byte(secret))
		asPassword := strings.TrimPrefix(url.UserPassword("", secret).String(), ":")
		for _, form := range []string{secret, encoded, url.QueryEscape(secret), asPassword} {
			pairs = append(pairs, form, "(secret)")
		}
	}
	return strings.NewReplacer(pairs...)
}
