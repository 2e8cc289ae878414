package gobuild

import (
	"testing"
	"time"
)

func TestEstimateLearnsTheMachinesPace(t *testing.T) {
	const aMinute = 60 * assumedRate
	e := newEstimate(map[string]int64{"a": 2 * aMinute, "b": 7 * aMinute, "c": aMinute}, 0, 1)
	want := func(elapsed time.Duration, text string) {
		t.Helper()
		if got := e.describe(elapsed); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}
	want(0, "0 of 3 packages, about 10 min left")
	if !e.start("a") || e.start("a") || e.start("go: some warning") {
		t.Error("only the first start of a package of the build counts")
	}
	want(2*time.Minute, "1 of 3 packages, about 8 min left")
	want(5*time.Minute, "1 of 3 packages, about 16 min left")
	e.start("b")
	want(time.Minute, "2 of 3 packages, under a minute left")
}
