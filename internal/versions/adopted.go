package versions

import (
	"fmt"

	"slipway/internal/release"
	"slipway/internal/spec"
)

// An adopted cluster comes with versions that no release of Slipway's has had.

// patchAdoptedEtcdFirst stops etcd at the patch from which it may go on to its next minor version, until every member
// has been healthy on that. Only the upstream source has such a patch. There is a note if it does so.
func (in Input) patchAdoptedEtcdFirst(r release.Release) (_ release.Release, notes []string) {
	members, wanted := in.etcdVersions(), r.Version(release.Etcd)
	hasAChoice := r.Source == spec.Upstream && !r.HasDigest(release.Etcd)
	if in.Record.Adoption == nil || len(members.versions) == 0 || !hasAChoice {
		return r, nil
	}
	required := oldestPatchBefore[release.NextMinor(members.oldest())]
	goesForward := release.Compare(release.MinorOf(wanted), release.MinorOf(members.newest())) > 0
	mayLag := members.oldest() == required && len(members.unproven) > 0
	if !goesForward || release.Compare(members.oldest(), required) >= 0 && !mayLag {
		return r, nil
	}
	note := fmt.Sprintf("etcd can leave %s only from %s or later, so it goes there first; "+
		"`slipway up --refresh-components` then takes it on to %s", release.MinorOf(required), required, wanted)
	return r.At(release.Etcd, required), []string{note}
}

// keepAdoptedContainerd lets no upgrade of Kubernetes take containerd back from the version that the cluster came with.
func (in Input) keepAdoptedContainerd(r release.Release) release.Release {
	adopted := in.Record.Adoption.Version(release.Containerd)
	wouldGoBack := adopted != "" && release.Compare(r.Version(release.Containerd), adopted) < 0
	if !wouldGoBack || r.HasDigest(release.Containerd) {
		return r
	}
	return r.At(release.Containerd, adopted)
}
