package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/preflight"
	"slipway/internal/progress"
	"slipway/internal/provider/local"
	"slipway/internal/release"
	"slipway/internal/topology"
)

const baseImage = "local-base-image"

// CreateBundle writes all that a cluster of this spec needs on hosts of some architectures, and this machine's tools.
func (c *Cluster) CreateBundle(ctx context.Context, w io.Writer, architectures []string) (*artifact.Bundle, error) {
	r, err := c.offlineRelease(ctx)
	if err != nil {
		return nil, err
	}
	refs := []artifact.Ref{tool(release.Kubectl)}
	if len(c.spec.Services.Charts) > 0 {
		refs = append(refs, tool(release.Helm))
	}
	for _, arch := range architectures {
		refs = append(refs, c.expected(arch)...)
	}
	b, err := c.cache.NewBundle(ctx, r, refs)
	if err != nil {
		return nil, err
	}
	for component, version := range r.Via() {
		intermediate := r.At(component, version)
		if err := c.cache.AddToBundle(ctx, b, intermediate, refsFor(component, architectures...)); err != nil {
			return nil, err
		}
	}
	if c.spec.Provider.Local != nil {
		base, err := c.cache.Adopt(ctx, artifact.Artifact{Component: baseImage, Version: local.ImageName(), Arch: runtime.GOARCH}, "rootfs.tar",
			func(w io.Writer) error { return local.PackImage(ctx, c.localOptions(), w) })
		if err != nil {
			return nil, err
		}
		b.Artifacts = append(b.Artifacts, artifact.Bundled{Artifact: base, Origin: "Debian's packages"})
	}
	for name, chart := range c.spec.Services.Charts {
		if chart.Path == "" {
			c.Progress.Note("chart %s comes from a repository and is not in the bundle: fetch it with `helm pull`, and name it by its path", name)
		}
	}
	return b, progress.Do(c.Progress, "bundle", "check and write", func(task progress.Task) error { return c.cache.WriteBundle(w, b, task) })
}

// importBundle does so once, if there is one.
func (c *Cluster) importBundle(ctx context.Context) error {
	if c.Bundle == "" || c.bundle != nil {
		return nil
	}
	return progress.Do(c.Progress, "bundle", "check and unpack", func(task progress.Task) (err error) {
		if c.bundle, err = c.cache.Import(ctx, c.Bundle, task); err != nil {
			return err
		}
		i := slices.IndexFunc(c.bundle.Artifacts, func(a artifact.Bundled) bool { return a.Component == baseImage && a.Version == local.ImageName() })
		if i < 0 || c.spec.Provider.Local == nil {
			return nil
		}
		packed, err := c.cache.Open(c.bundle.Artifacts[i].Files[0])
		if err != nil {
			return err
		}
		defer func() { _ = packed.Close() }()
		return local.UnpackImage(ctx, c.localOptions(), packed)
	})
}

// bundled returns the release that the bundle holds, whichever Slipway made it, or nil without a bundle.
func (c *Cluster) bundled(ctx context.Context) (*release.Release, error) {
	if err := c.importBundle(ctx); err != nil || c.bundle == nil {
		return nil, err
	}
	r := release.Release{Kubernetes: c.bundle.Kubernetes, Source: c.bundle.Source}
	if _, err := release.Find(release.MinorOf(r.Kubernetes), r.Source); err != nil {
		return nil, fmt.Errorf("%s has Kubernetes %s: use the Slipway that made it", c.Bundle, r.Kubernetes)
	}
	if !r.Is(cmp.Or(c.spec.Kubernetes.Version, r.Kubernetes)) || cmp.Or(c.spec.Source, r.Source) != r.Source {
		return nil, fmt.Errorf("%s has Kubernetes %s from the source %s, which is not what the spec asks for: "+
			"make a bundle from this spec", c.Bundle, r.Kubernetes, r.Source)
	}
	for _, a := range c.bundle.Artifacts {
		own := r.Version(a.Component)
		intermediate := slices.Contains(r.Intermediates(a.Component), a.Version)
		if own != "" && own != a.Version && a.Pin == "" && !intermediate {
			r = r.At(a.Component, a.Version)
		}
	}
	return &r, nil
}

// checkPackages names what a host would have to fetch from its distribution, which a bundle does not have.
func checkPackages(t *topology.Cluster, state *desired.State) error {
	var problems []string
	for _, h := range t.Hosts {
		var lacks []string
		for _, p := range cmp.Or(state.Hosts[h.Name], new(desired.Host)).Packages {
			if !h.Facts.Programs[p.Program] {
				lacks = append(lacks, p.Name)
			}
		}
		if len(lacks) > 0 {
			problems = append(problems, fmt.Sprintf("%s: it lacks the packages %s, which no bundle has: install them", h.Name, strings.Join(lacks, ", ")))
		}
	}
	if len(problems) > 0 {
		return &preflight.Error{Problems: problems}
	}
	return nil
}
