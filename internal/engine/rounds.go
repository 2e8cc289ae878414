package engine

import (
	"crypto/sha256"
	"encoding/json"
	"errors"

	"slipway/internal/decide"
	"slipway/internal/record"
)

const (
	// maxRounds is far more than any goal takes.
	maxRounds = 50
	// maxRepeats lets a plan come twice, since a second try may be all that it takes.
	maxRepeats = 2
)

// A roundCounter ends a run whose rounds make no progress.
type roundCounter struct {
	total int
	times map[[sha256.Size]byte]int
}

func (c *roundCounter) count(d *decide.Decision) error {
	if c.times == nil {
		c.times = map[[sha256.Size]byte]int{}
	}
	// The phases of a rotation take the same steps, with other keys.
	var keys record.Keys
	if d.Record != nil {
		keys = d.Record.Keys
	}
	text, err := json.Marshal([]any{stepsOf(d.Ops), keys})
	if err != nil {
		return err
	}
	round := sha256.Sum256(text)
	c.total++
	c.times[round]++
	if c.times[round] > maxRepeats || c.total > maxRounds {
		return errors.New("the same work comes up again after it has been done, so the run stops here: " +
			"`slipway plan` shows what is left, and `slipway status` what is unwell")
	}
	return nil
}
