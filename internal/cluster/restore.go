package cluster

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"slipway/internal/facts"
	"slipway/internal/record"
)

// checkBackup refuses a restore before it looks at any host.
func (c *Cluster) checkBackup(f *fleet) error {
	saved, asked := c.errand.Restore.Record, c.spec.Kubernetes.Version
	switch {
	case saved.Name != c.spec.Name:
		return fmt.Errorf("the backup is of cluster %s, and the spec is for %s: use that cluster's spec", saved.Name, c.spec.Name)
	case asked != "" && facts.Minor(saved.Kubernetes) != facts.Minor(asked):
		return fmt.Errorf("the backup is of Kubernetes %s: set kubernetes.version to that, and upgrade afterwards", saved.Kubernetes)
	case f.UID != "" && f.UID != saved.UID:
		return c.errAnother(f.UID)
	}
	return c.checkProtected(saved.Protected, "restore")
}

func (c *Cluster) errAnother(uid string) error {
	return fmt.Errorf("these hosts carry another cluster named %s (UID %s, and the backup's is %s): if that one can go, run `slipway down`, and then restore without an `up` between",
		c.spec.Name, uid, c.errand.Restore.Record.UID)
}

// checkProtected lets a spec that is silent on it not undo what the cluster remembers.
func (c *Cluster) checkProtected(recorded bool, command string) error {
	if *cmp.Or(c.spec.Protect, &recorded) {
		return fmt.Errorf("cluster %s is protected: to run `%s` all the same, write protect: false in the spec", c.spec.Name, command)
	}
	return nil
}

// adoptBackup makes the backup's record the survey's, for the hosts that there are now.
func (c *Cluster) adoptBackup(s *survey) error {
	next := c.errand.Restore.Record.Clone()
	live := cmp.Or(s.record, next)
	if live.UID != next.UID {
		return c.errAnother(live.UID)
	}
	if err := c.checkProtected(live.Protected, "restore"); err != nil {
		return err
	}
	if c.spec.Kubernetes.Version == "" && facts.Minor(live.Kubernetes) != facts.Minor(next.Kubernetes) {
		return fmt.Errorf("the cluster is on Kubernetes %s and the backup is of %s: "+
			"to go back to that version, name it in kubernetes.version", live.Kubernetes, next.Kubernetes)
	}
	s.machines = slices.DeleteFunc(s.machines, func(m *Machine) bool { return m.Leaving && m.Facts == nil })
	hosts, ranges := map[string]record.Host{}, map[netip.Prefix]bool{}
	for _, from := range []*record.Record{live, next} {
		for _, m := range s.machines {
			// A host that has lost its stamp starts anew.
			entry, known := from.Hosts[m.Name]
			if _, done := hosts[m.Name]; done || !known || m.Facts != nil && m.Facts.Stamp == nil || entry.PodCIDR.IsValid() && ranges[entry.PodCIDR] {
				continue
			}
			entry.Peer, entry.Retired = netip.Addr{}, m.Leaving
			hosts[m.Name], ranges[entry.PodCIDR] = entry, true
		}
	}
	next.Serial, next.History = max(next.Serial, live.Serial), live.History
	next.Hosts, next.Etcd, next.Restore = hosts, record.Etcd{}, new(record.Restore)
	s.record = next
	return nil
}
