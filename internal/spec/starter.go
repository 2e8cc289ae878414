package spec

import (
	"bytes"
	"embed"
	"fmt"
	"strings"
	"text/template"
)

//go:embed starters/*.yaml
var starters embed.FS

// Starter is the short, commented cluster.yaml that `slipway init` writes. It names a version of Kubernetes.
// The one for local hosts does so only in a comment, so that it may get a prebuilt one.
func Starter(provider, name, version string) ([]byte, error) {
	if err := oneOf(provider, clusterShape().child("provider").names()); err != nil {
		return nil, fmt.Errorf("provider %w", err)
	}
	if err := clusterName(name); err != nil {
		return nil, fmt.Errorf("the cluster's name: %w", err)
	}
	starter, err := template.ParseFS(starters, "starters/"+provider+".yaml")
	if err != nil {
		return nil, err
	}
	// A name such as 007 or null needs quotes.
	scalar, err := encodeYAML(yamlString(name))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = starter.Execute(&out, struct{ Name, Version string }{
		Name:    strings.TrimSpace(string(scalar)),
		Version: version,
	})
	return out.Bytes(), err
}
