package record

import (
	"slices"
	"time"
)

// maxHistory bounds the history's text, since every run reads the whole record.
const maxHistory = 256 << 10

// A Run is one command that changed the cluster.
type Run struct {
	Began   time.Time `json:"began"`
	Who     string    `json:"who"`
	Command string    `json:"command"`
	Slipway string    `json:"slipway"`
	Limit   []string  `json:"limit,omitempty"`
	// Finished stays false for a run that failed or was killed.
	Finished bool `json:"finished"`
	// Steps are what it set out to do, and Diff how its spec differed from the last one applied.
	Steps []string `json:"steps"`
	Diff  string   `json:"diff,omitempty"`
}

// Note adds a run to the history, or replaces its earlier entry. The oldest make room.
func (r *Record) Note(run Run) {
	r.History = append(slices.DeleteFunc(slices.Clone(r.History), func(old Run) bool { return old.Began.Equal(run.Began) && old.Who == run.Who }), run)
	size := 0
	for i, old := range slices.Backward(r.History) {
		if size += len(encode(old)); size > maxHistory && i < len(r.History)-1 {
			r.History = r.History[i+1:]
			return
		}
	}
}
