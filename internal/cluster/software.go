package cluster

import (
	"context"
	"io"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"slipway/internal/artifact"
	"slipway/internal/plan"
	"slipway/internal/provider/local"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/spec"
)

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

// Fill fetches all that this spec needs, for a new cluster or for an upgrade to it, and starts nothing.
func (c *Cluster) Fill(ctx context.Context) error {
	r, err := c.offlineRelease(ctx)
	if err != nil {
		return err
	}
	if err := c.fill(ctx, r); err != nil {
		return err
	}
	for component, version := range r.Via() {
		if _, err := c.cache.Get(ctx, r.At(component, version), refsFor(component, runtime.GOARCH)); err != nil {
			return err
		}
	}
	return nil
}

func refsFor(component string, architectures ...string) []artifact.Ref {
	var refs []artifact.Ref
	for _, arch := range architectures {
		refs = append(refs, artifact.Ref{Component: component, Arch: arch})
	}
	return refs
}

// fill fetches all that a new cluster needs of a release.
func (c *Cluster) fill(ctx context.Context, r release.Release) error {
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

// Program returns the path of a tool for this machine, in the version that goes with the spec.
func (c *Cluster) Program(ctx context.Context, component string) (string, error) {
	r, err := c.offlineRelease(ctx)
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
