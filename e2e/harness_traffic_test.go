//go:build e2e

package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

const longestAway = 2 * time.Second

// deployTraffic runs testdata/traffic.yaml on the workers.
func (c *cluster) deployTraffic(t *testing.T) {
	t.Helper()
	for _, h := range c.hosts(t, "compute") {
		c.importImage(t, h.name)
		c.startWithInput(t, readFile(t, os.Getenv(kubectlEnv)), "ssh", h.name, "--", "cat >/usr/local/bin/kubectl; chmod +x /usr/local/bin/kubectl").wait().ok(t)
	}
	c.startTraffic(t)
}

// startTraffic is for workers that have the test image, and kubectl in /usr/local/bin.
func (c *cluster) startTraffic(t *testing.T) {
	t.Helper()
	c.apply(t, readFile(t, "testdata/traffic.yaml"))
	c.kubectl(t, "rollout", "status", "deployment/app", "deployment/client", "--timeout=2m").ok(t)
	eventually(t, time.Minute, "the client works", func() error {
		return c.inPod(t, "deployment/client", "grep -q wrote /log/traffic; tail -n 4 /log/traffic | grep -q fetched").err()
	})
}

// unnoticed does work under that traffic and an outside writer's. None of them may notice.
func (c *cluster) unnoticed(t *testing.T, work func(outside *writer)) {
	t.Helper()
	if away := c.underTraffic(t, c.hosts(t, "compute"), work); away > longestAway {
		t.Errorf("the API was away for %s", away)
	}
}

// underTraffic demands that no request to the app fails and no write is lost. It returns the API's longest absence.
func (c *cluster) underTraffic(t *testing.T, workers []host, work func(outside *writer)) (away time.Duration) {
	t.Helper()
	for _, h := range workers {
		h.sh(t, ": >/var/tmp/traffic").ok(t)
	}
	outside := c.startWriter(t, "outside-"+strconv.FormatInt(time.Now().Unix(), 36))
	work(outside)
	outside.wantNoLoss(t, c)

	var wrote []string
	var gap time.Duration
	last, fetched := map[string]time.Duration{}, 0
	for _, h := range workers {
		for line := range strings.Lines(h.sh(t, "cat /var/tmp/traffic").ok(t)) {
			switch fields := strings.Fields(line); fields[2] {
			case "fetched":
				fetched++
			case "wrote":
				pod := fields[0]
				now, err := time.ParseDuration(fields[1] + "s")
				if check(t, err); last[pod] > 0 {
					gap = max(gap, now-last[pod])
				}
				wrote, last[pod] = append(wrote, fields[3]), now
			default:
				t.Errorf("a request to the app, on %s: %s", h.name, line)
			}
		}
	}
	wantConfigMaps(t, c, wrote)
	t.Logf("in the cluster: %d requests to the app, and %d writes with at most %s between two", fetched, len(wrote), gap)
	if fetched < 10 {
		t.Errorf("only %d requests reached the app", fetched)
	}
	// Both writers rest between two writes.
	return max(gap, outside.gap) - writerRest
}
