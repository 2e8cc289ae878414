package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"slipway/internal/desired"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/progress"
	"slipway/internal/release"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// peerLimit is how long a gate waits for the other hosts.
const peerLimit = 30 * time.Second

// awaitGates holds a restart until the other hosts can carry the load. A gate that gets no answer stays shut.
func (r *Rollout) awaitGates(ctx context.Context, h *topology.Host, gates []plan.Gate, task progress.Task) error {
	if len(gates) == 0 {
		return nil
	}
	// All must be open at one look: a host may fail while a later gate is awaited.
	err := awaitFor(ctx, peerLimit, task, func(ctx context.Context) error {
		for _, gate := range gates {
			if err := r.checkGate(ctx, h, gate); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("a restart now would stop the cluster, or leave it one failure from that: %w; "+
			"mend or remove that host first", err)
	}
	return nil
}

func (r *Rollout) checkGate(ctx context.Context, h *topology.Host, gate plan.Gate) error {
	var unwell []*topology.Host
	for _, peer := range gate.Peers {
		if peer.Facts == nil || r.probe(ctx, peer, gate.Unit) != nil {
			unwell = append(unwell, peer)
		}
	}
	enough := len(gate.Peers)-len(unwell) >= gate.Quorum
	isUnwell := func(peer *topology.Host) bool { return slices.Contains(unwell, peer) }
	lacksRequired := slices.ContainsFunc(gate.Required, isUnwell)
	switch {
	case enough && !lacksRequired:
	case r.isStopped(ctx, h, gate.Unit):
	case enough && gate.Unit.Tier == desired.APIServer && r.saysItIsUnwell(ctx, h, gate.Unit):
	default:
		names := topology.Names(unwell)
		for _, name := range gate.Unasked {
			names = append(names, name+" (which this run leaves out)")
		}
		return fmt.Errorf("%s is not healthy on %s", gate.Unit.Name, strings.Join(names, ", "))
	}
	return nil
}

// isStopped is true only if a unit is known not to run. It then carries no load, and need not wait.
// A failed probe does not show that: the probe may have timed out on a member that still votes.
func (r *Rollout) isStopped(ctx context.Context, h *topology.Host, u desired.Unit) bool {
	process, err := r.reader(h.Name).Process(ctx, u.Name)
	return err == nil && !process.Running
}

// saysItIsUnwell is true if a server answers its check with a failure, and so gets no requests from a balancer.
func (r *Rollout) saysItIsUnwell(ctx context.Context, h *topology.Host, u desired.Unit) bool {
	_, answered := errors.AsType[*host.StatusError](r.probe(ctx, h, u))
	return answered
}

// confirmDown passes only if every server of a tier can be asked, or is stopped, and none is healthy.
func (r *Rollout) confirmDown(ctx context.Context, a plan.ConfirmDown) error {
	ends := r.World.Endpoints(r.Decision.Record)
	servers, unit, url := ends.Etcd, release.Etcd, ports.EtcdHealthURL()
	if a.Tier == desired.APIServer {
		servers, unit, url = ends.API, release.KubeAPIServer, ports.APIHealthURL(r.Spec.API.Port)
	}
	for _, m := range servers {
		unhealthy := m.UnhealthyEtcd
		if a.Tier == desired.APIServer {
			unhealthy = m.UnhealthyAPI
		}
		if !m.Unit(unit).Exists || errors.Is(unhealthy, world.ErrBadCertificate) {
			continue
		}
		reader := r.reader(m.Name)
		if reader.Probe(ctx, url, http.StatusOK) == nil {
			return ErrOutdated
		}
		if err := reader.CheckTunnel(ctx); err != nil {
			return fmt.Errorf("cannot tell whether %s serves, so it is not restarted: %w", unit, err)
		}
	}
	return nil
}
