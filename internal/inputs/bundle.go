package inputs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/progress"
	"slipway/internal/provider/local"
	"slipway/internal/release"
)

const baseImage = "local-base-image"

// CreateBundle writes all that a cluster of this spec needs on hosts of some architectures, and this machine's tools.
func (s *Software) CreateBundle(ctx context.Context, w io.Writer, architectures []string) (*artifact.Bundle, error) {
	r, err := s.offlineRelease(ctx)
	if err != nil {
		return nil, err
	}
	refs := []artifact.Ref{tool(release.Kubectl)}
	if len(s.spec.Services.Charts) > 0 {
		refs = append(refs, tool(release.Helm))
	}
	for _, arch := range architectures {
		refs = append(refs, s.expected(arch)...)
	}
	b, err := s.cache.NewBundle(ctx, r, refs)
	if err != nil {
		return nil, err
	}
	for component, version := range r.Via() {
		intermediate := r.At(component, version)
		if err := s.cache.AddToBundle(ctx, b, intermediate, refsFor(component, architectures...)); err != nil {
			return nil, err
		}
	}
	if s.spec.Provider.Local != nil {
		image := artifact.Artifact{Component: baseImage, Version: local.ImageName(), Arch: runtime.GOARCH}
		base, err := s.cache.Adopt(ctx, image, "rootfs.tar",
			func(w io.Writer) error { return local.PackImage(ctx, s.local, w) })
		if err != nil {
			return nil, err
		}
		b.Artifacts = append(b.Artifacts, artifact.Bundled{Artifact: base, Origin: "Debian's packages"})
	}
	for name, chart := range s.spec.Services.Charts {
		if chart.Path == "" {
			s.progress.Note("chart %s comes from a repository and is not in the bundle: "+
				"fetch it with `helm pull`, and name it by its path", name)
		}
	}
	return b, progress.Do(s.progress, "bundle", "check and write", func(task progress.Task) error {
		return s.cache.WriteBundle(w, b, task)
	})
}

// importBundle does so once, if there is one.
func (s *Software) importBundle(ctx context.Context) error {
	if s.bundleFile == "" || s.bundle != nil {
		return nil
	}
	return progress.Do(s.progress, "bundle", "check and unpack", func(task progress.Task) (err error) {
		if s.bundle, err = s.cache.Import(ctx, s.bundleFile, task); err != nil {
			return err
		}
		i := slices.IndexFunc(s.bundle.Artifacts, func(a artifact.Bundled) bool {
			return a.Component == baseImage && a.Version == local.ImageName()
		})
		if i < 0 || s.spec.Provider.Local == nil {
			return nil
		}
		packed, err := s.cache.Open(s.bundle.Artifacts[i].Files[0])
		if err != nil {
			return err
		}
		defer func() { _ = packed.Close() }()
		return local.UnpackImage(ctx, s.local, packed)
	})
}

// bundled returns the release that the bundle holds, whichever Slipway made it, or nil without a bundle.
func (s *Software) bundled(ctx context.Context) (*release.Release, error) {
	if err := s.importBundle(ctx); err != nil || s.bundle == nil {
		return nil, err
	}
	r := release.Release{Kubernetes: s.bundle.Kubernetes, Source: s.bundle.Source}
	if _, err := release.Find(release.MinorOf(r.Kubernetes), r.Source); err != nil {
		return nil, fmt.Errorf("%s has Kubernetes %s: use the Slipway that made it", s.bundleFile, r.Kubernetes)
	}
	if !r.Is(cmp.Or(s.spec.Kubernetes.Version, r.Kubernetes)) || cmp.Or(s.spec.Source, r.Source) != r.Source {
		return nil, fmt.Errorf("%s has Kubernetes %s from the source %s, which is not what the spec asks for: "+
			"make a bundle from this spec", s.bundleFile, r.Kubernetes, r.Source)
	}
	for _, a := range s.bundle.Artifacts {
		own := r.Version(a.Component)
		intermediate := slices.Contains(r.Intermediates(a.Component), a.Version)
		if own != "" && own != a.Version && a.Pin == "" && !intermediate {
			r = r.At(a.Component, a.Version)
		}
	}
	return &r, nil
}
