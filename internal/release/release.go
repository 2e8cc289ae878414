// Package release pins every component's version for one Kubernetes version, and says where
// each source finds it. It does no I/O.
package release

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/spec"
)

// A Release is one Kubernetes version from one source.
type Release struct {
	// Kubernetes is a full version without a "v", such as 1.34.3.
	Kubernetes string
	Source     spec.Source
	pins       map[string]spec.Pin
	images     []string
}

var versionPattern = regexp.MustCompile(`^[vV]?(\d+\.\d+)(\.(?:0|[1-9]\d{0,3}))?$`)

// Find resolves a version such as 1.34, 1.34.3 or v1.34.3. An empty source means upstream.
func Find(version string, source spec.Source) (Release, error) {
	if source == "" {
		source = spec.Upstream
	}
	if source != spec.Upstream && source != spec.Packages {
		return Release{}, fmt.Errorf("source %q is unknown: use %s or %s", source, spec.Upstream, spec.Packages)
	}
	parts := versionPattern.FindStringSubmatch(strings.TrimSpace(version))
	var pinned []string
	for _, m := range minors() {
		pinned = append(pinned, fmt.Sprintf("%s (%s)", m.name, m.packaged[0]))
		switch {
		case parts == nil || parts[1] != m.name:
			continue
		case parts[2] == "":
			return Release{Kubernetes: m.packaged[0], Source: source}, nil
		}
		exact := parts[1] + parts[2]
		if source == spec.Packages && !slices.Contains(m.packaged, exact) {
			return Release{}, fmt.Errorf("the packages source has no Kubernetes %s: choose %s, or set source: upstream",
				exact, strings.Join(m.packaged, " or "))
		}
		return Release{Kubernetes: exact, Source: source}, nil
	}
	return Release{}, fmt.Errorf("this Slipway does not know Kubernetes %q: set kubernetes.version to %s",
		version, strings.Join(pinned, " or "))
}

// Version returns a component's version without a "v", or "" for an unknown component.
func (r Release) Version(component string) string {
	return r.recipe(component, Platform{"linux", "amd64"}).Version
}

// Components lists the names of all components, sorted.
func (r Release) Components() []string {
	var names []string
	for name := range catalog(r.Kubernetes, Platform{}) {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Recipe says how to obtain a component for arch: amd64 or arm64 for Linux, else as in darwin/arm64.
func (r Release) Recipe(component, arch string) (Recipe, error) {
	p := Platform{"linux", arch}
	if os, cpu, ok := strings.Cut(arch, "/"); ok {
		p = Platform{os, cpu}
	}
	recipe := r.recipe(component, p)
	switch {
	case recipe.Version == "":
		return Recipe{}, fmt.Errorf("there is no component %q: choose from %s", component, strings.Join(r.Components(), ", "))
	case p.Arch != "amd64" && p.Arch != "arm64":
		return Recipe{}, fmt.Errorf("%s is not available for %s: use amd64 or arm64 machines", component, p)
	case p.OS != "linux" && (p.OS != "darwin" || component != Kubectl && component != Helm):
		return Recipe{}, fmt.Errorf("%s is not available for %s", component, p.OS)
	case r.pins[component].SHA256+r.pins[component].ARM64SHA256 != "" && r.Digest(component, p.Arch) == "":
		return Recipe{}, fmt.Errorf("components.%s has no digest for %s: give it both sha256 and arm64SHA256", component, p.Arch)
	case r.Source == spec.Packages && p != Platform{"linux", "amd64"}:
		return Recipe{}, fmt.Errorf("the packages source has %s for linux/amd64 only, not %s: set source: upstream", component, p)
	}
	return recipe, nil
}

func (r Release) recipe(component string, p Platform) Recipe {
	entry, known := catalog(r.Kubernetes, p)[component]
	if !known {
		entry = r.imageEntry(component)
	}
	recipe := entry.upstream
	if r.Source == spec.Packages {
		recipe = entry.packages
	}
	switch pin, pinned := r.pins[component]; {
	case !pinned || recipe.Version == "":
	case r.Source != spec.Packages || pin.SHA256+pin.ARM64SHA256 != "":
		recipe = entry.upstream.at(pin.Version, r.Digest(component, p.Arch))
	case pin.Version != recipe.Version:
		recipe = Recipe{Version: pin.Version}
	}
	recipe.Component, recipe.Platform, recipe.Files, recipe.Image = component, p, entry.files, entry.image
	return recipe
}
