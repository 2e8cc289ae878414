package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"slipway/internal/decide"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// These bound one entry of the history.
const (
	maxSteps = 60
	maxDiff  = 16 << 10
)

// history is a run's entry, as it grows from round to round.
type history struct {
	entry record.Run
	// steps counts all, those that the entry has no room for too.
	steps   int
	hasDiff bool
}

// add notes a round's steps. It returns nil while the run has changed nothing, and for one that ends the cluster.
func (h *history) add(d *decide.Decision, cfg *spec.Config, goal decide.Goal) (*record.Run, error) {
	now := slices.DeleteFunc(slices.Clone(d.Ops), func(op *plan.Op) bool { return op.Deferred })
	for _, step := range stepsOf(now) {
		if h.steps++; h.steps <= maxSteps {
			h.entry.Steps = append(h.entry.Steps, step.String())
		}
	}
	if endsRecord := goal == (decide.Destroy{}) || goal == (decide.Unadopt{}); endsRecord || h.steps == 0 {
		return nil, nil
	}
	if appliesSpec := d.Desired != nil; appliesSpec && !h.hasDiff {
		if err := h.addDiff(d.Stored, cfg); err != nil {
			return nil, err
		}
	}
	entry := h.entry
	if h.steps > maxSteps {
		entry.Steps = append(slices.Clone(entry.Steps), fmt.Sprintf("and %d more", h.steps-maxSteps))
	}
	return &entry, nil
}

// addDiff notes how the spec differs from the last one applied. A new cluster has none.
func (h *history) addDiff(stored *record.Record, cfg *spec.Config) error {
	h.hasDiff = true
	if stored == nil {
		return nil
	}
	text, err := cfg.YAML()
	h.entry.Diff = udiff.Unified("before", "after", stored.Spec, string(text))
	if len(h.entry.Diff) > maxDiff {
		h.entry.Diff = strings.ToValidUTF8(h.entry.Diff[:maxDiff], "") + "\n(cut)\n"
	}
	return err
}
