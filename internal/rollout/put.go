package rollout

import (
	"context"
	"fmt"
	"io"
	"slices"

	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/topology"
)

// put lands files and programs beside their places, and only when all have arrived moves them there.
// A transfer that is cut therefore changes nothing that a unit reads.
func (r *Rollout) put(ctx context.Context, h *topology.Host, a plan.Put, task progress.Task) error {
	if !a.Stamp && len(a.Files) == 0 && len(a.Programs) == 0 {
		return nil
	}
	all := host.Delivery{Put: a, Suffix: r.suffix}
	if a.Stamp {
		all.NewStamp = r.store.Current().Stamp(h.Name)
	}
	var fromPeers []plan.Program
	all.Streamed, fromPeers = r.peers.divide(h, a.Programs)
	if err := r.send(ctx, h, all, task); err != nil {
		return err
	}
	missed, err := r.fetchFromPeers(ctx, h, fromPeers, task)
	if err == nil && len(missed) > 0 {
		err = r.send(ctx, h, host.Delivery{Put: plan.Put{Programs: missed}, Streamed: missed, Suffix: r.suffix}, task)
	}
	if err != nil {
		return err
	}
	return r.writer(h.Name).Commit(ctx, all)
}

// send streams a delivery from the operator's machine.
func (r *Rollout) send(ctx context.Context, h *topology.Host, d host.Delivery, task progress.Task) (err error) {
	defer func() { r.peers.arrived(h, d.Streamed, err == nil) }()
	if err := r.transfers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.transfers.Release(1)
	var sent, total int64
	for _, p := range d.Streamed {
		total += p.Size
	}
	return r.writer(h.Name).Send(ctx, d, func(p plan.Program) (io.ReadCloser, error) {
		task.Update(fmt.Sprintf("%d of %d MB, %s", sent>>20, total>>20, p.Ref.Component))
		sent += p.Size
		r.Sent.Add(p.Size)
		return r.Site.OpenProgram(p)
	})
}

// fetchFromPeers has a host fetch programs from others, and returns those that it could not.
func (r *Rollout) fetchFromPeers(
	ctx context.Context, h *topology.Host, programs []plan.Program, task progress.Task,
) (missed []plan.Program, err error) {
	if len(programs) == 0 {
		return nil, nil
	}
	for _, p := range programs {
		task.Update("waiting until another host has " + p.Ref.Component)
		if err := r.peers.await(ctx, p); err != nil {
			return nil, err
		}
	}
	if err := r.transfers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.transfers.Release(1)
	task.Update("fetching from other hosts")
	offers := r.peers.offers(programs)
	fetched, err := r.writer(h.Name).Fetch(ctx, offers, r.suffix)
	r.peers.ended(offers, fetched.Unreachable)
	var got []plan.Program
	for _, p := range programs {
		if slices.Contains(fetched.Paths, p.Path) {
			got = append(got, p)
		} else {
			missed = append(missed, p)
		}
	}
	r.peers.arrived(h, got, true)
	return missed, err
}
