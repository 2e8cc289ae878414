package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"slipway/internal/ports"
	"slipway/internal/progress"
	"slipway/internal/rollout"
	"slipway/internal/wait"
)

// Service starts, stops or restarts the kubelets, and then the control plane, a host at a time. etcd and the pods run on.
func (c *Cluster) Service(ctx context.Context, verb string) error {
	return c.locked(ctx, func(ctx context.Context, r *run) error { return r.service(ctx, verb) })
}

func (r *run) service(ctx context.Context, verb string) error {
	c := r.Cluster
	f, err := c.listMachines(ctx)
	if err != nil {
		return err
	}
	s, err := c.survey(ctx, f, r.lock)
	if err != nil {
		return err
	}
	if s.record == nil {
		return errors.Join(joinSorted(s.silent()), c.absent())
	}
	if err := r.lock.Require(s.record.Keepers()); err != nil {
		return err
	}
	for _, group := range []struct {
		units  []string
		health string
	}{
		{[]string{"kubelet"}, fmt.Sprintf("http://127.0.0.1:%d/healthz", ports.KubeletHealth)},
		{[]string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}, fmt.Sprintf("https://127.0.0.1:%d/readyz", s.record.APIPort)},
	} {
		for _, m := range s.machines {
			if m.Facts == nil || m.Facts.Units[group.units[0]].Applied == "" {
				continue
			}
			command := verb + " " + strings.Join(group.units, " ")
			if err := progress.Do(c.Progress, m.Name, command, func(progress.Task) error {
				if _, err := r.lock.Fence(m.Conn, m.Facts.Clock).Run(ctx, "systemctl "+command, nil); err != nil || verb == "stop" {
					return err
				}
				return wait.For(ctx, c.allow(gateLimit), func(ctx context.Context) error { return rollout.Probe(ctx, m.Conn, group.health) })
			}); err != nil {
				return fmt.Errorf("%s: %s: %w; no further host was touched", m.Name, command, err)
			}
		}
	}
	return leftOut(s.silent())
}

// AppliedSpec returns the spec of the last run that changed the cluster, from the cluster itself.
func (c *Cluster) AppliedSpec(ctx context.Context) ([]byte, error) {
	r, err := c.anyRecord(ctx)
	if err != nil || r.Spec == "" {
		return nil, err
	}
	return []byte(r.Spec), nil
}
