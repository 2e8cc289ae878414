package artifact

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/internal/release"
	"slipway/internal/spec"
)

func kubelet() []Ref { return []Ref{{release.Kubelet, "amd64"}} }

func TestRunsThatShareACacheDownloadOnce(t *testing.T) {
	m, dir := newMirror(t), t.TempDir()
	var runs errgroup.Group
	for range 6 {
		runs.Go(func() error {
			_, err := m.cache(dir).Get(t.Context(), upstream(), everything("amd64"))
			return err
		})
	}
	must(t, runs.Wait())
	if n := m.count(kubeletPath); n != 1 {
		t.Fatalf("the kubelet was downloaded %d times", n)
	}
}

func TestKilledRunIsResumed(t *testing.T) {
	if base := os.Getenv("KILLED_RUN_MIRROR"); base != "" {
		_, err := cacheAt(os.Getenv("KILLED_RUN_DIR"), base).Get(t.Context(), upstream(), kubelet())
		t.Fatal("the run should have been killed:", err)
	}
	m, dir := newMirror(t), t.TempDir()
	whole := m.files[kubeletPath]
	m.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != kubeletPath || r.Header.Get("Range") != "" {
			return false
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(whole)))
		_, _ = w.Write(whole[:5000])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	})
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "KILLED_RUN_MIRROR="+m.URL, "KILLED_RUN_DIR="+dir)
	must(t, child.Start())
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		partial, _ := filepath.Glob(dir + "/software/work/*/keep/kubelet")
		if len(partial) == 1 {
			if info, err := os.Stat(partial[0]); err == nil && info.Size() == 5000 {
				break
			}
		}
		if time.Now().After(deadline) {
			t.Fatal("the download never began")
		}
	}
	must(t, child.Process.Kill())
	wantError(t, child.Wait(), "killed")

	c := m.cache(dir)
	set, err := c.Get(t.Context(), upstream(), kubelet())
	must(t, err)
	if !bytes.Equal(read(t, c, set[kubelet()[0]].Files[0]), whole) || m.count(kubeletPath+" bytes=5000-") != 1 {
		t.Fatal("not resumed:", m.requests)
	}
	if left, _ := os.ReadDir(dir + "/software/work"); len(left) > 0 {
		t.Fatal("left behind:", left)
	}
}

func TestDamagedBlobIsReplaced(t *testing.T) {
	c := newMirror(t).cache(t.TempDir())
	set, err := c.Get(t.Context(), upstream(), kubelet())
	must(t, err)
	a := set[kubelet()[0]]
	f := a.Files[0]
	path, err := c.Program(a, "kubelet")
	must(t, err)
	must(t, os.Chmod(f.Path, 0o644))
	must(t, os.WriteFile(f.Path, make([]byte, f.Size), 0o644))

	blob, err := c.Open(f)
	must(t, err)
	// A reader that stops at the size, and so never meets the end, must notice too.
	_, err = io.CopyN(io.Discard, blob, f.Size)
	wantError(t, err, "damaged")
	must(t, blob.Close())
	if c.Has(upstream(), kubelet()) {
		t.Fatal("the blob was not dropped")
	}

	_, err = c.Get(t.Context(), upstream(), kubelet())
	must(t, err)
	content, err := os.ReadFile(path)
	must(t, err)
	if _, err := exec.LookPath(path); err != nil || filepath.Base(path) != "kubelet" || !bytes.Equal(content, program("kubelet", "amd64")) {
		t.Fatalf("%s is not the kubelet: %v", path, err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	c := newMirror(t).cache(dir)
	_, err := c.Get(t.Context(), upstream(), kubelet())
	must(t, err)
	must(t, os.WriteFile(dir+"/software/format", []byte("2\n"), 0o644))
	_, err = c.Get(t.Context(), upstream(), kubelet())
	wantError(t, err, `format "2"`, "upgrade Slipway")
}

func BenchmarkWarmGet(b *testing.B) {
	c, refs := newMirror(b).cache(b.TempDir()), everything("amd64")
	_, err := c.Get(b.Context(), upstream(), refs)
	must(b, err)
	for b.Loop() {
		_, err := c.Get(b.Context(), upstream(), refs)
		must(b, err)
	}
}

// A cache that the first release filled must still serve: these are the keys under which it filed its programs.
func TestKeysOfTheFirstRelease(t *testing.T) {
	for _, key := range strings.Fields(`
		busybox-1.37.0-7fbbe8a987c5
		cni-plugins-1.3.0-74cc4620efef
		containerd-2.1.9-b493287c0dfa
		coredns-1.13.2-b21041f24557
		etcd-3.6.17-759f62036863
		flannel-0.28.11-9ab63f780ca9
		kube-apiserver-1.34.3-1739519e0913
		kube-controller-manager-1.34.3-5b18b3ff6dae
		kube-proxy-1.34.3-685c2be8f299
		kube-router-2.1.0-f3f0f753f2f6
		kube-scheduler-1.34.3-286b905d0967
		kubectl-1.34.3-bc7ed1475e39
		kubelet-1.34.3-b558b53df98b
		pause-1.0.0-c696f93a0302
		runc-1.4.1-a0d4374143d8
	`) {
		component, _, _ := strings.Cut(regexp.MustCompile(`-\d`).ReplaceAllString(key, " "), " ")
		recipe, err := release.Release{Kubernetes: "1.34.3", Source: spec.Packages}.Recipe(component, "amd64")
		must(t, err)
		w, err := wantOf(recipe.AsFirstRelease())
		if w.key != key || err != nil {
			t.Errorf("%s is now filed under %s; %v", key, w.key, err)
		}
	}
}
