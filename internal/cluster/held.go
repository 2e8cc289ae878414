package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/provider"
	"slipway/internal/topology"
)

// held says why a run leaves a host alone, or "".
func (c *Cluster) held(name, pool string) string {
	switch {
	case name == c.errand.Remove:
	case c.spec.Hosts[name].Paused || c.spec.Pools[pool].Paused:
		return "is paused"
	case len(c.Limit) > 0 && !slices.Contains(c.Limit, name) && !slices.Contains(c.Limit, pool):
		return "is outside --limit"
	}
	return ""
}

// checkLimit refuses a word that names nothing, which would make a run that does nothing look like a good one.
func (c *Cluster) checkLimit(f *fleet) error {
	for _, word := range c.Limit {
		if _, pool := c.spec.Pools[word]; !pool && f.find(word) == nil && !slices.ContainsFunc(f.create, func(m provider.Wanted) bool { return m.Name == word }) {
			return fmt.Errorf("--limit %s names no host or pool: the pools are %s, and `slipway list -f cluster.yaml` names the hosts", word, strings.Join(slices.Sorted(maps.Keys(c.spec.Pools)), ", "))
		}
	}
	return nil
}

// heldHosts returns the reason for each. Those that would join or leave are taken out of the topology's input, and do neither.
func (c *Cluster) heldHosts(s *survey, in *topology.Input) (map[string]string, error) {
	held := map[string]string{}
	for _, m := range s.machines {
		if why := c.held(m.Name, m.Pool); why != "" {
			if held[m.Name] = why; s.record == nil || s.record.Loading() {
				return nil, fmt.Errorf("%s %s, and a cluster is made or restored on all of its hosts: run this without that", m.Name, why)
			}
		}
	}
	in.Machines = slices.DeleteFunc(in.Machines, func(m topology.Machine) bool {
		_, recorded := in.Recorded[m.Name]
		return held[m.Name] != "" && (m.Leaving || !recorded)
	})
	return held, nil
}
