//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

var runs = flag.Int("runs", 3, "how often the benchmark runs each side")

// samples has the seconds that each run of a side took.
type samples map[string][]float64

// take times work until done, which starts beside it, returns. It then waits for the work too.
func (s samples) take(t *testing.T, side string, work func() *process, done func()) {
	t.Helper()
	settle(t)
	began := time.Now()
	run := work()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s said:\n%s", side, lastLines(run.stderr.String()))
		}
	})
	if done != nil {
		done()
	} else {
		run.wait()
	}
	s[side] = append(s[side], time.Since(began).Seconds())
	run.wait().ok(t)
	t.Logf("%s: %.2f s", side, s[side][len(s[side])-1])
}

func (s samples) median(side string) float64 {
	sorted := slices.Sorted(slices.Values(s[side]))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func (s samples) describe(side string) string {
	return fmt.Sprintf("%.2f s (%.2f–%.2f)", s.median(side), slices.Min(s[side]), slices.Max(s[side]))
}

// TestBench is `make bench`. It fails only if a side does not do its work.
func TestBench(t *testing.T) {
	s := samples{}
	t.Run("cluster", s.clusters)
	t.Run("fleet", s.fleet)

	type row struct {
		Name  string  `json:"name"`
		Ratio float64 `json:"ratio"`
		Goal  float64 `json:"goal"`
	}
	var rows []row
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "WORK\tSLIPWAY\tBESIDE\tRATIO\tGOAL")
	for _, c := range []struct {
		name, ours, theirs string
		goal               float64
	}{
		{"cluster, beside kubeadm", "slipway", "kubeadm", 0.3},
		{"cluster, beside the floor", "slipway", "floor", 1.15},
		{"cluster from bare hosts, beside kubeadm", "slipway bare", "kubeadm bare", 0.35},
		{"add a worker, beside kubeadm join", "slipway join", "kubeadm join", 0.9},
		{"add ten bare workers, beside copies and kubeadm join", "slipway ten", "kubeadm ten", 0.6},
		{"minor upgrade, beside kubeadm upgrade", "slipway upgrade", "kubeadm upgrade", 0.5},
		{"nothing to do, beside ansible ping", "slipway again", "ansible ping", 0.3},
		{"plan 200 hosts, beside ansible setup", "slipway direct", "ansible direct", 0.1},
		{"plan 200 hosts through a bastion, beside ansible setup", "slipway bastion", "ansible bastion", 0.1},
		{"plan 200 hosts with 50 ms of delay, in round trips more", "slipway delayed", "slipway relayed", 12},
		{"plan 3 hosts with 50 ms of delay, in round trips more", "slipway three delayed", "slipway three relayed", 12},
	} {
		if len(s[c.ours]) == 0 || len(s[c.theirs]) == 0 {
			continue // -run has left it out
		}
		r := row{c.name, s.median(c.ours) / s.median(c.theirs), c.goal}
		if strings.HasSuffix(c.ours, "delayed") {
			r.Ratio = (s.median(c.ours) - s.median(c.theirs)) / roundTrip.Seconds()
		}
		rows = append(rows, r)
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t%g\n", c.name, s.describe(c.ours), s.describe(c.theirs), r.Ratio, c.goal)
	}
	check(t, table.Flush())
	if file := os.Getenv("BENCH_JSON"); file != "" {
		text, err := json.MarshalIndent(rows, "", "  ")
		check(t, err)
		writeFile(t, file, string(text)+"\n")
	}
}
