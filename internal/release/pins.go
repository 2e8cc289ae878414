package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/spec"
)

// FollowsKubernetes reports whether a component is part of Kubernetes itself.
func FollowsKubernetes(component string) bool {
	return strings.HasPrefix(component, "kube") && component != KubeRouter
}

// Pinned returns the release with components at other versions. A pin without a digest only keeps
// a version that a cluster has, from the release's own source.
func (r Release) Pinned(pins map[string]spec.Pin) (Release, error) {
	all := catalog(r.Kubernetes, Platform{})
	pinnable := slices.DeleteFunc(r.Components(), func(name string) bool { return all[name].upstream.Download == nil || FollowsKubernetes(name) })
	for name, pin := range pins {
		if pin.SHA256+pin.ARM64SHA256 != "" && !slices.Contains(pinnable, name) {
			return r, fmt.Errorf("components.%s cannot be pinned: choose from %s", name, strings.Join(pinnable, ", "))
		}
	}
	r.pins = maps.Collect(maps.All(r.pins))
	maps.Copy(r.pins, pins)
	return r, nil
}

// Digest returns the SHA-256 that a component is pinned to, if it is.
func (r Release) Digest(component, arch string) string {
	if arch == "arm64" {
		return r.pins[component].ARM64SHA256
	}
	return r.pins[component].SHA256
}

// at moves an upstream recipe to another version: each project names its files alike from release to release.
func (recipe Recipe) at(version, digest string) Recipe {
	move := strings.NewReplacer(recipe.Version, version).Replace
	if d := recipe.Download; d != nil {
		recipe.Download = &Download{URL: move(d.URL), Sums: move(d.Sums), SHA256: digest}
	} else {
		recipe.Pull = &Pull{move(recipe.Pull.Reference)}
	}
	recipe.Version, recipe.Dir = version, move(recipe.Dir)
	return recipe
}
