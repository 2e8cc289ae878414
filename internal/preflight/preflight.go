// Package preflight finds, before the first change, every reason why a run should not start.
package preflight

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// Input is what the hosts said.
type Input struct {
	topology.Input
	// Topology holds the hosts that could be placed, and Misplaced says why any could not.
	Topology  *topology.Cluster
	Misplaced error
	// Record is nil if no host that answered has one.
	Record *record.Record
	// Unreachable has, for each host that gave no facts, why not.
	Unreachable map[string]error
	// NoTunnel says, for each of some hosts, why no health check would reach it.
	NoTunnel map[string]error
}

// An Error lists every problem, each with its fix.
type Error struct{ Problems []string }

func (e *Error) Error() string {
	var text strings.Builder
	text.WriteString("preflight failed:")
	for _, problem := range e.Problems {
		text.WriteString("\n  - " + strings.ReplaceAll(problem, "\n", "\n    "))
	}
	return text.String()
}

type checker struct {
	Input
	problems []string
}

func (c *checker) fail(format string, args ...any) {
	c.problems = append(c.problems, fmt.Sprintf(format, args...))
}

// Check returns an *Error, or nil if the run may go on.
func Check(in Input) error {
	c := &checker{Input: in}
	fatal := c.checkUnreachable()
	if in.Misplaced != nil {
		c.problems = append(c.problems, strings.Split(in.Misplaced.Error(), "\n")...)
	}
	c.checkMembership(fatal)
	c.checkLast()
	c.checkHosts()
	c.checkComponents()
	c.checkFixed()
	if len(c.problems) == 0 {
		return nil
	}
	// A run that stops anyway names the silent workers too, so that one round mends everything.
	var silent []string
	for _, name := range slices.Sorted(maps.Keys(in.Unreachable)) {
		silent = append(silent, in.Unreachable[name].Error())
	}
	return &Error{Problems: append(silent, c.problems...)}
}

// checkUnreachable lets a run go on without a host that cannot be reached, unless the cluster may be on it.
// Unreachable is not empty. It reports whether the control plane is in doubt.
func (c *checker) checkUnreachable() (inDoubt bool) {
	var vital, refused []string
	for _, m := range c.Machines {
		err := c.Unreachable[m.Name]
		if err == nil {
			continue
		}
		_, known := c.Recorded[m.Name]
		formed := c.Record != nil && c.Record.Etcd.Formed()
		roles := c.Spec.Pools[m.Pool].Roles
		if _, unreachable := errors.AsType[*remote.UnreachableError](err); !unreachable {
			refused = append(refused, m.Name)
		}
		if (slices.Contains(roles, spec.ControlPlane) || slices.Contains(roles, spec.Etcd)) && (!formed || !known) {
			vital = append(vital, m.Name)
		}
	}
	switch {
	case len(vital) > 0 && c.Record == nil:
		c.fail("%s may hold this cluster already: a new one is made only when every control-plane and etcd host answers and is empty", strings.Join(vital, ", "))
	case len(vital) > 0:
		c.fail("%s cannot join the control plane or etcd without answering", strings.Join(vital, ", "))
	case len(refused) > 0:
		c.fail("%s answered but cannot be used, as said above", strings.Join(refused, ", "))
	}
	return len(vital) > 0
}
