package decide

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"slipway/internal/backup"
	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// Restore takes the cluster back to a backup, on its own hosts or on new ones.
type Restore struct{ Backup *backup.Backup }

// Scope implements Goal.
func (Restore) Scope() world.Scope { return world.Scope{HostsOnly: true} }

func (g Restore) decide(r *round) (*Decision, error) {
	saved := g.Backup.Record
	live, unknown := r.world.Record.Get()
	if err := r.checkBackup(saved, live); err != nil {
		return nil, err
	}
	// The hosts that are left may be too few to lock, or to plan for, so the machines come first.
	d := r.restoreAccess()
	if op := r.applyMachines(r.want(saved.UID, r.missing()), true); d == nil && op != nil {
		d = r.providerOnly(op)
		d.Notes = []string{"the same run plans the restore once the machines answer"}
	}
	if d != nil {
		d.Next, d.Backup, d.Prefetch = g, g.Backup, r.prefetches()
		return d, r.checkNoneMissingIsSkipped()
	}
	// A record that is damaged or misplaced is a reason to restore. One that may be on a silent host is not.
	if unknown != nil && !r.controlPlaneAnswers() {
		return nil, r.explainUnknownRecord(unknown)
	}
	restoring, w := *r, *r.world
	isGone := func(m *world.Machine) bool { return m.Leaving && !m.Answers() }
	w.Machines, restoring.world = slices.DeleteFunc(slices.Clone(w.Machines), isGone), &w
	d, err := restoring.planHosts(restoredRecord(saved, cmp.Or(live, saved), w.Machines), request{again: Converge{}})
	if err != nil {
		return nil, err
	}
	d.Backup = g.Backup
	return d, nil
}

func (r *round) controlPlaneAnswers() bool {
	return !slices.ContainsFunc(r.world.Machines, func(m *world.Machine) bool {
		return m.Is(spec.ControlPlane) && !m.Leaving && !m.Answers()
	})
}

// checkBackup refuses a backup that is not for this cluster. live is the hosts' record, if one was seen.
func (r *round) checkBackup(saved, live *record.Record) error {
	live = cmp.Or(live, saved)
	asked, uid := r.Spec.Kubernetes.Version, cmp.Or(r.world.UID, live.UID)
	switch {
	case live.SharedWithKubeadm():
		return checkNotShared(live)
	case saved.Name != r.Spec.Name:
		return fmt.Errorf("the backup is of cluster %s, and the spec is for %s: use that cluster's spec",
			saved.Name, r.Spec.Name)
	case asked != "" && facts.Minor(saved.Kubernetes) != facts.Minor(asked):
		return fmt.Errorf("the backup is of Kubernetes %s: set kubernetes.version to that, and upgrade afterwards",
			saved.Kubernetes)
	case uid != saved.UID:
		return fmt.Errorf("these hosts carry another cluster named %s (UID %s, and the backup's is %s): if that one "+
			"can go, run `slipway down`, and then restore without an `up` between", r.Spec.Name, uid, saved.UID)
	case asked == "" && facts.Minor(live.Kubernetes) != facts.Minor(saved.Kubernetes):
		return fmt.Errorf("the cluster is on Kubernetes %s and the backup is of %s: "+
			"to go back to that version, name it in kubernetes.version", live.Kubernetes, saved.Kubernetes)
	}
	return r.checkProtected(saved.Protected || live.Protected, "restore")
}

// restoredRecord returns the backup's record for the hosts that there are now.
func restoredRecord(saved, live *record.Record, machines []*world.Machine) *record.Record {
	hosts, ranges := map[string]record.Host{}, map[netip.Prefix]bool{}
	for _, from := range []*record.Record{live, saved} {
		for _, m := range machines {
			entry, known := from.Hosts[m.Name]
			_, done := hosts[m.Name]
			reported, err := m.Facts.Get()
			startsAnew := err == nil && reported.Stamp == nil
			rangeIsTaken := entry.PodCIDR.IsValid() && ranges[entry.PodCIDR]
			if done || !known || startsAnew || rangeIsTaken {
				continue
			}
			entry.Peer, entry.Retired = netip.Addr{}, m.Leaving
			hosts[m.Name], ranges[entry.PodCIDR] = entry, true
		}
	}
	next := saved.Clone()
	next.Serial, next.History = max(saved.Serial, live.Serial), live.History
	next.Hosts, next.Etcd, next.Restore = hosts, record.Etcd{}, new(record.Restore)
	return next
}
