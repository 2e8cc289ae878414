package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/release"
	"slipway/internal/remote"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

const (
	// crashLimit is how often a unit may exit before waiting for it is hopeless.
	crashLimit = 2
	// crashCheckEvery spaces the questions to systemd.
	crashCheckEvery = 2 * time.Second
)

type unitError struct {
	unit string
	err  error
}

func (e *unitError) Error() string { return e.unit + " is not healthy: " + e.err.Error() }
func (e *unitError) Unwrap() error { return e.err }

func (r *Rollout) probe(ctx context.Context, h *topology.Host, u desired.Unit) error {
	return r.reader(h.Name).Probe(ctx, u.Health, http.StatusOK)
}

// awaitUnits waits for each unit that has a health check.
func (r *Rollout) awaitUnits(ctx context.Context, h *topology.Host, units []plan.UnitStep, task progress.Task) error {
	for _, u := range units {
		if u.Health == "" {
			continue
		}
		crashed := watchForCrashes(r.reader(h.Name), u.Name)
		err := wait.For(ctx, r.Spec.Stretch(gateLimit), func(ctx context.Context) error {
			err := r.probe(ctx, h, u.Unit)
			if err == nil && u.ReadiesNode {
				err = r.nodeReady(ctx, h)
			}
			if err == nil {
				return nil
			}
			task.Update(u.Name + ": " + err.Error())
			return cmp.Or(wait.Final(crashed(ctx)), err)
		})
		if err != nil {
			return &unitError{u.Name, err}
		}
	}
	return nil
}

// watchForCrashes returns a check that fails once systemd has had to start a unit again and again,
// or its host has gone.
func watchForCrashes(reader host.Reader, unit string) func(context.Context) error {
	asked, first := time.Now(), -1
	return func(ctx context.Context) error {
		if time.Since(asked) < crashCheckEvery {
			return nil
		}
		process, err := reader.Process(ctx, unit)
		asked = time.Now()
		if _, gone := errors.AsType[*remote.UnreachableError](err); gone {
			return err
		}
		if err == nil && first < 0 {
			first = process.Restarts
		}
		if err == nil && process.Restarts-first >= crashLimit {
			return errors.New("it keeps exiting")
		}
		return nil
	}
}

// withJournal adds the last lines that the failed unit logged, or else those of the units that are not running.
func (r *Rollout) withJournal(ctx context.Context, h *topology.Host, err error, units []plan.UnitStep) error {
	var names []string
	for _, u := range units {
		names = append(names, u.Name)
	}
	failed, knowsWhich := errors.AsType[*unitError](err)
	if knowsWhich {
		names = []string{failed.unit}
	}
	if lines := r.reader(h.Name).Journal(ctx, names, !knowsWhich); lines != "" {
		return fmt.Errorf("%w\n%s", err, lines)
	}
	return err
}

func (r *Rollout) nodeReady(ctx context.Context, h *topology.Host) error {
	node, err := r.API.Node(ctx, h.Node)
	if err != nil {
		return err
	}
	if ready, why := facts.NodeReady(node); !ready {
		return fmt.Errorf("the node is not Ready: %s", why)
	}
	return nil
}

func (r *Rollout) awaitNode(ctx context.Context, h *topology.Host, task progress.Task) error {
	err := r.await(ctx, task, func(ctx context.Context) error { return r.nodeReady(ctx, h) })
	if err != nil && ctx.Err() == nil {
		return r.withJournal(ctx, h, &unitError{release.Kubelet, err}, nil)
	}
	return err
}

// awaitNetwork fails only if the run has ended. The next round tells whether there is a network.
func (r *Rollout) awaitNetwork(ctx context.Context, task progress.Task) error {
	_ = r.await(ctx, task, func(ctx context.Context) error {
		nodes, err := r.API.Nodes(ctx)
		for _, node := range nodes {
			if ready, _ := facts.NodeReady(node); ready {
				return nil
			}
		}
		return cmp.Or(err, errors.New("no node is Ready yet"))
	})
	return context.Cause(ctx)
}

func (r *Rollout) awaitAPI(ctx context.Context, task progress.Task) error {
	if err := r.await(ctx, task, r.API.Ready); err != nil {
		return fmt.Errorf("%w; see `slipway exec --role control-plane -- journalctl -u kube-apiserver -u etcd -n 30`",
			err)
	}
	return nil
}

// awaitDNS asks as a pod would, at the Service's address, which takes kube-proxy and the pod network too.
func (r *Rollout) awaitDNS(ctx context.Context, h *topology.Host, task progress.Task) error {
	server, name := r.topology.DNSServiceIP(), "kubernetes.default.svc."+r.Spec.Kubernetes.DNSDomain+"."
	err := r.await(ctx, task, func(ctx context.Context) error {
		address, err := r.reader(h.Name).LookUp(ctx, server, name)
		if err == nil && address != r.topology.APIServiceIP() {
			return fmt.Errorf("DNS at %s says that %s is %s", server, name, address)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; see `kubectl -n kube-system get pods -o wide`, "+
			"and check that UDP port 8472 is open between the nodes", err)
	}
	return nil
}

// podProbeLimit is how long a kubelet that has started again may take to find its pods ready.
const podProbeLimit = time.Minute

// watchPods is called before a kubelet starts again. Its result waits until that kubelet has probed the pods
// which were ready, since it calls them unready until then. A pod that is slow only costs a note.
func (r *Rollout) watchPods(ctx context.Context, h *topology.Host, task progress.Task) (await func()) {
	if r.API.Ready(ctx) != nil {
		return func() {} // No kubelet can report to an API that is down.
	}
	pods, err := r.API.PodsOn(ctx, h.Node)
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !facts.ContainersReady(pod) })
	return func() {
		if err == nil && len(pods) > 0 {
			err = awaitFor(ctx, r.Spec.Stretch(podProbeLimit), task, func(ctx context.Context) error {
				return r.API.ProbedAgain(ctx, h.Node, pods)
			})
		}
		if err != nil && ctx.Err() == nil {
			r.Progress.Note("%s: its kubelet has started again, but %v; `slipway status` tells when it is", h.Name, err)
		}
	}
}
