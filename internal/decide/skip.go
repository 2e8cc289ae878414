package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// WhySkipped says why a run with this limit leaves a host alone, or returns "".
func WhySkipped(cfg *spec.Config, limit []string, host, pool string) string {
	switch {
	case cfg.IsPaused(host, pool):
		return "is paused"
	case len(limit) > 0 && !slices.Contains(limit, host) && !slices.Contains(limit, pool):
		return "is outside --limit"
	}
	return ""
}

// CheckLimit refuses a word that names nothing, which would make a run that does nothing look like a good one.
func CheckLimit(w *world.World, cfg *spec.Config, limit []string) error {
	for _, word := range limit {
		_, isPool := cfg.Pools[word]
		isMissing := slices.ContainsFunc(w.Missing, func(m provider.Wanted) bool { return m.Name == word })
		if !isPool && !isMissing && w.Find(word) == nil {
			pools := strings.Join(slices.Sorted(maps.Keys(cfg.Pools)), ", ")
			return fmt.Errorf("--limit %s names no host or pool: the pools are %s, "+
				"and `slipway list -f cluster.yaml` names the hosts", word, pools)
		}
	}
	return nil
}

func (r *round) whySkipped(host, pool string) string {
	if host == r.removing {
		return ""
	}
	return WhySkipped(r.Spec, r.Limit, host, pool)
}

func errNeedsEveryHost(host, why string) error {
	return fmt.Errorf("%s %s, and creating or restoring a cluster needs every host: remove --limit or paused",
		host, why)
}

// skipHosts returns why each skipped host is. It takes them off the list of the unreachable,
// and takes those that would join or leave out of the topology's input, so that they do neither.
func (r *round) skipHosts(
	in *topology.Input, stored *record.Record, unreachable world.Causes,
) (map[string]string, error) {
	skipped := map[string]string{}
	for _, m := range in.Machines {
		why := r.whySkipped(m.Name, m.Pool)
		if why == "" {
			continue
		}
		if stored == nil || stored.Loading() {
			return nil, errNeedsEveryHost(m.Name, why)
		}
		skipped[m.Name] = why
		delete(unreachable, m.Name)
	}
	in.Machines = slices.DeleteFunc(in.Machines, func(m topology.Machine) bool {
		_, recorded := in.Recorded[m.Name]
		return skipped[m.Name] != "" && (m.Leaving || !recorded)
	})
	return skipped, nil
}
