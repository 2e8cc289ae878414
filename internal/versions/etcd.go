package versions

import (
	"fmt"

	"slipway/internal/release"
	"slipway/internal/spec"
)

// oldestPatchBefore has, for a minor version of etcd, the oldest release that its upgrade guide lets it follow.
var oldestPatchBefore = map[string]string{"3.6": "3.5.26", "3.7": "3.6.11"}

// followEtcdRules lets etcd go forward by one minor version, and never back: an older etcd cannot open the data.
func (in Input) followEtcdRules(r release.Release) (release.Release, error) {
	members := in.etcdVersions()
	if len(members.versions) == 0 {
		return r, nil
	}
	oldest, newest, wanted := members.oldest(), members.newest(), r.Version(release.Etcd)
	goesBack := release.Compare(release.MinorOf(wanted), release.MinorOf(newest)) < 0
	goesForward := release.MinorOf(wanted) != release.MinorOf(oldest)
	pinned := r.HasDigest(release.Etcd) || in.Record.Installed(release.Etcd).Pin != ""
	required := oldestPatchBefore[release.MinorOf(wanted)]

	switch {
	case goesBack && !pinned:
		// An upgrade of Kubernetes was given up after etcd, which goes first, had moved.
		return r.At(release.Etcd, newest), nil
	case goesBack:
		return r, fmt.Errorf("etcd is at %s and cannot go back to %s, which cannot open its data: "+
			"pin components.etcd to a %s release, or restore a backup from before its upgrade",
			newest, wanted, release.MinorOf(newest))
	case skipsMinor(oldest, wanted):
		return r, fmt.Errorf("etcd is at %s and cannot become %s, since it moves one minor version at a time: "+
			"pin components.etcd to a %s release first, and run `slipway up`",
			oldest, wanted, release.NextMinor(oldest))
	case goesForward && release.Compare(oldest, required) < 0:
		return r, fmt.Errorf("etcd is at %s, and %s can follow only %s or later: "+
			"move to such a patch first, with components.etcd or `slipway up --refresh-components`",
			oldest, wanted, required)
	}
	return r, nil
}

// etcdVersions returns the versions that have written etcd's data, or may have.
func (in Input) etcdVersions() installed {
	var members installed
	restoring := in.Record.Restore != nil
	if !restoring && !in.Record.Etcd.Formed() {
		return members
	}
	if !restoring {
		members = installedOn(in.With(spec.Etcd), release.Etcd)
	}
	// A restore replaces the hosts' data with that of the backup, whose record this is.
	if len(members.versions) == 0 || len(members.unseen) > 0 {
		members.add(in.Record.Installed(release.Etcd).Version)
	}
	return members
}
