//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the table of docs/hardening.md, or a golden file, anew")

// TestHardening holds the docs' table to what a cluster does.
func TestHardening(t *testing.T) {
	c := newSite(t).cluster(t, "cis", localSpec(1, 1))
	checks := func() []string {
		return strings.Split(c.host(t, "master-1").sh(t, "set +e\n"+readFile(t, "testdata/cis.sh")).ok(t), "\n")
	}
	c.up(t)
	plain := checks()
	c.configure(t, "hardening: strict\nservices: {router: {}, metrics: {}}")
	c.up(t, "--yes")
	const heading = "| Check | What | Default | Strict |\n"
	table := heading + "|---|---|---|---|\n"
	for i, line := range checks() {
		strict := strings.Split(line, "|")
		if table += fmt.Sprintf("| %s | %s | %s | %s |\n", strict[0], strings.TrimSpace(strict[2]), strings.Split(plain[i], "|")[1], strict[1]); strict[1] != "pass" {
			t.Errorf("a strict cluster fails %s", line)
		}
	}
	page, was, _ := strings.Cut(readFile(t, "../docs/hardening.md"), heading)
	if *update {
		writeFile(t, "../docs/hardening.md", page+table)
	} else if heading+was != table {
		t.Errorf("docs/hardening.md is out of date; run `make cis`. The table is:\n%s", table)
	}
	c.kubectl(t, "run", "root", "--image=none").fails(t, `violates PodSecurity "restricted`)
	wantText(t, c.slipway(t, "status", "--deep").ok(t), "every router served an Ingress", "All is well")
}
