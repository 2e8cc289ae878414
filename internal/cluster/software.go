package cluster

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"golang.org/x/sync/errgroup"

	"slipway/internal/artifact"
	"slipway/internal/facts"
	"slipway/internal/plan"
	"slipway/internal/provider/local"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/spec"
)

// release chooses the source and the versions. What the record has stays, unless the spec or Refresh says otherwise.
func (c *Cluster) release(ctx context.Context, stored *record.Record) (r release.Release, err error) {
	switch err = c.importBundle(ctx); {
	case err != nil:
	case c.bundle != nil:
		r, err = c.bundled()
	case stored == nil:
		r, err = c.firstRelease(ctx)
	default:
		r, err = release.Find(c.spec.Kubernetes.Version, cmp.Or(c.spec.Source, stored.Source))
	}
	if err == nil && stored != nil {
		r, err = keep(r, c.spec.Kubernetes.Version, stored, c.Refresh)
	}
	if err != nil {
		return r, err
	}
	return r.With(c.spec.Images).Pinned(c.spec.Components)
}

// keep holds a release to what a cluster has. A refresh lets go of all that is older than the release's.
func keep(r release.Release, asked string, stored *record.Record, refresh bool) (release.Release, error) {
	if r.Source != stored.Source || facts.Minor(r.Kubernetes) != facts.Minor(stored.Kubernetes) {
		return r, nil
	}
	stays := func(have, pinned string) bool {
		return have != pinned && (!refresh || version.MustParseGeneric(have).GreaterThan(version.MustParseGeneric(pinned)))
	}
	if strings.HasPrefix(stored.Kubernetes, asked+".") && stays(stored.Kubernetes, r.Kubernetes) {
		r.Kubernetes = stored.Kubernetes
	}
	kept := map[string]spec.Pin{}
	for _, s := range stored.Software {
		if pinned := r.Version(s.Component); pinned != "" && s.Pin == "" && !release.FollowsKubernetes(s.Component) && stays(s.Version, pinned) {
			kept[s.Component] = spec.Pin{Version: s.Version}
		}
	}
	return r.Pinned(kept)
}

// keptComponents are those that stay at another version than this Slipway's, and not because the spec pins them.
func keptComponents(r release.Release) []string {
	own := release.Release{Kubernetes: r.Kubernetes, Source: r.Source}
	return slices.DeleteFunc(r.Components(), func(name string) bool {
		return r.Version(name) == own.Version(name) || r.Digest(name, "amd64")+r.Digest(name, "arm64") != ""
	})
}

func (c *Cluster) firstRelease(ctx context.Context) (release.Release, error) {
	version := c.spec.Kubernetes.Version
	if c.chosen == nil {
		r, err := release.Find(version, cmp.Or(c.spec.Source, spec.Upstream))
		if err == nil && c.spec.Source == "" && c.spec.Provider.Local != nil && !c.cache.Has(r.With(c.spec.Images), c.expected(runtime.GOARCH)) {
			if silent := c.cache.UpstreamAnswers(ctx, r); silent != nil && ctx.Err() == nil {
				c.Progress.Note("the upstream source does not answer, so this cluster uses the packages source; set `source` in cluster.yaml to choose")
				r, err = release.Find(version, spec.Packages)
			}
		}
		if err != nil {
			return r, err
		}
		c.chosen = &r
	}
	return *c.chosen, nil
}

// expected is the software that the spec needs on hosts of an architecture.
func (c *Cluster) expected(arch string) []artifact.Ref {
	var refs []artifact.Ref
	for _, pool := range c.spec.Pools {
		for _, name := range render.Components(&c.spec.Cluster, &spec.HostConfig{Roles: pool.Roles}) {
			if ref := (artifact.Ref{Component: name, Arch: arch}); !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// Fill fetches all that a new cluster of this spec needs, and starts nothing.
func (c *Cluster) Fill(ctx context.Context) error {
	r, err := c.release(ctx, nil)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if c.spec.Provider.Local != nil {
		group.Go(func() error { return local.Prepare(ctx, c.localOptions()) })
	}
	if len(c.spec.Services.Charts) > 0 {
		group.Go(func() error { _, err := c.program(ctx, r, release.Helm); return err })
	}
	group.Go(func() error {
		_, err := c.cache.Get(ctx, r, c.expected(runtime.GOARCH))
		return err
	})
	return group.Wait()
}

// Program returns the path of a tool for this machine, in the version that a new cluster of this spec has.
func (c *Cluster) Program(ctx context.Context, component string) (string, error) {
	r, err := c.release(ctx, nil)
	if err != nil {
		return "", err
	}
	return c.program(ctx, r, component)
}

func tool(component string) artifact.Ref {
	return artifact.Ref{Component: component, Arch: strings.TrimPrefix(runtime.GOOS+"/"+runtime.GOARCH, "linux/")}
}

// program returns the path of a component that runs on the operator's machine.
func (c *Cluster) program(ctx context.Context, r release.Release, component string) (string, error) {
	ref := tool(component)
	set, err := c.cache.Get(ctx, r, []artifact.Ref{ref})
	if err != nil {
		return "", err
	}
	return c.cache.Program(set[ref], component)
}

// software describes each needed artifact. The record's description serves while the version
// stands, so that a colleague with an empty cache plans at once; fetched ones take its place.
func (c *Cluster) software(ctx context.Context, r release.Release, stored *record.Record, needs []artifact.Ref) (map[artifact.Ref]record.Software, error) {
	software := map[artifact.Ref]record.Software{}
	if stored != nil && stored.Source == r.Source {
		for _, s := range stored.Software {
			if slices.Contains(needs, s.Ref()) && s.Version == r.Version(s.Component) && s.Pin == r.Digest(s.Component, s.Arch) {
				software[s.Ref()] = s
			}
		}
	}
	err := c.fetch(ctx, r, slices.DeleteFunc(slices.Clone(needs), func(ref artifact.Ref) bool { _, known := software[ref]; return known }))
	for _, ref := range needs {
		if a, ok := c.fetched[ref]; ok && a.Version == r.Version(ref.Component) {
			s := record.SoftwareOf(a)
			s.Pin = r.Digest(ref.Component, ref.Arch)
			software[ref] = s
		}
	}
	return software, err
}

func (c *Cluster) fetch(ctx context.Context, r release.Release, refs []artifact.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	set, err := c.cache.Get(ctx, r, refs)
	for ref, a := range set {
		c.fetched[ref] = a
	}
	return err
}

// fetchSent fetches what a plan sends. It reports whether any of it differs from the record's
// description, as a build with another Go does: the plan must then be made again.
func (c *Cluster) fetchSent(ctx context.Context, r release.Release, p *plan.Plan) (differs bool, err error) {
	var refs []artifact.Ref
	var programs []plan.Program
	for _, op := range p.Ops {
		if put, ok := op.Action.(plan.Put); ok {
			programs = append(programs, put.Programs...)
		}
	}
	for _, program := range programs {
		if !c.cache.Holds(blob(program)) && !slices.Contains(refs, program.Ref) {
			refs = append(refs, program.Ref)
		}
	}
	if err := c.fetch(ctx, r, refs); err != nil {
		return false, err
	}
	return slices.ContainsFunc(programs, func(p plan.Program) bool { return !c.cache.Holds(blob(p)) }), nil
}

func blob(p plan.Program) artifact.File {
	return artifact.File{Name: p.Name, SHA256: p.SHA256, Size: p.Size}
}

func (c *Cluster) open(p plan.Program) (io.ReadCloser, error) { return c.cache.Open(blob(p)) }
