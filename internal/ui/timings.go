package ui

import (
	"fmt"
	"slices"
	"time"
)

// A Span is one task, in seconds from the start.
type Span struct {
	Task  string  `json:"task"`
	Start float64 `json:"start"`
	End   float64 `json:"end"`
}

// CriticalPath returns the tasks that the end waited for. A task starts as soon as it can, so what it waited for is what ended last before it.
func (p *Progress) CriticalPath() []Span {
	p.mu.Lock()
	defer p.mu.Unlock()
	return criticalPath(p.ended, time.Since(p.began).Seconds())
}

// criticalPath takes spans in the order in which they ended. Time in no task is shown as such.
func criticalPath(ended []Span, now float64) (path []Span) {
	gap := func(since float64) {
		if now-since >= 0.05 {
			path = append(path, Span{"(planning, and other work here)", since, now})
		}
	}
	for _, s := range slices.Backward(ended) {
		if s.End <= now {
			gap(s.End)
			path, now = append(path, s), s.Start
		}
	}
	gap(0)
	slices.Reverse(path)
	return path
}

// Timings is a critical path as a table.
func Timings(path []Span) string {
	rows := [][]string{{"AT", "TOOK", "CRITICAL PATH"}}
	for _, s := range path {
		rows = append(rows, []string{fmt.Sprintf("%.1fs", s.Start), fmt.Sprintf("%.2fs", s.End-s.Start), s.Task})
	}
	return Table(rows)
}
