//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var fencedBlock = regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")

// loadImage stands in for the registry, which the test cannot reach.
const loadImage = `
for host in $(slipway list -f cluster.yaml | awk '$2 == "compute" || $2 == "infra" {print $1}'); do
	slipway ssh $host -- sudo /opt/slipway/bin/ctr -n k8s.io images import --local - <busybox.tar >&2
done
`

// tutorialScript joins a page's commands. Each text block must be the end of what the commands before it print.
func tutorialScript(page string) (script string, outputs int) {
	script = "set -eux -o pipefail\n"
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], block[2]
		if language == "text" {
			script += "tail -n 1 output | diff - <(printf %s " + quote(text) + ") >&2\n"
			outputs++
			continue
		}
		script += "{\n" + text + "} >output\n"
		if strings.Contains(text, "slipway up\n") {
			script += loadImage
		}
	}
	return script, outputs
}

func TestTutorial(t *testing.T) {
	script, outputs := tutorialScript(readFile(t, "../docs/tutorial.md"))
	if outputs == 0 {
		t.Fatal("the tutorial shows no output to check")
	}
	c := newSite(t).cluster(t, "tutorial", localSpec(1, 0))
	check(t, os.Symlink(os.Getenv(binaryEnv), filepath.Join(c.binDir, "slipway")))
	check(t, os.Symlink(os.Getenv(kubectlEnv), filepath.Join(c.binDir, "kubectl")))
	image := name.MustParseReference("docker.io/library/busybox:1.37")
	check(t, tarball.WriteToFile(filepath.Join(c.dir, "busybox.tar"), image, busyboxImage(t)))

	env := append(c.environment(), "XDG_CONFIG_HOME="+t.TempDir(), "KUBECACHEDIR="+t.TempDir())
	command{args: []string{"bash", "-c", script}, dir: c.dir, env: env}.run(t).ok(t)
	wantNoText(t, c.slipway(t, "list").ok(t), "tutorial")
}
