package rollout

import (
	"context"
	"errors"

	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/topology"
)

func (r *Rollout) drain(ctx context.Context, h *topology.Host, a plan.Drain, task progress.Task) error {
	dead := h.Facts == nil || !h.Facts.Units[release.Kubelet].Active
	drain := kube.Drain{Node: h.Node, Dead: dead, EvictBarePods: a.EvictBarePods, Limit: r.DrainTimeout}
	return r.API.Drain(ctx, drain, task)
}

// retire comes before the machine goes, so that the record's holders always have a living majority.
func (r *Rollout) retire(ctx context.Context, h *topology.Host) error {
	err := r.store.Update(ctx, func(next *record.Record) {
		entry := next.Hosts[h.Name]
		entry.Retired = true
		next.Hosts[h.Name] = entry
	})
	if err != nil {
		return err
	}
	if err := r.Lock.Drop(h.Name, r.store.Current().Holders()); err != nil {
		return err
	}
	// Stopped properly, the controllers and the API server hand their work over first.
	units := []string{release.KubeScheduler, release.KubeControllerManager, release.KubeAPIServer}
	return r.writer(h.Name).RetireUnits(ctx, units)
}

func (r *Rollout) destroyMachine(ctx context.Context, h *topology.Host) error {
	if !r.World.HasProvider {
		return errors.New("a provider made it, and the spec has none now: put the spec's provider back")
	}
	return r.Site.Provider().Remove(ctx, r.World.UID, h.Name)
}

func (r *Rollout) forget(ctx context.Context, h *topology.Host) error {
	if h.IsNode() {
		if err := r.API.Delete(ctx, kube.NodeRef(h.Node)); err != nil {
			return err
		}
	}
	return r.store.Update(ctx, func(next *record.Record) {
		delete(next.Hosts, h.Name)
		delete(next.Etcd.Members, h.Name)
	})
}
