package decide

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/facts"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// Unadopt hands an adopted cluster back to kubeadm, for as long as kubeadm's files still fit it.
type Unadopt struct{}

// Scope implements Goal.
func (Unadopt) Scope() world.Scope { return world.Scope{HostsOnly: true} }

func (Unadopt) decide(r *round) (*Decision, error) {
	stored, err := r.world.Record.Get()
	switch {
	case err != nil:
		return nil, err
	case stored == nil || stored.Adoption == nil:
		return nil, fmt.Errorf("the hosts have no cluster %s that Slipway adopted", r.Spec.Name)
	case stored.Restore != nil:
		return nil, errors.New("a restore has not finished: run it again first")
	case stored.Keys.Digest() != stored.Adoption.Keys:
		return nil, errors.New("a CA or a key has been replaced since the adoption, so kubeadm's files no longer " +
			"fit this cluster, and it stays Slipway's")
	}
	if err := errors.Join(r.world.Unreachable().Join(), r.noTunnel(nil).Join()); err != nil {
		return nil, fmt.Errorf("%w\nevery host must answer to be handed back", err)
	}
	d := &Decision{Stored: stored, Record: stored}
	if d.Topology, err = topology.Build(r.world.TopologyInput(r.Spec, stored)); err != nil {
		return nil, err
	}
	if err := r.checkReversible(d.Topology, stored); err != nil {
		return nil, err
	}
	isService := func(ref record.Object) bool { return !slices.Contains(render.AccessBindings(), ref) }
	d.Plan = plan.Unadopt(d.Topology, stored, slices.DeleteFunc(slices.Clone(stored.Objects), isService))
	d.Lock, d.Notes = stored.Holders(), []string{"the labels that Slipway gave the Nodes stay"}
	if slices.ContainsFunc(stored.Objects, isService) || len(stored.Charts) > 0 {
		d.Notes = append(d.Notes, "the services and charts that Slipway installed stay, and are yours from now on")
	}
	return d, nil
}

// checkReversible refuses once any host has something that kubeadm's files do not go with.
func (r *round) checkReversible(t *topology.Cluster, stored *record.Record) error {
	if len(t.Leaving) > 0 {
		return fmt.Errorf("the spec lacks %s: put that back, or run `slipway up` first",
			strings.Join(topology.Names(t.Leaving), ", "))
	}
	for _, h := range t.Hosts {
		_, isRecorded := stored.Hosts[h.Name]
		joinedLater := stored.Stage() == record.Adopted && h.Facts.Takeover == facts.NotTakenOver
		if !isRecorded || joinedLater {
			return fmt.Errorf("%s has come since the adoption, and has nothing of kubeadm's to go back to: "+
				"take it out with `slipway node remove %[1]s` first", h.Name)
		}
		for _, component := range slices.Sorted(maps.Keys(stored.Adoption.Versions)) {
			was, now := stored.Adoption.Versions[component], h.Facts.Version(component)
			if now != "" && now != was {
				return fmt.Errorf("%s has moved from %s %s to %s since the adoption, so kubeadm's files no longer "+
					"fit this cluster, and it stays Slipway's", h.Name, component, was, now)
			}
		}
		for _, unit := range append(render.PodNetworkUnits(), release.KubeProxy) {
			if h.Facts.Units[unit].Applied != "" {
				return fmt.Errorf("%s runs Slipway's %s, for which kubeadm would have nothing: "+
					"bring your own back, and run `slipway up` without Slipway's first", h.Name, unit)
			}
		}
	}
	return nil
}
