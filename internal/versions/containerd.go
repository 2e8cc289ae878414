package versions

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/release"
	"slipway/internal/topology"
)

// followContainerdRules takes containerd through each minor version in turn, the only upgrade that it supports.
// No node goes on until all have been healthy on the intermediate version.
func (in Input) followContainerdRules(r release.Release) (Choice, error) {
	nodes := installedOn(in.Nodes(), release.Containerd)
	recorded, wanted := in.Record.Installed(release.Containerd).Version, r.Version(release.Containerd)
	if len(nodes.unseen) > 0 {
		nodes.add(recorded)
	}
	intermediates := r.Intermediates(release.Containerd)

	if len(nodes.versions) > 0 && skipsMinor(nodes.oldest(), wanted) {
		next := release.NextMinor(nodes.oldest())
		i := slices.IndexFunc(intermediates, func(version string) bool { return release.MinorOf(version) == next })
		if i < 0 {
			return Choice{}, fmt.Errorf("containerd is at %s and cannot become %s, since it moves one minor version "+
				"at a time: pin components.containerd to a %s release first, and run `slipway up`",
				nodes.oldest(), wanted, next)
		}
		return in.via(r, intermediates[i]), nil
	}
	onItsWay := slices.Contains(intermediates, recorded) && release.Compare(recorded, wanted) < 0
	mayLag := len(nodes.unseen) > 0 || len(nodes.unproven) > 0
	if onItsWay && mayLag {
		return in.via(r, recorded), nil
	}
	return Choice{Release: r}, nil
}

// via stops containerd at an intermediate version. The run goes on from there if it can reach every node.
func (in Input) via(r release.Release, version string) Choice {
	wanted := r.Version(release.Containerd)
	choice := Choice{Release: r.At(release.Containerd, version)}
	leftOut := slices.DeleteFunc(slices.Clone(in.Nodes()), func(h *topology.Host) bool {
		return h.Facts != nil && (in.Skipped[h.Name] == "" || h.Facts.Version(release.Containerd) == version)
	})
	note := fmt.Sprintf("containerd moves one minor version at a time, so it goes to %s first; ", version)
	if len(leftOut) == 0 {
		choice.Interim = true
		note += fmt.Sprintf("the same run then restarts it again, host by host, as %s", wanted)
	} else {
		note += fmt.Sprintf("it goes on to %s once `slipway up` has also reached %s",
			wanted, strings.Join(topology.Names(leftOut), ", "))
	}
	choice.Notes = []string{note}
	return choice
}
