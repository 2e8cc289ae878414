// Package release pins every component's version for one Kubernetes version, and says where
// each source finds it. The versions are data, in the folder minors. It does no I/O.
package release

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/spec"
)

// A Release is one Kubernetes version from one source.
type Release struct {
	// Kubernetes is a full version without a "v", such as 1.37.3.
	Kubernetes string
	Source     spec.Source
	pins       map[string]spec.Pin
	images     []string
}

var versionPattern = regexp.MustCompile(`^[vV]?(\d+\.\d+)(\.(?:0|[1-9]\d{0,3}))?$`)

// Find resolves a version such as 1.37, 1.37.3 or v1.37.3. An empty source means upstream.
func Find(version string, source spec.Source) (Release, error) {
	source = cmp.Or(source, spec.Upstream)
	if source != spec.Upstream && source != spec.Packages {
		return Release{}, fmt.Errorf("source %q is unknown: use %s or %s", source, spec.Upstream, spec.Packages)
	}
	parts := versionPattern.FindStringSubmatch(strings.TrimSpace(version))
	if parts == nil {
		return Release{}, errUnknownVersion(version, source)
	}
	name, patch := parts[1], parts[2]
	m, known := findMinor(name)
	switch {
	case !known:
		return Release{}, errUnknownVersion(version, source)
	case patch == "":
		return Release{Kubernetes: m.Components[Kubernetes].In(source), Source: source}, nil
	case source == spec.Packages && !slices.Contains(m.packagedPatches(), name+patch):
		return Release{}, fmt.Errorf("the packages source has no Kubernetes %s: choose %s, or set source: upstream",
			name+patch, strings.Join(m.packagedPatches(), " or "))
	}
	return Release{Kubernetes: name + patch, Source: source}, nil
}

// ForNewCluster returns the release that a new cluster gets from a source. Without a version in the spec that is the
// newest, except that a local cluster on the packages source gets the newest that needs no compiling.
func ForNewCluster(c *spec.Cluster, source spec.Source) (Release, error) {
	fallback := Newest()
	if c.Provider.Local != nil && source == spec.Packages {
		fallback = NewestPrebuilt()
	}
	return Find(cmp.Or(c.Kubernetes.Version, fallback.Name), source)
}

func errUnknownVersion(version string, source spec.Source) error {
	var known []string
	for _, m := range minors() {
		known = append(known, fmt.Sprintf("%s (%s)", m.Name, m.Components[Kubernetes].In(source)))
	}
	return fmt.Errorf("this Slipway does not know Kubernetes %q: set kubernetes.version to %s",
		version, strings.Join(known, " or "))
}

// Is reports whether the release is of a version, which may be a minor or a patch.
func (r Release) Is(version string) bool {
	return version == r.Kubernetes || version == MinorOf(r.Kubernetes)
}

// Version returns a component's version without a "v", or "" for an unknown component.
func (r Release) Version(component string) string {
	return r.recipe(component, Platform{"linux", "amd64"}).Version
}

// Components lists the names of all components, sorted.
func (r Release) Components() []string { return slices.Sorted(maps.Keys(catalog())) }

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
	case r.HasDigest(component) && r.Digest(component, p.Arch) == "":
		return Recipe{}, fmt.Errorf("components.%s has no digest for %s: give it both sha256 and arm64SHA256", component, p.Arch)
	case r.Source == spec.Packages && p != Platform{"linux", "amd64"}:
		return Recipe{}, fmt.Errorf("the packages source has %s for linux/amd64 only, not %s: set source: upstream", component, p)
	}
	return recipe, nil
}

func (r Release) recipe(component string, p Platform) Recipe {
	e, known := catalog()[component]
	if !known {
		return r.imageRecipe(component, p)
	}
	key := cmp.Or(e.versionKey, component)
	version := cmp.Or(r.pins[component].Version, r.ownVersion(key))

	var recipe Recipe
	if r.Source == spec.Packages && !r.HasDigest(component) {
		recipe = e.packages(version, moduleOf(key, version))
	} else {
		recipe = e.upstream(version, p).checkedAgainst(r.Digest(component, p.Arch))
	}
	recipe.Component, recipe.Version, recipe.Platform = component, version, p
	recipe.Files, recipe.Image = e.files, e.image
	return recipe
}

// ownVersion is the version under a key of the minor's file, whatever the pins say.
func (r Release) ownVersion(key string) string {
	if key == Kubernetes {
		return r.Kubernetes
	}
	m, _ := findMinor(r.Kubernetes) // An unknown minor has no versions.
	return m.Components[key].In(r.Source)
}
