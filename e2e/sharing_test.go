//go:build e2e

package e2e

import (
	"fmt"
	"testing"
)

func TestEachProgramIsSentOnce(t *testing.T) {
	up := func(t *testing.T, c *cluster) int64 {
		return decode[struct{ BytesSent int64 }](t, c.up(t, "--yes", "-o", "json").stdout).BytesSent
	}
	sent := map[int]int64{}
	for _, workers := range []int{2, 10} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			c := newSite(t).cluster(t, "share", localSpec(1, workers))
			sent[workers] = up(t, c)
			t.Logf("sent %d bytes", sent[workers])
			if workers == 10 {
				return
			}
			// A copy that has changed under its size and time is no source, and neither is a host that cannot be reached.
			c.host(t, "master-1").drop(t, "tcp dport 10270", "tcp sport 10270")
			c.host(t, "compute-1").sh(t, "cd /opt/slipway/cni-plugins/*; printf x | dd of=portmap conv=notrunc; touch -r bridge portmap").ok(t)
			c.host(t, "compute-2").sh(t, "rm /opt/slipway/cni-plugins/*/*").ok(t)
			if up(t, c) == 0 {
				t.Error("nothing came from this machine")
			}
			c.slipway(t, "plan", "--verify", "--limit", "compute-2", "--detailed-exitcode").ok(t)
			wantText(t, c.slipway(t, "plan", "--verify").ok(t), "portmap (its content differs)")
		})
	}
	if sent[2] == 0 || sent[10] > sent[2]*101/100 {
		t.Errorf("bytes sent, by workers: %v", sent)
	}
}
