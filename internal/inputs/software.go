package inputs

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"slipway/internal/artifact"
	"slipway/internal/decide"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/provider/local"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/spec"
	"slipway/internal/statedir"
	"slipway/internal/topology"
	"slipway/internal/versions"
)

// Software is the cache, as one spec needs it.
type Software struct {
	spec  *spec.Config
	state statedir.Dir
	// bundleFile, if set, is where all software comes from, and bundle that file once it has been imported.
	bundleFile string
	bundle     *artifact.Bundle
	local      local.Options
	progress   progress.Reporter
	cache      *artifact.Cache
	// chosen is a new cluster's release, and fetched what this command has asked the cache for.
	chosen  *release.Release
	fetched artifact.Set
	// definitions has the text of those that are CustomResourceDefinitions.
	definitions map[string]string
}

// NewSoftware uses the cache folder and the progress of the local provider's options.
func NewSoftware(cfg *spec.Config, state statedir.Dir, bundleFile string, opts local.Options) *Software {
	return &Software{
		spec: cfg, state: state, bundleFile: bundleFile, local: opts, progress: opts.Progress, fetched: artifact.Set{},
		definitions: map[string]string{},
		cache:       artifact.New(artifact.Options{Dir: opts.CacheDir, Mirrors: cfg.Mirrors, Progress: opts.Progress}),
	}
}

// Catalog implements engine.Software.
func (s *Software) Catalog(ctx context.Context) (decide.Catalog, error) {
	bundled, err := s.bundled(ctx)
	catalog := decide.Catalog{ForNewCluster: s.chosen, Bundled: bundled, Fetched: s.fetched, Definitions: s.definitions}
	if s.bundle != nil {
		for _, a := range s.bundle.Artifacts {
			catalog.InBundle = append(catalog.InBundle, a.Component)
		}
	}
	return catalog, err
}

// Supply implements engine.Software.
func (s *Software) Supply(ctx context.Context, missing *decide.MissingSoftware) error {
	if len(missing.Refs) > 0 {
		return s.fetch(ctx, missing.Release, missing.Refs)
	}
	_, err := s.newRelease(ctx)
	return err
}

// Prefetch implements engine.Software.
func (s *Software) Prefetch(ctx context.Context, saved *record.Record) error {
	if saved == nil {
		r, err := s.newRelease(ctx)
		if err != nil {
			return err
		}
		return s.fill(ctx, r)
	}
	bundled, err := s.bundled(ctx)
	if err != nil {
		return err
	}
	noHosts := &topology.Cluster{Spec: s.spec}
	choice, err := versions.Choose(versions.Input{Cluster: noHosts, Record: saved, Bundled: bundled})
	if err != nil {
		return err
	}
	return s.fill(ctx, choice.Release)
}

// expected is the software that the spec needs with hosts of an architecture.
func (s *Software) expected(arch string) []artifact.Ref {
	var refs []artifact.Ref
	// An older bundle may lack these, and the decision then does without or asks for them.
	if s.bundleFile == "" {
		for _, component := range render.PossibleDefinitions(&s.spec.Cluster) {
			refs = append(refs, render.DefinitionsRef(component))
		}
	}
	for _, pool := range s.spec.Pools {
		for _, name := range render.Components(&s.spec.Cluster, &spec.HostConfig{Roles: pool.Roles}) {
			if ref := (artifact.Ref{Component: name, Arch: arch}); !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// Fill fetches all that this spec needs, for a new cluster or for an upgrade to it, and starts nothing.
func (s *Software) Fill(ctx context.Context) error {
	r, err := s.offlineRelease(ctx)
	if err != nil {
		return err
	}
	if err := s.fill(ctx, r); err != nil {
		return err
	}
	for component, version := range r.Via() {
		if _, err := s.cache.Get(ctx, r.At(component, version), refsFor(component, runtime.GOARCH)); err != nil {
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
func (s *Software) fill(ctx context.Context, r release.Release) error {
	group, ctx := errgroup.WithContext(ctx)
	if s.spec.Provider.Local != nil {
		group.Go(func() error { return local.Prepare(ctx, s.local) })
	}
	if len(s.spec.Services.Charts) > 0 {
		group.Go(func() error { _, err := s.Tool(ctx, r, release.Helm); return err })
	}
	group.Go(func() error {
		_, err := s.cache.Get(ctx, r, s.expected(runtime.GOARCH))
		return err
	})
	return group.Wait()
}

// Program returns the path of a tool for this machine, in the version that goes with the spec.
func (s *Software) Program(ctx context.Context, component string) (string, error) {
	r, err := s.offlineRelease(ctx)
	if err != nil {
		return "", err
	}
	return s.Tool(ctx, r, component)
}

func tool(component string) artifact.Ref {
	return artifact.Ref{Component: component, Arch: strings.TrimPrefix(runtime.GOOS+"/"+runtime.GOARCH, "linux/")}
}

// Tool returns the path of a component that runs on the operator's machine.
func (s *Software) Tool(ctx context.Context, r release.Release, component string) (string, error) {
	ref := tool(component)
	set, err := s.cache.Get(ctx, r, []artifact.Ref{ref})
	if err != nil {
		return "", err
	}
	return s.cache.Program(set[ref], component)
}

func (s *Software) fetch(ctx context.Context, r release.Release, refs []artifact.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	set, err := s.cache.Get(ctx, r, refs)
	if err != nil {
		return err
	}
	for ref, a := range set {
		s.fetched[ref] = a
		if release.IsDefinitions(ref.Component) {
			if s.definitions[ref.Component], err = s.documents(a); err != nil {
				return err
			}
		}
	}
	return nil
}

// documents joins an artifact's files into one stream of YAML.
func (s *Software) documents(a artifact.Artifact) (string, error) {
	var text strings.Builder
	for _, f := range a.Files {
		file, err := s.cache.Open(f)
		if err != nil {
			return "", err
		}
		text.WriteString("\n---\n")
		_, err = io.Copy(&text, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", err
		}
	}
	return text.String(), nil
}

// FetchSent implements engine.Software.
func (s *Software) FetchSent(ctx context.Context, r release.Release, p *plan.Plan) (differs bool, err error) {
	var refs []artifact.Ref
	var programs []plan.Program
	for _, op := range p.Ops {
		if put, ok := op.Action.(plan.Put); ok && !op.Deferred {
			programs = append(programs, put.Programs...)
		}
	}
	for _, program := range programs {
		if !s.cache.Holds(blob(program)) && !slices.Contains(refs, program.Ref) {
			refs = append(refs, program.Ref)
		}
	}
	if err := s.fetch(ctx, r, refs); err != nil {
		return false, err
	}
	return slices.ContainsFunc(programs, func(p plan.Program) bool { return !s.cache.Holds(blob(p)) }), nil
}

func blob(p plan.Program) artifact.File {
	return artifact.File{Name: p.Name, SHA256: p.SHA256, Size: p.Size}
}

// Open reads a program from the cache.
func (s *Software) Open(p plan.Program) (io.ReadCloser, error) { return s.cache.Open(blob(p)) }
