package artifact

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"slipway/internal/release"
	"slipway/internal/spec"
)

func TestUpstreamGivesEveryComponent(t *testing.T) {
	m := newMirror(t)
	c := m.cache(t.TempDir())
	refs := append(everything("amd64", "arm64"), Ref{release.Kubectl, "darwin/arm64"}, Ref{release.Kubectl, "linux/amd64"}, Ref{release.Helm, "darwin/arm64"})
	if c.Has(upstream(), refs) {
		t.Fatal("an empty cache has everything")
	}
	set, err := c.Get(t.Context(), upstream(), refs)
	must(t, err)
	for _, ref := range refs {
		a := set[ref]
		if a.Arch != ref.Arch || a.Version != upstream().Version(ref.Component) || len(a.ID) != 12 || len(a.Files) == 0 {
			t.Fatalf("%v: %+v", ref, a)
		}
		if a.Image != "" {
			if strings.Contains(a.Image, m.Listener.Addr().String()) {
				t.Errorf("the mirror shows in %s", a.Image)
			}
			checkImage(t, a, program(a.Component, a.Arch))
			continue
		}
		for _, f := range a.Files {
			if got := read(t, c, f); !bytes.Equal(got, program(f.Name, ref.Arch[len(ref.Arch)-5:])) {
				t.Errorf("%v: %s holds %.30q", ref, f.Name, got)
			}
		}
	}

	m.Close()
	t.Setenv("PATH", "")
	if _, err := c.Get(t.Context(), upstream(), refs); err != nil || !c.Has(upstream(), refs) {
		t.Fatalf("a warm cache without a network: %v", err)
	}
}

// checkImage loads an image archive by its name and looks for content in it.
func checkImage(t *testing.T, a Artifact, content []byte) {
	t.Helper()
	tag, err := name.NewTag(a.Image)
	must(t, err)
	img, err := tarball.ImageFromPath(a.Files[0].Path, &tag)
	must(t, err)
	must(t, validate.Image(img))
	root, err := io.ReadAll(mutate.Extract(img))
	must(t, err)
	if !bytes.Contains(root, content) {
		t.Errorf("%s for %s lacks its program", a.Image, a.Arch)
	}
}

func TestBadUpstreamLeavesNothingInTheCache(t *testing.T) {
	etcd := upstream().Version(release.Etcd)
	etcdBase, etcdTar := "/gh/etcd-io/etcd/releases/download/v"+etcd+"/", "etcd-v"+etcd+"-linux-amd64.tar.gz"
	for title, c := range map[string]struct {
		component string
		spoil     func(*testing.T, *mirror)
		want      string
	}{
		"wrong checksum": {release.Kubelet, func(_ *testing.T, m *mirror) { m.files[kubeletPath][7] ^= 1 }, "not the published"},
		"no checksum":    {release.Kubelet, func(_ *testing.T, m *mirror) { delete(m.files, kubeletPath+".sha256") }, "kubelet.sha256: the server answered 404"},
		"a portal":       {release.Kubelet, func(_ *testing.T, m *mirror) { m.files[kubeletPath+".sha256"] = []byte("<html>") }, "no SHA-256"},
		"another layout": {release.Etcd, func(_ *testing.T, m *mirror) {
			m.files[etcdBase+etcdTar] = tgz("amd64", "etcd")
			m.files[etcdBase+"SHA256SUMS"] = fmt.Appendf(nil, "%x", sha256.Sum256(m.files[etcdBase+etcdTar]))
		}, "holds no file etcd-v"},
		"wrong layer": {release.Pause, func(_ *testing.T, m *mirror) {
			m.files[fmt.Sprintf("/v2/k8s/pause/blobs/sha256:%x", sha256.Sum256(tgz("amd64", "pause")))] = tgz("other", "pause")
		}, "not the published"},
		"wrong platform": {release.Pause, func(t *testing.T, m *mirror) {
			m.publishImage(t, "k8s/pause:"+upstream().Version(release.Pause), "pause", "arm64")
		}, "for linux/arm64, not linux/amd64"},
	} {
		t.Run(title, func(t *testing.T) {
			m := newMirror(t)
			c.spoil(t, m)
			dir, refs := t.TempDir(), []Ref{{c.component, "amd64"}}
			_, err := m.cache(dir).Get(t.Context(), upstream(), refs)
			wantError(t, err, "getting "+c.component, c.want)
			if m.cache(dir).Has(upstream(), refs) {
				t.Fatal("the cache kept it")
			}
			_, err = newMirror(t).cache(dir).Get(t.Context(), upstream(), refs)
			must(t, err)
		})
	}
}

func TestRegistryWithTokens(t *testing.T) {
	m := newMirror(t)
	m.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, `{"token":"anonymous"}`)
		case r.Header.Get("Authorization") != "Bearer anonymous":
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+m.URL+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			return false
		}
		return true
	})
	_, err := m.cache(t.TempDir()).Get(t.Context(), upstream(), []Ref{{release.Flannel, "amd64"}})
	must(t, err)
}

func TestProxy(t *testing.T) {
	m := newMirror(t)
	target, err := url.Parse(m.URL)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = m.Client().Transport
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	for _, key := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		t.Setenv(key, proxy.URL)
	}
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")

	// Only the proxy can reach this name.
	_, err = cacheAt(t.TempDir(), "http://mirror.invalid").Get(t.Context(), upstream(), everything("amd64"))
	must(t, err)
	wantError(t, cacheAt(t.TempDir(), "https://mirror.invalid").UpstreamAnswers(t.Context(), upstream()), "Forbidden")
}

func TestUpstreamAnswers(t *testing.T) {
	m := newMirror(t)
	c := cacheAt(t.TempDir(), strings.Replace(m.URL, "//", "//me:hunter2@", 1))
	must(t, c.UpstreamAnswers(t.Context(), upstream()))
	m.Close()
	err := c.UpstreamAnswers(t.Context(), upstream())
	wantError(t, err, "kubelet.sha256", "refused")
	_, pullErr := c.Get(t.Context(), upstream(), []Ref{{release.Pause, "amd64"}})
	wantError(t, pullErr, "docker login")
	if strings.Contains(err.Error()+pullErr.Error(), "hunter2") {
		t.Fatal("a password shows:", err, pullErr)
	}
}

func TestMirrors(t *testing.T) {
	m := mirrors{
		"HTTPS://GitHub.com/":        "https://m.invalid/gh/",
		"https://github.com/etcd-io": "http://m.invalid/etcd",
		"dl.k8s.io":                  "m.invalid/k8s",
		"registry.k8s.io":            "m.invalid:5000",
		"registry.k8s.io/pause":      "m.invalid/sandbox",
		"ghcr.io/flannel":            "m.invalid/no",
	}
	for address, want := range map[string]string{
		"https://github.com/a/b":             "https://m.invalid/gh/a/b",
		"https://github.com/etcd-io/etcd":    "http://m.invalid/etcd/etcd",
		"https://dl.k8s.io/release":          "https://m.invalid/k8s/release",
		"registry.k8s.io/coredns/coredns:v1": "m.invalid:5000/coredns/coredns:v1",
		"registry.k8s.io/pause:3":            "m.invalid/sandbox:3",
		"ghcr.io/flannel-io/flannel:v1":      "ghcr.io/flannel-io/flannel:v1",
	} {
		if got := m.apply(address); got != want {
			t.Errorf("%s became %s, want %s", address, got, want)
		}
	}
}

func TestAPinnedImageMustHaveItsDigest(t *testing.T) {
	m := newMirror(t)
	m.publishImage(t, "hub/library/traefik:v9.9.9", "traefik", "amd64", "arm64")
	tag, err := name.ParseReference(m.Listener.Addr().String() + "/hub/library/traefik:v9.9.9")
	must(t, err)
	published, err := remote.Head(tag)
	must(t, err)
	ref := Ref{release.Traefik, "amd64"}
	get := func(digest string) (Set, error) {
		r, err := upstream().Pinned(map[string]spec.Pin{release.Traefik: {Version: "9.9.9", SHA256: digest}})
		must(t, err)
		return m.cache(t.TempDir()).Get(t.Context(), r, []Ref{ref})
	}
	set, err := get(published.Digest.Hex)
	if err != nil || set[ref].Image != "docker.io/library/traefik:v9.9.9" {
		t.Errorf("got %+v, %v", set[ref], err)
	}
	_, err = get(strings.Repeat("0", 64))
	wantError(t, err, "pulling", "@sha256:0000")
}
