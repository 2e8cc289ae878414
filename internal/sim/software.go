package sim

import (
	"context"
	"path"

	"slipway/internal/artifact"
	"slipway/internal/decide"
	"slipway/internal/desired"
	"slipway/internal/fixture"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

// software is a cache that has every artifact at once. Each program is too small to be passed between hosts.
type software struct {
	spec    *spec.Config
	catalog decide.Catalog
}

func (s *software) Catalog(context.Context) (decide.Catalog, error) { return s.catalog, nil }

func (s *software) Supply(_ context.Context, missing *decide.MissingSoftware) error {
	if len(missing.Refs) == 0 {
		first, err := release.ForNewCluster(&s.spec.Cluster, spec.Upstream)
		s.catalog.ForNewCluster = &first
		return err
	}
	if s.catalog.Fetched == nil {
		s.catalog.Fetched, s.catalog.Definitions = artifact.Set{}, map[string]string{}
	}
	for _, ref := range missing.Refs {
		recipe, err := missing.Release.Recipe(ref.Component, ref.Arch)
		if err != nil {
			return err
		}
		a := artifact.Artifact{Component: ref.Component, Version: recipe.Version, Arch: ref.Arch, ID: "0123456789ab"}
		names := recipe.Files
		if recipe.Image {
			a.Image, names = imageIn(desired.SoftwareDir(record.SoftwareOf(a))), []string{"image.tar"}
		}
		for _, name := range names {
			a.Files = append(a.Files, artifact.File{Name: name, SHA256: a.ID, Size: 1000})
		}
		s.catalog.Fetched[ref] = a
		if release.IsDefinitions(ref.Component) {
			s.catalog.Definitions[ref.Component] = fixture.Definitions(ref.Component)
		}
	}
	return nil
}

// imageIn names the image whose archive is in a folder.
func imageIn(folder string) string {
	return "example.com/" + path.Base(path.Dir(folder)) + ":" + path.Base(folder)
}

func (*software) FetchSent(context.Context, release.Release, *plan.Plan) (bool, error) {
	return false, nil
}
func (*software) Prefetch(context.Context, *record.Record) error { return nil }
