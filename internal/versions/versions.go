// Package versions chooses the software for a cluster that exists. What the cluster has stays unless the operator
// asks for something else, and what moves does so by its own project's rules. It opens no connection.
package versions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// Input is all that the choice follows from.
type Input struct {
	*topology.Cluster
	Record *record.Record
	// Bundled is the release of the bundle that all software comes from, if there is one.
	Bundled *release.Release
	// Refresh moves whatever is older than this Slipway's versions.
	Refresh bool
	// Skipped says why each of some hosts is left alone in this run.
	Skipped map[string]string
}

// A Choice is the release for the next plan.
type Choice struct {
	release.Release
	// Interim is set when a component is only on its way to its version, so that another plan must follow.
	Interim bool
	Notes   []string
}

// Choose returns the release that the cluster moves to next, or refuses a move that would be unsafe.
func Choose(in Input) (Choice, error) {
	r, err := in.kubernetes()
	if err != nil {
		return Choice{}, err
	}
	r, kept := in.keepComponents(r)
	r, err = r.With(in.Spec.Images).Pinned(in.Spec.Components)
	if err != nil {
		return Choice{}, err
	}
	r, etcdNotes := in.patchAdoptedEtcdFirst(r)
	r, err = in.followEtcdRules(r)
	if err != nil {
		return Choice{}, err
	}
	choice, err := in.followContainerdRules(in.keepAdoptedContainerd(r))
	choice.Notes = append(choice.Notes, etcdNotes...)
	isSkipped := func(h *topology.Host) bool { return in.Skipped[h.Name] != "" }
	skipsAMember := slices.ContainsFunc(in.With(spec.Etcd), isSkipped)
	etcdGoesOn := len(etcdNotes) > 0 && in.Refresh && !skipsAMember
	choice.Interim = choice.Interim || etcdGoesOn
	if len(kept) > 0 {
		const text = "this Slipway has newer versions of %s; `slipway up --refresh-components` moves to them"
		choice.Notes = append(choice.Notes, fmt.Sprintf(text, strings.Join(kept, ", ")))
	}
	return choice, err
}

// Running returns the cluster's Kubernetes version. That is the record's, unless an upgrade to it was
// recorded and then reached no API server. A host that does not answer may have been upgraded.
func Running(c *topology.Cluster, r *record.Record) string {
	servers := installedOn(c.With(spec.ControlPlane), release.KubeAPIServer)
	if r.Restore != nil || len(servers.unseen) > 0 || len(servers.versions) == 0 {
		return r.Kubernetes
	}
	if slices.Contains(servers.versions, r.Kubernetes) {
		return r.Kubernetes
	}
	return servers.newest()
}

// ForBackup returns the record that goes with etcd's data. After an upgrade that stopped early,
// the stored one names a version that has not written that data.
func ForBackup(c *topology.Cluster, stored *record.Record) *record.Record {
	r := stored.Clone()
	r.Kubernetes = Running(c, stored)
	// A restore leaves nothing running of kubeadm's.
	r.Adoption = r.Adoption.At(record.Adopted)
	return r
}

// kubernetes chooses the source and the Kubernetes version. A spec without a version asks for the cluster's own.
func (in Input) kubernetes() (release.Release, error) {
	running := Running(in.Cluster, in.Record)
	asked := cmp.Or(in.Spec.Kubernetes.Version, release.MinorOf(running))
	r, err := in.find(asked)
	if err != nil {
		return r, err
	}
	leavesPatchOpen := asked == release.MinorOf(running)
	refreshed := in.Refresh && release.Compare(r.Kubernetes, running) > 0
	if !leavesPatchOpen || refreshed {
		return r, nil
	}
	if r.Source != in.Record.Source {
		if _, err := release.Find(running, r.Source); err != nil {
			return r, fmt.Errorf("the cluster stays on its version until kubernetes.version names another: %w", err)
		}
	}
	r.Kubernetes = running
	return r, nil
}

func (in Input) find(version string) (release.Release, error) {
	if in.Bundled == nil {
		return release.Find(version, cmp.Or(in.Spec.Source, in.Record.Source))
	}
	if !in.Bundled.Is(version) {
		const text = "the cluster is on Kubernetes %s, and the bundle has %s: " +
			"set kubernetes.version to the one that you want, and make a bundle from that spec"
		return release.Release{}, fmt.Errorf(text, version, in.Bundled.Kubernetes)
	}
	return *in.Bundled, nil
}

// keepComponents holds each component at the version in the record, and names those for which there is a newer one.
// A new minor version of Kubernetes, or a new source, brings its own.
func (in Input) keepComponents(r release.Release) (_ release.Release, outdated []string) {
	if r.Source != in.Record.Source || release.MinorOf(r.Kubernetes) != release.MinorOf(in.Record.Kubernetes) {
		return r, nil
	}
	for _, s := range in.Record.Software {
		offered := r.Version(s.Component)
		_, pinnedNow := in.Spec.Components[s.Component]
		pinned := pinnedNow || s.Pin != ""
		if offered == "" || offered == s.Version || pinned || release.FollowsKubernetes(s.Component) {
			continue
		}
		cameWithIt := s.Version == in.Record.Adoption.Version(s.Component)
		onItsWay := slices.Contains(r.Intermediates(s.Component), s.Version) && !cameWithIt
		older := release.Compare(s.Version, offered) < 0
		if onItsWay || older && in.Refresh {
			continue
		}
		r = r.At(s.Component, s.Version)
		if older {
			outdated = append(outdated, s.Component)
		}
	}
	return r, outdated
}
