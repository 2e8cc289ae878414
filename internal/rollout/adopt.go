package rollout

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/kubeadm"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// takeOver counts only once every unit is healthy. A host on which one is not goes back to kubeadm as a whole.
func (r *Rollout) takeOver(ctx context.Context, h *topology.Host, a plan.TakeOver, task progress.Task) error {
	if err := r.awaitHandoverGate(ctx, h, a.Gate, task); err != nil {
		return err
	}
	awaitPods := r.watchPods(ctx, h, task)
	if err := r.writer(h.Name).BeginTakeover(ctx, a); err != nil {
		return err
	}
	if cause := r.startInPlaceOfKubeadm(ctx, h, a, task); cause != nil {
		if ctx.Err() != nil {
			return cause
		}
		cause = r.withJournal(ctx, h, cause, nil)
		task.Update("handing it back to kubeadm")
		if err := r.returnToKubeadm(ctx, h, task); err != nil {
			return fmt.Errorf("%w\nhanding it back to kubeadm did not help (%w); no further host was touched",
				cause, err)
		}
		return fmt.Errorf("%w\nit has kubeadm's files and static pods back and is healthy again; no further host was "+
			"touched: correct cluster.yaml and run `slipway up` again, or run `slipway adopt --undo`", cause)
	}
	for _, tier := range a.Tiers {
		if err := r.writer(h.Name).MarkHealthy(ctx, tier); err != nil {
			return err
		}
	}
	if err := r.writer(h.Name).EndTakeover(ctx); err != nil {
		return err
	}
	awaitPods()
	return nil
}

// startInPlaceOfKubeadm leaves kubeadm's kubelet for last, since that is what stops the static pods.
func (r *Rollout) startInPlaceOfKubeadm(
	ctx context.Context, h *topology.Host, a plan.TakeOver, task progress.Task,
) error {
	if err := r.put(ctx, h, a.Put, task); err != nil {
		return err
	}
	start := func(tiers ...desired.Tier) error {
		for _, tier := range a.Tiers {
			if !slices.Contains(tiers, tier.Tier) {
				continue
			}
			if err := r.startUnits(ctx, h, tier, task); err != nil {
				return err
			}
		}
		return nil
	}
	if err := start(desired.System); err != nil {
		return err
	}
	task.Update("stopping what kubeadm runs")
	if err := r.writer(h.Name).DisplaceKubeadm(ctx, a); err != nil {
		return err
	}
	startsLater := func(u plan.UnitStep) bool { return u.Tier != desired.Etcd && u.Tier != desired.APIServer }
	if err := r.awaitUnits(ctx, h, slices.DeleteFunc(a.Units(), startsLater), task); err != nil {
		return err
	}
	if err := start(desired.Controllers, desired.Runtime); err != nil {
		return err
	}
	if len(a.Images) > 0 {
		if err := r.writer(h.Name).ImportImages(ctx, a.Images); err != nil {
			return err
		}
	}
	if err := start(desired.NodeAgents, desired.Edge); err != nil {
		return err
	}
	return r.awaitKubeletAtWork(ctx, h, task)
}

// awaitKubeletAtWork asks a kubelet through the API, which it answers only after it has asked the API in turn.
// Its Node alone proves nothing, since that stays Ready for a while after its last kubelet has gone.
func (r *Rollout) awaitKubeletAtWork(ctx context.Context, h *topology.Host, task progress.Task) error {
	if !h.IsNode() {
		return nil
	}
	err := r.await(ctx, task, func(ctx context.Context) error {
		if _, err := r.API.Fetch(ctx, "/api/v1/nodes/"+h.Node+"/proxy/healthz"); err != nil {
			return fmt.Errorf("it does not answer the API: %w", err)
		}
		return r.nodeReady(ctx, h)
	})
	if err != nil {
		return &unitError{release.Kubelet, err}
	}
	return nil
}

func (r *Rollout) handBack(ctx context.Context, h *topology.Host, a plan.HandBack, task progress.Task) error {
	if err := r.awaitHandoverGate(ctx, h, a.Gate, task); err != nil {
		return err
	}
	awaitPods := r.watchPods(ctx, h, task)
	if err := r.returnToKubeadm(ctx, h, task); err != nil {
		return fmt.Errorf("%w\nno further host was touched; if kubeadm's certificates have expired, "+
			"run `kubeadm certs renew all` there; then run this again", err)
	}
	awaitPods()
	return nil
}

// returnToKubeadm returns once all that kubeadm runs on the host is healthy.
func (r *Rollout) returnToKubeadm(ctx context.Context, h *topology.Host, task progress.Task) error {
	if err := r.writer(h.Name).HandBack(ctx); err != nil {
		return err
	}
	servers, err := r.serversOn(h)
	if err != nil {
		return err
	}
	err = r.await(ctx, task, func(ctx context.Context) error {
		for _, s := range servers {
			if err := s.check(ctx); err != nil {
				return fmt.Errorf("kubeadm's %s does not answer: %w", s.unit, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if h.Is(spec.ControlPlane) {
		controllers := []plan.UnitStep{
			{Unit: desired.Unit{
				Name: release.KubeControllerManager, Health: ports.ControllerHealthURL(ports.ControllerManager),
			}},
			{Unit: desired.Unit{Name: release.KubeScheduler, Health: ports.ControllerHealthURL(ports.Scheduler)}},
		}
		if err := r.awaitUnits(ctx, h, controllers, task); err != nil {
			return err
		}
	}
	return r.awaitKubeletAtWork(ctx, h, task)
}

// A server is etcd or the API server on one host, whoever runs it. Its check is a request with credentials.
type server struct {
	host, unit string
	check      func(context.Context) error
}

func (r *Rollout) serversOn(h *topology.Host) (servers []server, err error) {
	m := r.machines[h.Name]
	if m == nil {
		return nil, fmt.Errorf("%s does not answer", h.Name)
	}
	only := []*world.Machine{m}
	endpoints := world.Endpoints{Record: r.Decision.Record, Etcd: only, API: only}
	clients, err := r.Site.Clients(endpoints, r.Decision.Release)
	if err != nil {
		return nil, err
	}
	if h.Is(spec.Etcd) {
		hasQuorum := func(ctx context.Context) error {
			_, err := clients.Etcd.Members(ctx)
			return err
		}
		servers = append(servers, server{h.Name, release.Etcd, hasQuorum})
	}
	if h.Is(spec.ControlPlane) {
		servers = append(servers, server{h.Name, release.KubeAPIServer, clients.API.Ready})
	}
	return servers, nil
}

// awaitHandoverGate lets a host through once all its peers serve. A gate that gets no answer stays shut.
func (r *Rollout) awaitHandoverGate(
	ctx context.Context, h *topology.Host, gate plan.HandoverGate, task progress.Task,
) error {
	if gate.Resumes && r.servesNothing(ctx, h) {
		return nil
	}
	peers, err := r.peerServers(gate)
	if err == nil {
		err = awaitFor(ctx, peerLimit, task, func(ctx context.Context) error {
			for _, s := range peers {
				if err := s.check(ctx); err != nil {
					return fmt.Errorf("%s is not healthy on %s: %w", s.unit, s.host, err)
				}
			}
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("a restart now would stop the cluster, or leave it one failure from that: %w; "+
			"mend that host first", err)
	}
	return nil
}

func (r *Rollout) peerServers(gate plan.HandoverGate) (peers []server, err error) {
	for unit, hosts := range map[string][]*topology.Host{release.Etcd: gate.Etcd, release.KubeAPIServer: gate.API} {
		for _, peer := range hosts {
			servers, err := r.serversOn(peer)
			if err != nil {
				return nil, err
			}
			peers = append(peers, slices.DeleteFunc(servers, func(s server) bool { return s.unit != unit })...)
		}
	}
	return peers, nil
}

// servesNothing is true only if neither kubeadm's servers nor Slipway's are there to be stopped.
func (r *Rollout) servesNothing(ctx context.Context, h *topology.Host) bool {
	found, err := r.reader(h.Name).Installation(ctx, []string{layout.StaticPodDir + "/"})
	if err != nil {
		return false
	}
	kubeadms := kubeadm.Host{Installation: found}
	return !kubeadms.RunsEtcd() && !kubeadms.RunsAPIServer() &&
		r.isStopped(ctx, h, desired.Unit{Name: release.KubeAPIServer})
}

func (r *Rollout) recordAdoption(ctx context.Context, a plan.RecordAdoption) error {
	return r.store.Update(ctx, func(next *record.Record) { next.Adoption = next.Adoption.At(a.Stage) })
}
