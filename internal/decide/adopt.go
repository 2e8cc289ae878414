package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/facts"
	"slipway/internal/kubeadm"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

// beginAdoption plans to take over the cluster that the hosts have, which must be the one that the spec describes.
func (r *round) beginAdoption() (*Decision, error) {
	survey, err := r.world.Kubeadm.Get()
	if err != nil {
		return nil, err
	}
	if r.world.HasProvider {
		return nil, errors.New("only your own servers can be adopted: use the spec that `slipway adopt` prints")
	}
	found := kubeadm.Read(*survey)
	if len(found.Obstacles) > 0 {
		return nil, &preflight.Error{Problems: found.Obstacles}
	}
	d := &Decision{Stored: r.recordOf(found), Unreachable: r.world.Unreachable()}
	skipped, err := r.place(d)
	if err != nil {
		return nil, err
	}
	changed, err := found.CheckSpec(d.Topology, survey.Nodes)
	if err != nil {
		return nil, &preflight.Error{Problems: strings.Split(err.Error(), "\n")}
	}
	live := facts.Cluster{Etcd: survey.EtcdMembers, API: facts.API{Serving: true, Nodes: survey.Nodes}}
	if err := r.planAdoption(d, live, skipped, true); err != nil {
		return nil, err
	}
	d.Notes = append(d.Notes, changed...)
	return d, nil
}

// resumeAdoption plans the hosts that an earlier run has not taken over. The record has all that it found.
func (r *round) resumeAdoption(stored *record.Record) (*Decision, error) {
	d := &Decision{Stored: stored, Unreachable: r.world.Unreachable()}
	skipped, err := r.place(d)
	if err != nil {
		return nil, err
	}
	for _, h := range d.Topology.Hosts {
		if entry, recorded := stored.Hosts[h.Name]; !recorded || !slices.Equal(entry.Roles, h.Entry().Roles) {
			return nil, fmt.Errorf("%s is new or has new roles: change that back until the adoption has finished",
				h.Name)
		}
	}
	for _, h := range d.Topology.Leaving {
		if isLostWorker := h.Facts == nil && !h.Is(spec.ControlPlane, spec.Etcd); !isLostWorker {
			return nil, fmt.Errorf("%s cannot leave before the adoption has finished: put it back in the spec", h.Name)
		}
	}
	live, err := r.live(stored)
	if err != nil {
		return nil, err
	}
	return d, r.planAdoption(d, live, skipped, false)
}

// recordOf returns the record that the cluster would have if Slipway had made it.
func (r *round) recordOf(found *kubeadm.Cluster) *record.Record {
	made := &record.Record{
		Format: record.Format, UID: r.NewUID, Name: r.Spec.Name, Kubernetes: found.Versions[release.Kubelet],
		Network: found.Network, APIPort: found.APIPort, DNSPort: ports.DNS, Keys: found.Keys, Protected: true,
		Hosts: map[string]record.Host{}, Etcd: record.Etcd{Members: map[string]uint64{}},
	}
	made.Keys.Seed = pki.NewSeed()
	made.Adoption = &record.Adoption{Stage: record.TakingOver, Versions: found.Versions, Keys: made.Keys.Digest()}
	// What the cluster has left to its pod network, the spec may choose.
	asked := r.Spec.Kubernetes
	if !found.HasPodRanges() {
		made.Network.NodePrefix = asked.NodePrefix
	}
	if !made.Network.PodCIDR.IsValid() {
		made.Network.PodCIDR, made.Network.PodIPv6CIDR = asked.PodCIDR, asked.PodIPv6CIDR
	}
	for _, m := range found.Members {
		if made.Hosts[m.Name] = m.Host; m.Is(spec.Etcd) {
			made.Etcd.Members[m.Name] = m.EtcdID
		}
	}
	made.Etcd.Founders = slices.Sorted(maps.Keys(made.Etcd.Members))
	return made
}

// planAdoption completes a decision that has its topology. With isFirst, its Stored is not on any host yet.
func (r *round) planAdoption(d *Decision, live facts.Cluster, skipped map[string]string, isFirst bool) (err error) {
	if d.Release, err = r.adoptedRelease(d.Stored); err != nil {
		return err
	}
	if err := r.checkKeepsAddOns(); err != nil {
		return err
	}
	if d.Record, err = r.nextRecord(d, live, nil); err != nil {
		return err
	}
	if d.Desired, err = r.render(d, live); err != nil {
		return err
	}
	if isFirst {
		d.Stored = nil
	}
	d.Plan, err = plan.Adopt(plan.Input{
		Cluster: d.Topology, Desired: d.Desired, Live: live, Stored: d.Stored, Record: d.Record,
		Skipped: skipped, Limited: len(r.Limit) > 0,
	})
	if err != nil {
		return err
	}
	d.Lock = lockHolders(d)
	finishes := func(op *plan.Op) bool { return op.Action == plan.RecordAdoption{Stage: record.Adopted} }
	switch {
	case slices.ContainsFunc(d.Ops, finishes):
		d.Next = Converge{}
		d.Notes = append(d.Notes, "the same run then labels the Nodes, installs any services of the "+
			"spec, and restarts each API server once more, so that it checks the kubelets' new certificates")
	case d.Partial:
		d.Next, d.Notes = Converge{}, append(d.Notes, "the same run plans the other hosts once etcd and the API answer")
	default:
		d.Notes = append(d.Notes, "the adoption is not finished until `slipway up` has taken over every host")
	}
	return nil
}

// checkKeepsAddOns refuses a spec that would put Slipway's beside the cluster's own in the midst of an adoption.
func (r *round) checkKeepsAddOns() error {
	if k := r.Spec.Kubernetes; k.PodNetwork != spec.NoNetwork || k.RunsKubeProxy() || k.RunsCoreDNS() {
		return errors.New("an adoption leaves the cluster its own pod network, kube-proxy and DNS: " +
			"set kubernetes: {podNetwork: none, kubeProxy: false, coreDNS: false} until it has finished")
	}
	return nil
}

// adoptedRelease has the versions that the cluster runs, since an adoption moves none.
func (r *round) adoptedRelease(stored *record.Record) (rel release.Release, err error) {
	running := stored.Adoption.Versions
	if r.catalog.Bundled != nil {
		rel = *r.catalog.Bundled
	} else if rel, err = release.Find(stored.Kubernetes, cmp.Or(r.Spec.Source, stored.Source)); err != nil {
		return rel, err
	}
	if asked := r.Spec.Kubernetes.Version; r.Refresh || asked != "" && !rel.Is(asked) {
		return rel, fmt.Errorf("the cluster runs Kubernetes %s, and an adoption changes no version: "+
			"set kubernetes.version to that, and upgrade afterwards", stored.Kubernetes)
	}
	rel = rel.At(release.Etcd, running[release.Etcd]).At(release.Containerd, running[release.Containerd])
	if rel, err = rel.With(r.Spec.Images).Pinned(r.Spec.Components); err != nil {
		return rel, err
	}
	for _, component := range slices.Sorted(maps.Keys(running)) {
		if offered := rel.Version(component); offered != running[component] {
			return rel, fmt.Errorf("the cluster runs %s %s, and the spec or the bundle has %s: "+
				"an adoption changes no version, so use the cluster's", component, running[component], offered)
		}
	}
	return rel, nil
}

// checkNotShared refuses other work while some hosts may be kubeadm's.
func checkNotShared(stored *record.Record) error {
	switch stored.Stage() {
	case record.TakingOver:
		return errors.New("the adoption of this cluster has not finished: run `slipway up`, or `slipway adopt --undo`")
	case record.HandingBack:
		return errors.New("this cluster is on its way back to kubeadm: run `slipway adopt --undo` again")
	}
	return nil
}
