package release

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/spec"
)

// Kubernetes is the key, in a minor version's file, of the version that Kubernetes's own programs share.
const Kubernetes = "kubernetes"

// A Minor is one file of the folder minors: a minor version of Kubernetes, and the software that goes with it.
type Minor struct {
	// Name is a minor version such as 1.37, and the name of the file.
	Name string `yaml:"-"`
	// EndOfSupport is the last day on which upstream supports it.
	EndOfSupport time.Time           `yaml:"endOfSupport"`
	Components   map[string]Versions `yaml:"components"`
	// Via has the versions that an upgrade from the minor before must pass through. No cluster stays on one.
	Via map[string]Versions `yaml:"via"`
}

// Versions are one component's version in each source.
type Versions struct {
	Upstream string `yaml:"upstream"`
	Packages string `yaml:"packages"`
	// Module is the build module in which the packages source compiles it. A prebuilt one has none.
	Module string `yaml:"module"`
}

// In returns the version that a source has.
func (v Versions) In(source spec.Source) string {
	if source == spec.Packages {
		return v.Packages
	}
	return v.Upstream
}

//go:embed minors/*.yaml
var minorFiles embed.FS

// minors panics on a file that cannot be read, which any test of this package would show.
var minors = sync.OnceValue(func() []Minor {
	files, _ := fs.Glob(minorFiles, "minors/*.yaml") // The pattern is well formed.
	var all []Minor
	for _, file := range files {
		m, err := readMinor(file)
		if err != nil {
			panic(fmt.Sprintf("release: %s: %v", file, err))
		}
		all = append(all, m)
	}
	slices.SortFunc(all, func(a, b Minor) int { return Compare(b.Name, a.Name) })
	return all
})

func readMinor(file string) (Minor, error) {
	m := Minor{Name: strings.TrimSuffix(path.Base(file), ".yaml")}
	text, err := minorFiles.ReadFile(file)
	if err != nil {
		return m, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err = decoder.Decode(&m)
	return m, err
}

// Minors returns the minor versions that this Slipway knows, the newest first.
func Minors() []Minor { return slices.Clone(minors()) }

// Newest returns the minor version that a new cluster gets.
func Newest() Minor { return minors()[0] }

// NewestPrebuilt returns the newest minor version that the packages source need not compile.
func NewestPrebuilt() Minor { return minors()[slices.IndexFunc(minors(), Minor.Prebuilt)] }

// Prebuilt reports whether the packages source downloads this Kubernetes instead of compiling it.
func (m Minor) Prebuilt() bool { return m.Components[Kubernetes].Module == "" }

// findMinor returns the minor version that a version such as 1.37 or 1.37.3 belongs to.
func findMinor(version string) (Minor, bool) {
	i := slices.IndexFunc(minors(), func(m Minor) bool { return m.Name == MinorOf(version) })
	if i < 0 {
		return Minor{}, false
	}
	return minors()[i], true
}

// moduleOf returns the build module that compiles a version of a component, or "" if none does. It looks in
// every minor's file, since a cluster may keep a component that came with another one.
func moduleOf(key, version string) string {
	for _, m := range minors() {
		for _, v := range []Versions{m.Components[key], m.Via[key]} {
			if v.Packages == version {
				return v.Module
			}
		}
	}
	return ""
}
