package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/facts"
	"slipway/internal/spec"
)

// controlPlaneLimits are the flags for a cluster of at least some number of nodes.
type controlPlaneLimits struct {
	nodes           int
	etcd, apiServer flags
}

// limitsFor returns the largest limits that so many nodes reach. A small cluster has upstream's defaults.
func limitsFor(nodes int) controlPlaneLimits {
	quota := func(gib int64) flags { return flags{"quota-backend-bytes": strconv.FormatInt(gib<<30, 10)} }
	inFlight := func(reads, writes string) flags {
		return flags{"max-requests-inflight": reads, "max-mutating-requests-inflight": writes}
	}
	// 8 GiB is the most that etcd recommends.
	for _, limits := range []controlPlaneLimits{
		{3000, quota(8), inFlight("3000", "1000")},
		{500, quota(8), inFlight("1500", "500")},
		{100, quota(4), nil},
	} {
		if nodes >= limits.nodes {
			return limits
		}
	}
	return controlPlaneLimits{}
}

// SizeFor returns the value of Input.SizedFor that suits so many nodes.
func SizeFor(nodes int) int { return limitsFor(nodes).nodes }

// outgrownNotes tells of the higher limits that wait for an upgrade, unless the spec sets them itself.
func (c *cluster) outgrownNotes() []string {
	if SizeFor(len(c.nodes)) <= c.SizedFor {
		return nil
	}
	have, want := limitsFor(c.SizedFor), limitsFor(len(c.nodes))
	waiting := map[string]bool{}
	compare := func(component string, have, want flags, users map[string]spec.Flag) {
		for name, value := range want {
			if _, isUsers := users[name]; !isUsers && have[name] != value {
				waiting[fmt.Sprintf("settings.%s.flags.%s: %q", component, name, value)] = true
			}
		}
	}
	for _, h := range c.With(spec.Etcd) {
		compare("etcd", have.etcd, want.etcd, h.Settings.Etcd.Flags)
	}
	for _, h := range c.With(spec.ControlPlane) {
		compare("apiServer", have.apiServer, want.apiServer, h.Settings.APIServer.Flags)
	}
	if len(waiting) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("with %d nodes the control plane should have higher limits, which take a restart "+
		"and so come with the next upgrade; to have them now, set %s",
		len(c.nodes), strings.Join(slices.Sorted(maps.Keys(waiting)), ", "))}
}

// dnsReplicas is one for every 16 nodes, and at least two.
func (c *cluster) dnsReplicas() int {
	const nodesEach = 16
	least := min(2, len(c.nodes))
	if c.AsFirstRelease {
		return least
	}
	return max(least, (len(c.nodes)+nodesEach-1)/nodesEach)
}

// neighbourLimits returns the size of a node's neighbour table, or nil if the kernel's default is enough.
// The table holds each other node twice, on the network and on the overlay, and each of the node's own pods.
func (h *host) neighbourLimits() *facts.NeighbourLimits {
	const defaultSoft = 512
	entries := 2*len(h.c.nodes) + h.Settings.Kubelet.PodLimit()
	have := h.Facts.Neighbours
	canBeSet := have.Hard > 0
	if entries <= defaultSoft || !canBeSet || h.c.AsFirstRelease {
		return nil
	}
	// It doubles, so that few new nodes change the file on all the others.
	soft := int64(defaultSoft)
	for soft < int64(entries) {
		soft *= 2
	}
	// A limit that is higher already stays.
	return &facts.NeighbourLimits{Soft: max(soft, have.Soft), Hard: max(2*soft, have.Hard)}
}
