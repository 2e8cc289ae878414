package rollout

import (
	"context"
	_ "embed"
	"fmt"

	"slipway/internal/kube"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/topology"
)

//go:embed clean.sh
var cleanScript string

func (r *Rollout) drain(ctx context.Context, h *topology.Host, task progress.Task) error {
	dead := h.Facts == nil || !h.Facts.Units["kubelet"].Active
	return r.Kube.Drain(ctx, kube.Drain{Node: h.Node, Dead: dead, Limit: r.DrainTimeout}, task)
}

// retire comes before the machine goes, so that the keepers in the record always have a living majority.
func (r *Rollout) retire(ctx context.Context, h *topology.Host) error {
	err := r.store.Update(ctx, func(next *record.Record) {
		entry := next.Hosts[h.Name]
		entry.Retired = true
		next.Hosts[h.Name] = entry
	})
	if err == nil {
		err = r.Lock.Drop(h.Name, r.store.Current().Keepers())
	}
	if err != nil {
		return err
	}
	// Stopped properly, the controllers and the API server hand their work over first.
	s := newScript()
	for _, unit := range []string{"kube-scheduler", "kube-controller-manager", "kube-apiserver"} {
		s.run("retire", unit)
	}
	return r.sh(ctx, h, s.String())
}

func (r *Rollout) dispose(ctx context.Context, h *topology.Host, a plan.Dispose) error {
	if a.Own {
		return Clean(ctx, r.shell(h), h.Facts.LoginKey)
	}
	return r.Destroy(ctx, h.Name)
}

func (r *Rollout) forget(ctx context.Context, h *topology.Host) error {
	if h.IsNode() {
		if err := r.Kube.Delete(ctx, kube.NodeRef(h.Node)); err != nil {
			return err
		}
	}
	return r.store.Update(ctx, func(next *record.Record) {
		delete(next.Hosts, h.Name)
		delete(next.Etcd.Members, h.Name)
	})
}

// Clean removes from a host all that Slipway put there, and nothing else. What is absent counts as removed.
func Clean(ctx context.Context, host record.Runner, keyInUse string) error {
	s := newScript()
	s.raw("key_in_use=" + remote.Quote(keyInUse))
	s.raw(fmt.Sprintf("etcd_data=%s kubelet_dir=%s containerd_dir=%s ctr=%s", layout.EtcdData, layout.KubeletDir, layout.ContainerdDir, layout.Ctr))
	s.raw(cleanScript)
	_, err := host.Run(ctx, s.String(), nil)
	return err
}
