package plan

import (
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// UnpackSnapshot makes a member's data from the backup, beside what the host has.
type UnpackSnapshot struct {
	// Tools is the folder of etcd's programs.
	Tools          string
	InitialMembers []*topology.Host
}

// StopUnits stops all on the host that has etcd's data or a copy of it. Pods run on.
type StopUnits struct{ Units []string }

// SwapData moves the member's data aside, and the unpacked data into its place.
type SwapData struct{}

// RecordRestore notes how far a restore has come; nil is its end.
type RecordRestore struct{ Restore *record.Restore }

// DropNodes deletes the backup's Nodes that have no host, and frees the range of any whose host has another.
// It replaces the DNS pods too, which would otherwise take up to a minute to list anew.
type DropNodes struct{}

func (UnpackSnapshot) String() string { return "unpack the backup" }
func (a StopUnits) String() string    { return "stop " + strings.Join(a.Units, ", ") }
func (SwapData) String() string       { return "put the backup's data in place" }
func (RecordRestore) String() string  { return "record the restore" }
func (DropNodes) String() string      { return "drop Nodes that are gone" }

// load is the first half of a restore. Nothing stops until every member has unpacked the backup.
// The record, too, is replaced only once the backup has proved good.
func (p *planner) load(store *Op) error {
	if err := p.guardUpgrade(p.stage(nil)); err != nil {
		return err
	}
	p.tier(desired.System, nil)
	p.Partial = true
	p.Notes = append(p.Notes, "the same run then starts etcd on the backup's data, and Kubernetes on top of it")
	for _, hp := range p.hosts {
		if i := slices.IndexFunc(hp.want.Software, func(s record.Software) bool { return s.Component == release.Etcd }); i >= 0 {
			store.Needs = append(store.Needs, p.add(&Op{Host: hp.Host, Action: UnpackSnapshot{desired.SoftwareDir(hp.want.Software[i]), p.With(spec.Etcd)}}, hp.base))
		}
	}
	stored := p.add(store)
	var stopped, swapped []*Op
	followers := slices.Concat([]string{"kubelet", "kube-proxy"}, render.PodNetworkUnits(),
		[]string{"kube-scheduler", "kube-controller-manager", "kube-apiserver", "etcd"})
	for _, h := range answering(slices.Concat(p.Hosts, p.Leaving)) {
		units := slices.DeleteFunc(slices.Clone(followers),
			func(unit string) bool { _, ours := h.Facts.Files[desired.UnitPath(unit)]; return !ours })
		if len(units) > 0 {
			stopped = append(stopped, p.add(&Op{Host: h, Action: StopUnits{units}, Effect: Disrupts,
				Changes: []Change{{Verb: Restart, What: "Kubernetes", Why: "all is then as it was at the backup"}}}, stored))
		}
	}
	quiet := p.all(append(stopped, stored)...)
	for _, h := range p.With(spec.Etcd) {
		op := &Op{Host: h, Action: SwapData{}, Effect: Adds, Changes: []Change{{Verb: Create, What: layout.EtcdData + "/member"}}}
		if hasEtcdData(h) {
			op.Effect, op.Changes[0].Verb, op.Changes[0].Why = Disrupts, Update, "the present data stays beside it"
		}
		swapped = append(swapped, p.add(op, quiet))
	}
	p.add(&Op{Action: RecordRestore{&record.Restore{Loaded: true}}}, swapped...)
	return nil
}

// afterRestore returns the operation after which the API knows only Nodes that the cluster has.
func (p *planner) afterRestore(api *Op) *Op {
	if p.Record.Restore == nil {
		return api
	}
	return p.add(&Op{Action: DropNodes{}, Effect: Adds, Changes: []Change{{Verb: Delete, What: "the backup's Nodes that have no host now"}}}, api)
}
