package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/spec"
)

// FollowsKubernetes reports whether a component is part of Kubernetes itself.
func FollowsKubernetes(component string) bool { return catalog()[component].versionKey == Kubernetes }

// Pinned returns the release with the spec's pins. Their files come from upstream, whatever the source.
func (r Release) Pinned(pins map[string]spec.Pin) (Release, error) {
	pinnable := slices.DeleteFunc(slices.DeleteFunc(r.Components(), FollowsKubernetes), IsDefinitions)
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		if !slices.Contains(pinnable, name) {
			return r, fmt.Errorf("components.%s cannot be pinned: choose from %s", name, strings.Join(pinnable, ", "))
		}
		r = r.withPin(name, pins[name])
	}
	return r, nil
}

// At returns the release with one component at another version, from the release's own source.
func (r Release) At(component, version string) Release {
	return r.withPin(component, spec.Pin{Version: version})
}

func (r Release) withPin(component string, pin spec.Pin) Release {
	r.pins = maps.Collect(maps.All(r.pins))
	r.pins[component] = pin
	return r
}

// HasDigest reports whether the spec pins a component.
func (r Release) HasDigest(component string) bool {
	pin := r.pins[component]
	return pin.SHA256 != "" || pin.ARM64SHA256 != ""
}

// Digest returns the SHA-256 that a component is pinned to, if it is.
func (r Release) Digest(component, arch string) string {
	if arch == "arm64" {
		return r.pins[component].ARM64SHA256
	}
	return r.pins[component].SHA256
}

// Via returns, by component, the versions that an upgrade from the minor before passes through.
func (r Release) Via() map[string]string {
	m, _ := findMinor(r.Kubernetes) // An unknown minor has none.
	via := map[string]string{}
	for component, v := range m.Via {
		via[component] = v.In(r.Source)
	}
	return via
}

// Intermediates returns the versions of a component that any upgrade passes through.
func (r Release) Intermediates(component string) []string {
	var versions []string
	for _, m := range minors() {
		if v, ok := m.Via[component]; ok {
			versions = append(versions, v.In(r.Source))
		}
	}
	return versions
}
