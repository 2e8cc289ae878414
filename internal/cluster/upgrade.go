package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/rollout"
	"slipway/internal/spec"
	"slipway/internal/wait"
)

func etcdHealth() string { return fmt.Sprintf("http://127.0.0.1:%d/readyz", ports.EtcdHealth) }

// checkUpgrade lets one begin only on a whole etcd, and warns of what it would break.
func checkUpgrade(ctx context.Context, d *decision, in plan.Input) (warnings []string, err error) {
	if in.BeginningUpgrade() == "" {
		return nil, nil
	}
	for _, h := range d.topology.With(spec.Etcd) {
		if _, member := in.Record.Etcd.Members[h.Name]; !member {
			continue
		}
		err := errors.New("the host does not answer")
		if h.Facts != nil {
			err = wait.For(ctx, 5*time.Second, func(ctx context.Context) error { return rollout.Probe(ctx, d.find(h.Name).Conn, etcdHealth()) })
		}
		if err != nil {
			return nil, fmt.Errorf("%s: etcd is not healthy (%w), so no upgrade begins: change the version back, "+
				"mend that with `slipway up` or `slipway node replace`, and upgrade then", h.Name, err)
		}
	}
	apis, err := d.kube.Doomed(ctx, in.Record.Kubernetes)
	if err != nil {
		return []string{fmt.Sprintf("could not ask which deprecated APIs are in use: %v", err)}, nil
	}
	for _, api := range apis {
		warnings = append(warnings, fmt.Sprintf("Kubernetes %s no longer serves %s, which something has asked for: move that client first", in.Record.Kubernetes, api))
	}
	return warnings, nil
}
