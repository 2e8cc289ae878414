package inputs

import (
	"cmp"
	"context"
	"runtime"

	"slipway/internal/release"
	"slipway/internal/spec"
)

// newRelease returns the release of a new cluster. It is chosen once in a run.
func (s *Software) newRelease(ctx context.Context) (release.Release, error) {
	if s.chosen != nil {
		return *s.chosen, nil
	}
	r, err := s.releaseOf(ctx, s.spec.Cluster)
	if err != nil {
		return r, err
	}
	s.chosen = &r
	newest := release.Newest().Name
	if s.spec.Kubernetes.Version == "" && s.bundle == nil && !r.Is(newest) {
		s.progress.Note("the spec names no version, so this local cluster gets Kubernetes %s, the newest that the "+
			"packages source has prebuilt; set kubernetes.version to %q to have that compiled", r.Kubernetes, newest)
	}
	return r, nil
}

// offlineRelease returns the release for a command that asks no host. Where the spec names no version,
// the state folder may remember the cluster's.
func (s *Software) offlineRelease(ctx context.Context) (release.Release, error) {
	known, err := s.state.Summary()
	if err != nil {
		return release.Release{}, err
	}
	if s.spec.Kubernetes.Version != "" || known.Kubernetes == "" {
		return s.newRelease(ctx)
	}
	asked := s.spec.Cluster
	asked.Kubernetes.Version = known.Kubernetes
	return s.releaseOf(ctx, asked)
}

// releaseOf returns the release that a spec asks for, with no regard to what a cluster has.
func (s *Software) releaseOf(ctx context.Context, asked spec.Cluster) (release.Release, error) {
	bundled, err := s.bundled(ctx)
	if err != nil {
		return release.Release{}, err
	}
	if bundled != nil {
		return bundled.With(asked.Images).Pinned(asked.Components)
	}
	r, err := release.ForNewCluster(&asked, cmp.Or(asked.Source, spec.Upstream))
	if err == nil && s.fallsBackToPackages(ctx, r) {
		s.progress.Note("the upstream source does not answer, so this cluster uses the packages source; " +
			"set `source` in cluster.yaml to choose")
		r, err = release.ForNewCluster(&asked, spec.Packages)
	}
	if err != nil {
		return r, err
	}
	return r.With(asked.Images).Pinned(asked.Components)
}

// fallsBackToPackages reports whether a local cluster that names no source cannot have its release from upstream.
func (s *Software) fallsBackToPackages(ctx context.Context, r release.Release) bool {
	mayChoose := s.spec.Source == "" && s.spec.Provider.Local != nil
	if !mayChoose || s.cache.Has(r.With(s.spec.Images), s.expected(runtime.GOARCH)) {
		return false
	}
	return s.cache.UpstreamAnswers(ctx, r) != nil && ctx.Err() == nil
}
