package versions

import (
	"slices"

	"slipway/internal/release"
	"slipway/internal/topology"
)

// installed is what some hosts have of one component. The record cannot tell that, because it is written
// before the hosts change, and stays when a change is rolled back.
type installed struct {
	// versions are those that the hosts' units are set to run.
	versions []string
	// unseen are the hosts that do not answer.
	unseen []string
	// unproven are the hosts whose unit has new files, and has not been seen healthy with them.
	unproven []string
}

func installedOn(hosts []*topology.Host, component string) installed {
	var all installed
	for _, h := range hosts {
		if h.Facts == nil {
			all.unseen = append(all.unseen, h.Name)
			continue
		}
		all.add(h.Facts.Version(component))
		if h.Facts.Units[component].Pending {
			all.unproven = append(all.unproven, h.Name)
		}
	}
	return all
}

func (i *installed) add(version string) {
	if version != "" {
		i.versions = append(i.versions, version)
	}
}

// oldest and newest need at least one version.
func (i installed) oldest() string { return slices.MinFunc(i.versions, release.Compare) }
func (i installed) newest() string { return slices.MaxFunc(i.versions, release.Compare) }

// skipsMinor reports whether a move goes further than the next minor version.
func skipsMinor(from, to string) bool {
	return release.Compare(release.MinorOf(to), release.NextMinor(from)) > 0
}
