package sim

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/decide"
	"slipway/internal/observe"
	"slipway/internal/provider"
	"slipway/internal/wait"
	"slipway/internal/world"
)

// BenchmarkDecide takes a fleet from facts to plan: first empty, then with all in place.
func BenchmarkDecide(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	for _, size := range []int{500, 5000} {
		for _, state := range []string{"new", "settled"} {
			b.Run(fmt.Sprintf("hosts=%d/%s", size, state), func(b *testing.B) {
				decideOnce := fleetOf(b, size, state == "settled")
				runtime.GC()
				var peak atomic.Uint64
				ctx, stop := context.WithCancel(b.Context())
				defer stop()
				go watchMemory(ctx, &peak)
				defer func() { b.ReportMetric(float64(peak.Load()>>20), "peak-MB") }()
				for b.Loop() {
					if d, err := decideOnce(); err != nil || d.Empty() != (state == "settled") {
						b.Fatalf("not the plan of a %s fleet: %v", state, err)
					}
				}
			})
		}
	}
}

// fleetOf observes a fleet once, and returns the decision for it as a function.
func fleetOf(b *testing.B, size int, installed bool) func() (*decide.Decision, error) {
	c := newCluster(true, map[string]int{"master": 3, "compute": size - 3})
	c.set("range", "kubernetes: {podCIDR: 10.128.0.0/10}")
	c.cloud.uid, c.cloud.rules = "bench", []string{sshRule, c.checkout.rule}
	c.cloud.balancer = provider.Balancer{Port: 6443, Members: []string{"master-1", "master-2", "master-3"}}
	for pool, count := range c.checkout.counts {
		for n := range count {
			c.addMachine(fmt.Sprintf("%s-%d", pool, n+1)).providerMade = true
		}
	}
	if installed {
		c.do(up()).succeeds(b)
	}
	e := c.newRun(up(), c.checkout).succeeds(b).engine()
	if _, err := e.Plan(b.Context()); err != nil { // This fills the catalog.
		b.Fatal(err)
	}
	catalog, _ := e.Software.Catalog(b.Context())
	observer := observe.Observer{Site: e.Site, Spec: e.Intent.Spec, Progress: e.Progress}
	w, err := observer.World(b.Context(), world.Scope{})
	if err != nil {
		b.Fatal(err)
	}
	return func() (*decide.Decision, error) { return decide.Plan(w, e.Intent, decide.Converge{}, catalog) }
}

// watchMemory keeps the most that the heap has held, the hosts' facts and garbage included.
func watchMemory(ctx context.Context, peak *atomic.Uint64) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for wait.Sleep(ctx, 10*time.Millisecond) == nil {
		metrics.Read(sample)
		peak.Store(max(peak.Load(), sample[0].Value.Uint64()))
	}
}
