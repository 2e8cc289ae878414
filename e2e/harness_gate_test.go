//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"
)

// A gate holds Slipway at an exact point, by standing in front of a program that it runs there.
type gate struct {
	sh  shell
	dir string
}

// What a gate does with a call that it catches. `hold` waits at the gate, and succeeds if it is opened.
const (
	beforeItRuns = `hold || exit 1`
	partWayInput = `{ head -c 30000000; hold && cat; } | "$real" "$@"; exit`
)

const gateScript = `#!/bin/sh
gate=%s real=%s
hold() {
	echo >>"$gate/held"
	while [ -e "$gate/shut" ]; do sleep 0.05; done
	[ -e "$gate/open" ]
}
[ ! -e "$gate/shut" ] || case "$*" in %s) %s ;; esac
exec "$real" "$@"
`

// gate catches the calls of a program on the host whose arguments match a shell pattern.
func (h host) gate(t *testing.T, program, pattern, how string) gate {
	t.Helper()
	return newGate(t, h.sh, "/usr/local/sbin", program, pattern, how)
}

// gate catches calls that Slipway makes on the operator's machine.
func (s site) gate(t *testing.T, program, pattern string) gate {
	t.Helper()
	return newGate(t, here, s.binDir, program, pattern, beforeItRuns)
}

func newGate(t *testing.T, sh shell, binDir, program, pattern, how string) gate {
	t.Helper()
	g := gate{sh, quote(sh(t, "mktemp -d -p "+quote(binDir)).ok(t))}
	script := fmt.Sprintf(gateScript, g.dir, quote(sh(t, "command -v "+program).ok(t)), pattern, how)
	sh(t, fmt.Sprintf(`cd %s; touch shut held; printf %%s %s >script; chmod +x script; mv script ../%s`, g.dir, quote(script), program)).ok(t)
	t.Cleanup(func() { sh(t, "rm -f "+g.dir+"/shut") }) // The host may be gone by now.
	return g
}

// await waits until the gate holds this many calls of a run.
func (g gate) await(t *testing.T, run *process, calls int) {
	t.Helper()
	eventually(t, 2*time.Minute, "the run comes to the gate", func() error {
		run.mustBeRunning(t)
		return g.sh(t, fmt.Sprintf(`[ "$(wc -l <%s/held)" -ge %d ]`, g.dir, calls)).err()
	})
}

// open lets the held calls go on, and all later ones pass.
func (g gate) open(t *testing.T) {
	t.Helper()
	g.sh(t, "cd "+g.dir+"; touch open; rm shut").ok(t)
}

// abandon ends the held calls with their work undone, and lets later ones pass.
func (g gate) abandon(t *testing.T) {
	t.Helper()
	g.sh(t, "rm "+g.dir+"/shut").ok(t)
}
