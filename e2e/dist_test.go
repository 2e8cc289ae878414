//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// TestDist installs what `make dist` has built, and from a clone, and uses each as a new user would.
func TestDist(t *testing.T) {
	repository, err := filepath.Abs("..")
	check(t, err)
	here(t, "cd ../dist; sha256sum --check SHA256SUMS").ok(t)
	for way, install := range map[string]string{
		"deb": `mkdir -p var/lib/dpkg; dpkg --root="$PWD" --install ` + repository + `/dist/slipway_*_$(dpkg --print-architecture).deb
			test -s usr/share/man/man1/slipway-up.1.gz; test -s usr/share/bash-completion/completions/slipway; test "$(stat -c %s usr/bin/slipway)" -lt 100000000`,
		"go install": `git clone --quiet file://` + repository + ` clone; env -u CGO_ENABLED GOBIN=$PWD/usr/bin go -C clone install ./cmd/slipway; rm -rf clone
			! ldd usr/bin/slipway | grep -F .so`,
	} {
		t.Run(way, func(t *testing.T) {
			root := t.TempDir()
			here(t, "cd "+root+"\n"+install).ok(t)
			t.Setenv(binaryEnv, root+"/usr/bin/slipway")
			c := newSite(t).cluster(t, "demo", "")
			check(t, os.Remove(c.specFile()))
			c.slipway(t, "init").ok(t)
			// With no route out it falls back to the packages source, whose programs are in the cache.
			c.up(t)
			c.wantReady(t, 3)
			t.Log(c.slipway(t, "version").ok(t))
		})
	}
}
