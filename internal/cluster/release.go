package cluster

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/versions"
)

// chooseRelease chooses the source and the versions for the next plan. stored is nil for a new cluster.
func (c *Cluster) chooseRelease(
	ctx context.Context, t *topology.Cluster, stored *record.Record, skipped map[string]string,
) (versions.Choice, error) {
	if stored == nil {
		r, err := c.newRelease(ctx)
		return versions.Choice{Release: r, Notes: release.SupportWarningsForNew(r.Kubernetes, time.Now())}, err
	}
	bundled, err := c.bundled(ctx)
	if err != nil {
		return versions.Choice{}, err
	}
	choice, err := versions.Choose(versions.Input{
		Cluster: t, Record: stored, Bundled: bundled, Refresh: c.Refresh, Skipped: skipped,
	})
	choice.Notes = append(choice.Notes, release.SupportWarnings(choice.Kubernetes, time.Now())...)
	return choice, err
}

// newRelease returns the release of a new cluster. It is chosen once in a run.
func (c *Cluster) newRelease(ctx context.Context) (release.Release, error) {
	if c.chosen != nil {
		return *c.chosen, nil
	}
	r, err := c.releaseOf(ctx, c.spec.Cluster)
	if err != nil {
		return r, err
	}
	c.chosen = &r
	newest := release.Newest().Name
	if c.spec.Kubernetes.Version == "" && c.bundle == nil && !r.Is(newest) {
		c.Progress.Note("the spec names no version, so this local cluster gets Kubernetes %s, the newest that the "+
			"packages source has prebuilt; set kubernetes.version to %q to have that compiled", r.Kubernetes, newest)
	}
	return r, nil
}

// offlineRelease returns the release for a command that asks no host. Where the spec names no version,
// the state folder may remember the cluster's.
func (c *Cluster) offlineRelease(ctx context.Context) (release.Release, error) {
	known, err := c.state.summary()
	if err != nil {
		return release.Release{}, err
	}
	if c.spec.Kubernetes.Version != "" || known.Kubernetes == "" {
		return c.newRelease(ctx)
	}
	asked := c.spec.Cluster
	asked.Kubernetes.Version = known.Kubernetes
	return c.releaseOf(ctx, asked)
}

// releaseOf returns the release that a spec asks for, with no regard to what a cluster has.
func (c *Cluster) releaseOf(ctx context.Context, asked spec.Cluster) (release.Release, error) {
	bundled, err := c.bundled(ctx)
	if err != nil {
		return release.Release{}, err
	}
	if bundled != nil {
		return bundled.With(asked.Images).Pinned(asked.Components)
	}
	r, err := release.ForNewCluster(&asked, cmp.Or(asked.Source, spec.Upstream))
	if err == nil && c.fallsBackToPackages(ctx, r) {
		c.Progress.Note("the upstream source does not answer, so this cluster uses the packages source; " +
			"set `source` in cluster.yaml to choose")
		r, err = release.ForNewCluster(&asked, spec.Packages)
	}
	if err != nil {
		return r, err
	}
	return r.With(asked.Images).Pinned(asked.Components)
}

// fallsBackToPackages reports whether a local cluster that names no source cannot have its release from upstream.
func (c *Cluster) fallsBackToPackages(ctx context.Context, r release.Release) bool {
	mayChoose := c.spec.Source == "" && c.spec.Provider.Local != nil
	if !mayChoose || c.cache.Has(r.With(c.spec.Images), c.expected(runtime.GOARCH)) {
		return false
	}
	return c.cache.UpstreamAnswers(ctx, r) != nil && ctx.Err() == nil
}
