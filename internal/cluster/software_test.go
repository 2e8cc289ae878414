package cluster

import (
	"strings"
	"testing"

	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

func TestComponentsMoveOnlyWhenAsked(t *testing.T) {
	// What an older Slipway installed, but for containerd, which a newer one did, and CNI, which the spec once pinned.
	stored := &record.Record{Source: spec.Upstream, Kubernetes: "1.33.0", Software: []record.Software{{Component: release.Runc, Version: "1.0.0"},
		{Component: release.Containerd, Version: "9.0.0"}, {Component: release.CNI, Version: "1.0.0", Pin: "digest"}, {Component: release.Kubelet, Version: "1.33.0"}}}
	for _, c := range []struct {
		asked   string
		refresh bool
		moved   string
	}{
		{"1.33", false, "cni-plugins"},
		{"1.33.2", false, "cni-plugins kubelet"},
		{"1.33", true, "runc cni-plugins kubelet"},
		{"1.34", false, "runc containerd cni-plugins kubelet"},
	} {
		r, err := release.Find(c.asked, spec.Upstream)
		if err == nil {
			r, err = keep(r, c.asked, stored, c.refresh)
		}
		var moved []string
		for _, s := range stored.Software {
			if r.Version(s.Component) != s.Version {
				moved = append(moved, s.Component)
			}
		}
		if strings.Join(moved, " ") != c.moved || err != nil {
			t.Errorf("%+v: %q move; %v", c, moved, err)
		}
		// A new host must get the version that the others have.
		if recipe, err := r.Recipe(release.Runc, "arm64"); err != nil || !strings.Contains(recipe.Download.URL, "/v"+r.Version(release.Runc)+"/runc.arm64") {
			t.Errorf("%+v: runc comes from %+v; %v", c, recipe.Download, err)
		}
	}
}
