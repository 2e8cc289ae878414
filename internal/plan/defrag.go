package plan

import (
	"fmt"
	"maps"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/ports"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// CompactEtcd drops the old revisions of every key.
type CompactEtcd struct{}

// DefragmentEtcd shrinks one member's database file, once the gates are open.
type DefragmentEtcd struct {
	Unit  desired.Unit
	Gates []Gate
}

// ClearNoSpace lets etcd take writes again, if the members on these hosts have room.
type ClearNoSpace struct{ Hosts []string }

func (CompactEtcd) String() string    { return "compact etcd" }
func (DefragmentEtcd) String() string { return "defragment etcd" }
func (ClearNoSpace) String() string   { return "clear etcd's NOSPACE alarm" }

// Defragment takes the members one at a time. The leader goes last, since its pause may cost an election.
// statuses has those of the hosts to defragment, by name.
func Defragment(in Input, statuses map[string]facts.EtcdStatus) *Plan {
	p := &planner{Input: in}
	var followers, leader []*topology.Host
	full := false
	for _, h := range p.With(spec.Etcd) {
		switch status, chosen := statuses[h.Name]; {
		case !chosen:
		case status.Leader:
			leader = append(leader, h)
		default:
			followers = append(followers, h)
		}
		full = full || slices.Contains(statuses[h.Name].Alarms, facts.NoSpace)
	}
	var last *Op
	if full {
		// The API servers compact every five minutes, but that takes a write, which a full etcd refuses.
		last = p.add(&Op{Action: CompactEtcd{}, Effect: Disrupts, Changes: []Change{
			{Verb: Delete, What: "etcd's old revisions", Why: "clients that watch then list again"},
		}})
	}
	unit := desired.Unit{Name: release.Etcd, Tier: desired.Etcd, Health: ports.EtcdHealthURL()}
	for _, h := range append(followers, leader...) {
		status := statuses[h.Name]
		why := fmt.Sprintf("%d of its %d MiB are in use; it pauses meanwhile", status.InUse>>20, status.Size>>20)
		last = p.add(&Op{
			Host: h, Action: DefragmentEtcd{unit, p.gates(unit, h)}, Effect: Disrupts,
			Changes: []Change{{Verb: Run, What: "defragmentation", Why: why}},
		}, last)
	}
	if full {
		changes := []Change{{Verb: Delete, What: "the alarm " + facts.NoSpace}}
		p.add(&Op{Action: ClearNoSpace{slices.Sorted(maps.Keys(statuses))}, Effect: Adds, Changes: changes}, last)
	}
	return &p.Plan
}
