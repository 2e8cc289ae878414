package sim

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

var (
	histories = flag.Uint64("histories", 2000, "how many histories to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

// maxFailures is how many failing histories are reported before the rest are left unplayed.
const maxFailures = 5

func TestMain(m *testing.M) {
	// Histories make much garbage and keep little.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(512 << 20)
	os.Exit(m.Run())
}

func TestHistories(t *testing.T) {
	installed := make([]*cluster, len(shapes))
	for i, s := range shapes {
		synctest.Test(t, func(*testing.T) { installed[i] = s.install() })
		wantNoViolation(t, installed[i])
	}
	var played, failures atomic.Uint64
	for worker := range runtime.GOMAXPROCS(0) {
		t.Run(strconv.Itoa(worker), func(t *testing.T) {
			t.Parallel()
			// A bubble that ends in a test which has failed would end the loop, so the test fails last.
			defer func() {
				if failures.Load() > 0 {
					t.Fail()
				}
			}()
			play := func(h history) (c *cluster) {
				synctest.Test(t, func(*testing.T) { c = h.play(installed) })
				return c
			}
			for n := played.Add(1); n <= *histories && failures.Load() < maxFailures; n = played.Add(1) {
				h := drawHistory(*firstSeed + n - 1)
				c := play(h)
				if c.violation == nil {
					continue
				}
				failures.Add(1)
				shortest := play(h.shrink(func(h history) bool { return play(h).violation != nil }))
				if shortest.violation != nil {
					c = shortest
				}
				t.Logf("seed %d (make simulate SEED=%[1]d HISTORIES=1): %v\nthe shortest history:\n%s",
					h.seed, c.violation, told(c))
			}
		})
	}
}

func told(c *cluster) string {
	return "  " + strings.ReplaceAll(strings.Join(c.story, "\n"), "\n", "\n  ")
}

func wantNoViolation(t testing.TB, c *cluster) {
	t.Helper()
	if c.violation != nil {
		t.Fatalf("%v\nafter:\n%s", c.violation, told(c))
	}
}
