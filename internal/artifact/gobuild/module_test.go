package gobuild

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"

	"slipway/internal/release"
	"slipway/internal/spec"
)

// A version that the catalog stamps on a program must be the one that go.mod compiles.
func TestCatalogMatchesModules(t *testing.T) {
	own := map[string]string{
		"./coredns":     "github.com/coredns/coredns",
		"./kube-router": "github.com/cloudnativelabs/kube-router/v2",
	}
	for _, recipe := range packagedRecipes(t) {
		component := recipe.Component
		if recipe.Build == nil || component == release.Pause {
			continue
		}
		text, err := modules.ReadFile("modules/" + recipe.Build.Module + "/go.mod.txt")
		if err != nil {
			t.Fatal(err)
		}
		mod, err := modfile.Parse("go.mod", text, nil)
		if err != nil {
			t.Fatal(err)
		}
		pkg := recipe.Build.Packages[0]
		if module, ok := own[pkg]; ok {
			pkg = module
		}
		var module, version string
		for _, r := range mod.Require {
			if strings.HasPrefix(pkg+"/", r.Mod.Path+"/") && len(r.Mod.Path) > len(module) {
				module, version = r.Mod.Path, r.Mod.Version
			}
		}
		for _, r := range mod.Replace {
			if r.Old.Path == module {
				version = r.New.Version
			}
		}
		if version != "v"+recipe.Version {
			t.Errorf("%s is %s in the catalog and %q in go.mod", component, recipe.Version, version)
		}
	}
}

// packagedRecipes returns those of every minor version, with the ones that an upgrade passes through.
func packagedRecipes(t *testing.T) []release.Recipe {
	var recipes []release.Recipe
	add := func(r release.Release, component string) {
		recipe, err := r.Recipe(component, "amd64")
		if err != nil || recipe.Origin() == "" {
			t.Fatalf("nothing makes %s for %s: %v", component, r.Kubernetes, err)
		}
		recipes = append(recipes, recipe)
	}
	for _, m := range release.Minors() {
		r := release.Release{Kubernetes: m.Components[release.Kubernetes].Packages, Source: spec.Packages}
		for _, component := range r.Components() {
			add(r, component)
		}
		for component, version := range r.Via() {
			add(r.At(component, version), component)
		}
	}
	return recipes
}

func TestCopyWithout(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	if err := writeFile(filepath.Join(from, "main.go"), []byte("import (\n\t_ \"a/udp\"\n\t_ \"a/udp2\"\n\t\"a/udp\"\n)\n")); err != nil {
		t.Fatal(err)
	}
	if err := copyWithout(from, to, []string{"main.go"}, []string{"a/udp"}); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(filepath.Join(to, "main.go")); string(got) != "import (\n\n\t_ \"a/udp2\"\n\t\"a/udp\"\n)\n" {
		t.Fatalf("got %q", got)
	}
}
