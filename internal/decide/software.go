package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/topology"
	"slipway/internal/versions"
)

// A Catalog is what the operator's machine has of the software so far.
type Catalog struct {
	// ForNewCluster is nil until a decision has asked for it: choosing it can take a look at the network.
	ForNewCluster *release.Release
	// Bundled is the release of the bundle that all software comes from, if there is one.
	Bundled *release.Release
	// InBundle names that bundle's components.
	InBundle []string
	Fetched  artifact.Set
	// Definitions has the text of each fetched component that is CustomResourceDefinitions.
	Definitions map[string]string
}

// MissingSoftware says that a decision can be made once the catalog has more.
type MissingSoftware struct {
	// Refs are to be fetched from Release. With none, it is a new cluster's release that is missing.
	Refs    []artifact.Ref
	Release release.Release
}

func (m *MissingSoftware) Error() string {
	return fmt.Sprintf("the cache does not give the software %v of Kubernetes %s", m.Refs, m.Release.Kubernetes)
}

// chooseRelease chooses the source and the versions for the plan. stored is nil for a new cluster.
func (r *round) chooseRelease(
	t *topology.Cluster, stored *record.Record, skipped map[string]string,
) (versions.Choice, error) {
	if stored != nil {
		choice, err := versions.Choose(versions.Input{
			Cluster: t, Record: stored, Bundled: r.catalog.Bundled, Refresh: r.Refresh, Skipped: skipped,
		})
		choice.Notes = append(choice.Notes, release.SupportWarnings(choice.Kubernetes, r.world.Now)...)
		return choice, err
	}
	first := r.catalog.ForNewCluster
	if first == nil {
		return versions.Choice{}, new(MissingSoftware)
	}
	return versions.Choice{Release: *first, Notes: release.SupportWarningsForNew(first.Kubernetes, r.world.Now)}, nil
}

// software describes each needed artifact. The record's description serves while the version
// stands, so that a colleague with an empty cache plans at once; fetched ones take its place.
func (r *round) software(rel release.Release, stored *record.Record, needs []artifact.Ref) ([]record.Software, error) {
	recorded := map[artifact.Ref]record.Software{}
	if stored != nil && stored.Source == rel.Source {
		for _, s := range stored.Software {
			recorded[s.Ref()] = s
		}
	}
	var all []record.Software
	var missing []artifact.Ref
	for _, ref := range needs {
		version, pin := rel.Version(ref.Component), rel.Digest(ref.Component, ref.Arch)
		fetched, isFetched := r.catalog.Fetched[ref]
		s, isRecorded := recorded[ref]
		isCurrent := isRecorded && s.Version == version && s.Pin == pin
		if r.AsFirstRelease && ref.Component == release.CNI {
			fetched = fetched.Without(release.Bandwidth)
		}
		switch {
		case isCurrent && isFetched && !r.Refresh && onlyGainedFiles(s, record.SoftwareOf(fetched)):
			// The new files would move the component to another folder, and so restart what reads it.
		case isFetched && fetched.Version == version:
			s = record.SoftwareOf(fetched)
			s.Pin = pin
		case !isCurrent, r.Refresh && lacksFiles(s, rel):
			missing = append(missing, ref)
		}
		all = append(all, s)
	}
	if len(missing) > 0 {
		return nil, &MissingSoftware{Refs: missing, Release: rel}
	}
	return all, nil
}

func onlyGainedFiles(was, now record.Software) bool {
	isLost := func(f record.SoftwareFile) bool { return !slices.Contains(now.Files, f) }
	return len(now.Files) > len(was.Files) && !slices.ContainsFunc(was.Files, isLost)
}

// lacksFiles reports whether this Slipway takes more programs from a component than the cluster has.
func lacksFiles(s record.Software, rel release.Release) bool {
	recipe, err := rel.Recipe(s.Component, s.Arch)
	isLacking := func(name string) bool { return !s.Has(name) }
	return err == nil && !recipe.Image && slices.ContainsFunc(recipe.Files, isLacking)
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
			problems = append(problems, fmt.Sprintf("%s: it lacks the packages %s, which no bundle has: install them",
				h.Name, strings.Join(lacks, ", ")))
		}
	}
	if len(problems) > 0 {
		return &preflight.Error{Problems: problems}
	}
	return nil
}
