package artifact

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/release"
	"slipway/internal/spec"
)

// The real micromamba and go run in the e2e tests. Here they are missing, or shell scripts.

func packages() release.Release { return release.Release{Kubernetes: "1.34.3", Source: spec.Packages} }

func standIn(t *testing.T, name, script string) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func getPackaged(t *testing.T, component string) (Artifact, error) {
	ref := Ref{component, "amd64"}
	set, err := New(Options{Dir: t.TempDir()}).Get(t.Context(), packages(), []Ref{ref})
	return set[ref], err
}

func TestMissingPrograms(t *testing.T) {
	t.Setenv("PATH", "")
	_, err := getPackaged(t, release.Kubelet)
	wantError(t, err, "needs micromamba", "source: upstream")
	_, err = getPackaged(t, release.Etcd)
	wantError(t, err, "needs Go", "source: upstream")
}

func TestCondaPackageMustMatchItsPin(t *testing.T) {
	standIn(t, "micromamba", `until [ "$1" = --prefix ]; do shift; done
echo '{"sha256":"abc"}' >"$2/conda-meta/kubernetes-node-1.34.3-h6950dcc_0.json"`)
	_, err := getPackaged(t, release.Kubelet)
	wantError(t, err, `SHA-256 "abc", not the pinned`)
}

func TestFailedBuildShowsWhy(t *testing.T) {
	standIn(t, "go", "echo 'go: downloading a v1' >&2; echo 'verifying a: checksum mismatch' >&2; exit 1")
	_, err := getPackaged(t, release.Etcd)
	wantError(t, err, "getting etcd", "checksum mismatch")
}

func TestAssembledImageFollowsItsProgramAlone(t *testing.T) {
	build := func(content string) Artifact {
		standIn(t, "go", `while [ $# -gt 0 ]; do [ "$1" = -o ] && mkdir "$2" && echo `+content+` >"$2/coredns"; shift; done`)
		a, err := getPackaged(t, release.CoreDNS)
		must(t, err)
		checkImage(t, a, []byte(content))
		return a
	}
	first, again, other := build("one-program"), build("one-program"), build("another-program")
	if first.ID != again.ID || first.Image == other.Image || !strings.HasPrefix(first.Image, "slipway.invalid/coredns:") {
		t.Fatal(first, again, other)
	}
}
