package ui

import (
	"fmt"
	"testing"
)

func TestTheCriticalPathLeavesOutWhatNoOneWaitedFor(t *testing.T) {
	got := fmt.Sprint(criticalPath([]Span{{"facts", 0, 1}, {"quick", 2, 3}, {"slow", 2, 5}, {"beside", 3, 6}, {"last", 5, 9}}, 9))
	if want := "[{facts 0 1} {(planning, and other work here) 1 2} {slow 2 5} {last 5 9}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
