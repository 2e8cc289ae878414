//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the soak's sequence")
	steps = flag.Int("steps", 20, "how many changes the soak makes")
)

// TestSoak makes random changes, and kills the first run of about half of them.
func TestSoak(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	versions, masters, workers, verbosity := []string{"1.33.4", "1.34.0", "1.34.3"}, 3, 1, 0
	c := newSite(t).cluster(t, "soak", "")
	write := func() {
		c.configure(t, localSpec(masters, workers)+fmt.Sprintf("kubernetes: {version: %s}\nsettings: {logLevel: %d}", versions[0], verbosity))
	}
	write()
	c.up(t)
	for step := range *steps {
		hosts := c.hosts(t)
		h, args := hosts[random.IntN(len(hosts))], []string{"up", "--yes", "--allow-delete"}
		kind, killAfter := []string{"scale", "replace", "upgrade", "drift", "power"}[random.IntN(5)], time.Duration(random.IntN(40))*time.Second/2
		pick, killed := random.IntN(3), random.IntN(2) == 0
		if !t.Run(fmt.Sprintf("%d %s %s killed=%t", step+1, kind, h.name, killed), func(t *testing.T) {
			defer c.explain(t)
			w := c.startWriter(t, fmt.Sprint("step-", step))
			switch {
			case kind == "scale" && strings.HasPrefix(h.name, "master"):
				masters = 4 - masters
			case kind == "scale":
				workers = 3 - workers
			case kind == "replace" && (masters > 1 || !strings.HasPrefix(h.name, "master")):
				args = []string{"node", "replace", h.name, "--yes"}
			case kind == "upgrade" && len(versions) > 1:
				versions = versions[1:]
			case kind == "drift":
				h.sh(t, []string{"rm /etc/kubernetes/kubelet.conf", "systemctl stop containerd kubelet", "rm /opt/slipway/kube-proxy/*/kube-proxy"}[pick]).ok(t)
			case kind == "power":
				h.runc(t, "kill", h.name, "KILL").ok(t)
				time.Sleep(time.Second)
			default:
				verbosity = 1 - verbosity
			}
			write()
			if run := c.start(t, args...); killed {
				time.AfterFunc(killAfter, func() { _ = run.cmd.Process.Signal(os.Kill) })
				run.wait()
			} else {
				run.wait().ok(t)
			}
			c.up(t, "--yes", "--allow-delete")
			c.healthy(t)
			c.wantEmptyPlan(t)
			c.wantReady(t, masters+workers)
			time.Sleep(10 * writerRest)
			w.wantNoLoss(t, c)
		}) {
			t.Fatalf("run it again with: make soak SEED=%d STEPS=%d", *seed, step+1)
		}
	}
}
