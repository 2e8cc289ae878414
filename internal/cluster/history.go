package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"slipway/internal/record"
)

// These bound one entry of the history.
const (
	maxSteps = 60
	maxDiff  = 16 << 10
)

// operator names whoever runs Slipway, for the lock, the history and the API's audit log.
func (c *Cluster) operator() string {
	name := "someone"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	machine, _ := os.Hostname()
	given, _ := c.Getenv("SLIPWAY_OPERATOR")
	return cmp.Or(given, name+"@"+machine)
}

// History returns the runs that changed the cluster, the oldest first.
func (c *Cluster) History(ctx context.Context) ([]record.Run, error) {
	s, _, _, err := c.look(ctx)
	if err != nil {
		return nil, err
	}
	return append([]record.Run{}, s.record.History...), nil
}

// noted adds a plan to the run's entry. It returns nil for a plan that changes nothing.
func (r *run) noted(d *decision) (*record.Run, error) {
	if d.Plan.Empty() {
		return nil, nil
	}
	if d.record != nil && r.entry.Steps == nil {
		now, err := r.spec.YAML()
		if err != nil {
			return nil, err
		}
		if r.entry.Diff = udiff.Unified("before", "after", d.record.Spec, string(now)); len(r.entry.Diff) > maxDiff {
			r.entry.Diff = strings.ToValidUTF8(r.entry.Diff[:maxDiff], "") + "\n(cut)\n"
		}
	}
	steps := d.steps()
	for i, step := range steps {
		if len(r.entry.Steps) >= maxSteps {
			r.entry.Steps = append(r.entry.Steps, fmt.Sprintf("and %d more", len(steps)-i))
			break
		}
		r.entry.Steps = append(r.entry.Steps, step.String())
	}
	return new(r.entry), nil
}
