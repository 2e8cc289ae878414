package plan_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/wait"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/plan"
)

// BenchmarkStages takes a fleet from facts to plan: first empty, then with all in place.
func BenchmarkStages(b *testing.B) {
	for _, size := range []int{500, 5000} {
		for _, state := range []string{"new", "settled"} {
			b.Run(fmt.Sprintf("hosts=%d/%s", size, state), func(b *testing.B) {
				w := newWorld(b, 1, map[string]int{"master": 3, "compute": size - 3})
				w.layers["range"] = "kubernetes: {podCIDR: 10.128.0.0/10}"
				if state == "settled" {
					w.install()
				}
				in := w.survey()
				runtime.GC()
				var peak atomic.Uint64
				ctx, stop := context.WithCancel(b.Context())
				defer stop()
				go watchMemory(ctx, &peak)
				defer func() { b.ReportMetric(float64(peak.Load()>>20), "peak-MB") }()
				for b.Loop() {
					if p, err := w.decide(in); err != nil || p.Empty() != (state == "settled") {
						b.Fatalf("not the plan of a %s fleet: %v", state, err)
					}
				}
			})
		}
	}
}

// install is a first run without the checks that look at every host for each operation.
func (w *world) install() {
	p, err := w.decide(w.survey())
	if err != nil {
		w.t.Fatal(err)
	}
	w.budget = math.MaxInt
	for _, op := range p.Ops {
		switch a := op.Action.(type) {
		case plan.AwaitNode:
		case plan.ApplyNode:
			w.nodes[a.Node.Name] = new(corev1.Node)
			a.Node.ApplyTo(w.nodes[a.Node.Name])
		case plan.RunUnits:
			w.found(op.Host, a.Founders)
			for _, u := range a.Units {
				w.hosts[op.Subject()].Units[u.Name] = facts.Unit{Exists: true, Active: true, Enabled: true, Applied: u.Hash}
			}
		default:
			if err := w.do(op); err != nil {
				w.t.Fatal(err)
			}
		}
	}
}

// watchMemory keeps the most that the heap has held, the hosts' facts and garbage included.
func watchMemory(ctx context.Context, peak *atomic.Uint64) {
	for sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}; wait.Sleep(ctx, 10*time.Millisecond) == nil; {
		metrics.Read(sample)
		peak.Store(max(peak.Load(), sample[0].Value.Uint64()))
	}
}
