package decide

import (
	"errors"
	"fmt"

	"slipway/internal/facts"
	"slipway/internal/plan"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// Defragment shrinks the database of each member of etcd, and clears the alarm of one that was full.
type Defragment struct{}

// Scope implements Goal.
func (Defragment) Scope() world.Scope { return world.Scope{EtcdStatus: true} }

func (Defragment) decide(r *round) (*Decision, error) {
	stored, err := r.existing()
	if err != nil {
		return nil, err
	}
	members, err := r.world.Etcd.Get()
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether etcd is serving:\n%w", err)
	}
	if members == nil {
		return nil, errors.New("etcd has no quorum; `slipway status` says why")
	}
	d := &Decision{Stored: stored, Record: stored}
	if d.Topology, err = topology.Build(r.world.TopologyInput(r.Spec, stored)); err != nil {
		return nil, err
	}
	statuses, notes := map[string]facts.EtcdStatus{}, []string(nil)
	for _, h := range d.Topology.With(spec.Etcd) {
		if why := r.whySkipped(h.Name, h.Pool); why != "" {
			notes = append(notes, fmt.Sprintf("%s %s and is left as it is", h.Name, why))
			continue
		}
		if statuses[h.Name], err = r.world.Find(h.Name).EtcdStatus.Get(); err != nil {
			return nil, fmt.Errorf("%s: its etcd member does not answer (%w), and a second one must not pause: "+
				"mend it, or pause the host", h.Name, err)
		}
	}
	in := plan.Input{Cluster: d.Topology, Stored: stored, Record: stored, Live: facts.Cluster{Etcd: members}}
	d.Plan = plan.Defragment(in, statuses)
	d.Lock, d.Notes = stored.Holders(), notes
	return d, nil
}
