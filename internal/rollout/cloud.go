package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"slipway/internal/desired"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// balancerLimit is how long a cloud's controller may take to delete its load balancers.
const balancerLimit = 15 * time.Minute

const cloudLogs = "`kubectl -n slipway-cloud logs -l k8s-app=cloud-controller-manager`"

func (r *Rollout) checkInitialised(ctx context.Context) error {
	nodes, err := r.API.Nodes(ctx)
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if desired.IsUninitialised(nodes[name]) {
			return fmt.Errorf("the cloud's controller has not initialised Node %s; see %s", name, cloudLogs)
		}
	}
	return err
}

// deleteLoadBalancers lists again each time, since a workload may make its Service anew.
func (r *Rollout) deleteLoadBalancers(ctx context.Context, task progress.Task) error {
	var left []record.Object
	err := wait.Patiently(ctx, balancerLimit, func(ctx context.Context) (err error) {
		if left, err = r.API.LoadBalancers(ctx); err != nil || len(left) == 0 {
			return err
		}
		for _, service := range left {
			if err := r.API.Delete(ctx, service); err != nil {
				return err
			}
		}
		task.Update(fmt.Sprintf("%d are left", len(left)))
		return fmt.Errorf("%s is still there", left[0])
	})
	if err != nil {
		return fmt.Errorf("%w; see %s, or delete its load balancer in the cloud and remove the Service's finalizer",
			err, cloudLogs)
	}
	return nil
}
