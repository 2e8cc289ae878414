package decide

import (
	"errors"
	"fmt"

	"slipway/internal/facts"
	"slipway/internal/plan"
	"slipway/internal/spec"
	"slipway/internal/versions"
)

// checkUpgrade lets one begin only on a whole etcd, and warns of what it would break.
func (r *round) checkUpgrade(in plan.Input) (warnings []string, err error) {
	if in.BeginningUpgrade() == "" {
		return nil, nil
	}
	for _, h := range in.With(spec.Etcd) {
		if _, member := in.Record.Etcd.Members[h.Name]; !member {
			continue
		}
		err := r.world.Find(h.Name).UnhealthyEtcd
		if h.Facts == nil {
			err = errors.New("the host does not answer")
		} else if in.Live.Etcd == nil {
			err = errors.New("it has no quorum")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: etcd is not healthy (%w), so no upgrade begins: change the version back, "+
				"mend that with `slipway up` or `slipway node replace`, and upgrade then", h.Name, err)
		}
	}
	return r.removedAPIsInUse(in), nil
}

// removedAPIsInUse warns of each API that a client has asked for and the next minor version drops.
func (r *round) removedAPIsInUse(in plan.Input) (warnings []string) {
	target := in.Record.Kubernetes
	if facts.Minor(target) == facts.Minor(versions.Running(in.Cluster, in.Stored)) {
		return nil
	}
	apis, err := r.world.DeprecatedAPIs.Get()
	if err != nil {
		return []string{fmt.Sprintf("could not ask which deprecated APIs are in use: %v", err)}
	}
	for _, api := range apis {
		if facts.Minor(api.RemovedIn) <= facts.Minor(target) {
			warnings = append(warnings, fmt.Sprintf(
				"Kubernetes %s no longer serves %s, which something has asked for: move that client first",
				target, api.Name))
		}
	}
	return warnings
}
