package release

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"slipway/internal/spec"
)

func TestFind(t *testing.T) {
	for _, c := range []struct {
		version string
		source  spec.Source
		want    string // A version, or part of the error.
	}{
		{"1.34", "", "1.34.13"},
		{"1.34", spec.Packages, "1.34.3"},
		{"1.37", spec.Packages, "1.37.3"},
		{"1.37.4", spec.Packages, "choose 1.37.3, or"},
		{" V1.33\n", spec.Packages, "1.33.4"},
		{"v1.34.0", spec.Packages, "1.34.0"},
		{"1.34.10", spec.Upstream, "1.34.10"},
		{"1.34.10", spec.Packages, "choose 1.34.3 or 1.34.0"},
		{"1.3", spec.Upstream, "1.35 (1.35.12) or 1.34 (1.34.13)"},
		{"1.34.03", spec.Upstream, "does not know"},
		{"1.34.3/../x", spec.Upstream, "does not know"},
		{"", spec.Upstream, "does not know"},
		{"1.34", "apt", "use upstream or packages"},
	} {
		r, err := Find(c.version, c.source)
		if err == nil && r.Kubernetes != c.want || err != nil && (!strings.Contains(c.want, " ") || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("Find(%q, %q) = %v, %v; want %s", c.version, c.source, r, err, c.want)
		}
	}
}

func TestFindAcceptsItsOwnAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"1.37", "1.33", ".", ".", "0", "3", "v", "/", " "}
	accepted := 0
	for range 5000 {
		var version string
		for range 1 + random.IntN(4) {
			version += parts[random.IntN(len(parts))]
		}
		r, err := Find(version, spec.Upstream)
		if err != nil {
			continue
		}
		accepted++
		if again, err := Find(r.Kubernetes, r.Source); !reflect.DeepEqual(again, r) || strings.Count(r.Kubernetes, ".") != 2 {
			t.Fatalf("%q gave %v, and that gave %v, %v", version, r, again, err)
		}
	}
	if accepted == 0 {
		t.Fatal("no version was accepted")
	}
}

func TestEveryComponentIsFullyPinned(t *testing.T) {
	for _, m := range minors() {
		for _, version := range m.packagedPatches() {
			for _, name := range (Release{}).Components() {
				u, err := Release{Kubernetes: version, Source: spec.Upstream}.Recipe(name, "arm64")
				if err != nil || u.Download == nil && u.Pull == nil && u.Module == nil {
					t.Errorf("upstream %s for %s: %+v, %v", name, version, u, err)
				}
				p, err := Release{Kubernetes: version, Source: spec.Packages}.Recipe(name, "amd64")
				pinned := p.Conda != nil && len(p.Conda.SHA256) == 64 || p.Debian != nil && len(p.Debian.SHA256) == 64 ||
					p.Build != nil && len(p.Build.Packages) == len(p.Files) || p.Module != nil && p.Module.Sum != ""
				isCloudImage := strings.HasPrefix(name, "csi-") || strings.HasSuffix(name, "-disks") ||
					name == GCEController || name == OpenStackController
				if err != nil || !pinned && (!isCloudImage || p.Pull == nil) {
					t.Errorf("packaged %s for %s: %+v, %v", name, version, p, err)
				}
			}
		}
	}
}

func TestRecipeRefuses(t *testing.T) {
	for _, c := range []struct {
		source                spec.Source
		component, arch, want string
	}{
		{spec.Packages, Etcd, "arm64", "set source: upstream"},
		{spec.Packages, Kubectl, "darwin/arm64", "set source: upstream"},
		{spec.Upstream, Etcd, "riscv64", "amd64 or arm64"},
		{spec.Upstream, Kubelet, "darwin/arm64", "not available for darwin"},
		{spec.Upstream, "docker", "amd64", "choose from"},
	} {
		if _, err := (Release{Kubernetes: "1.34.3", Source: c.source}).Recipe(c.component, c.arch); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
