package rollout

import (
	"context"
	"fmt"
	"strings"
	"time"

	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/remote"
	"slipway/internal/topology"
)

const peerLimit = 30 * time.Second

// A peerGate holds the restart of etcd or an API server until the other hosts can carry the load.
type peerGate struct {
	unit   string
	peers  []*topology.Host
	quorum int
	// healthy is false for a peer that is unwell or cannot be asked.
	healthy func(context.Context, *topology.Host) bool
	// stopped is true only if the unit to restart is known not to run. It then carries no load, and need not wait.
	// A failed probe does not show that: the probe may have timed out on a member that still votes.
	stopped func(context.Context) bool
}

// awaitPeers waits at the gate of the first of these units on a host.
func (r *Rollout) awaitPeers(ctx context.Context, h *topology.Host, a plan.RunUnits, task progress.Task) error {
	if a.Quorum == 0 {
		return nil
	}
	unit := a.Units[0]
	return peerGate{
		unit: unit.Name, peers: a.Peers, quorum: a.Quorum,
		healthy: func(ctx context.Context, peer *topology.Host) bool {
			return peer.Facts != nil && Probe(ctx, r.Hosts[peer.Name], unit.Health) == nil
		},
		stopped: func(ctx context.Context) bool {
			out, err := r.Hosts[h.Name].Run(ctx, "systemctl show --value -p MainPID "+remote.Quote(unit.Name), nil)
			return err == nil && strings.TrimSpace(string(out)) == "0"
		},
	}.await(ctx, task)
}

func (g peerGate) await(ctx context.Context, task progress.Task) error {
	err := await(ctx, peerLimit, task, func(ctx context.Context) error {
		var unwell []string
		for _, peer := range g.peers {
			if !g.healthy(ctx, peer) {
				unwell = append(unwell, peer.Name)
			}
		}
		if len(g.peers)-len(unwell) >= g.quorum || g.stopped(ctx) {
			return nil
		}
		return fmt.Errorf("%s is not healthy on %s", g.unit, strings.Join(unwell, ", "))
	})
	if err != nil {
		return fmt.Errorf("a restart now would stop the cluster: %w; mend or remove that host first", err)
	}
	return nil
}
