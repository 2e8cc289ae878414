package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/blakesmith/ar"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/ulikunitz/xz"

	"slipway/internal/release"
	"slipway/internal/spec"
)

func debianPackage(t *testing.T, paths ...string) []byte {
	files, err := gzip.NewReader(bytes.NewReader(tgz("amd64", paths...)))
	must(t, err)
	var data, deb bytes.Buffer
	packer, err := xz.NewWriter(&data)
	must(t, err)
	_, err = io.Copy(packer, files)
	must(t, err)
	must(t, packer.Close())
	members := ar.NewWriter(&deb)
	must(t, members.WriteGlobalHeader())
	add := func(name string, content []byte) {
		must(t, members.WriteHeader(&ar.Header{Name: name, Size: int64(len(content))}))
		_, err := members.Write(content)
		must(t, err)
	}
	add("debian-binary", []byte("2.0\n"))
	add("data.tar.xz", data.Bytes())
	return deb.Bytes()
}

func TestBusyboxOutlivesItsPlaceInTheArchive(t *testing.T) {
	deb := debianPackage(t, "./usr/share/Documentation/busybox", "./usr/bin/busybox")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/snapshot" {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(deb)
	}))
	defer server.Close()
	w, err := wantFor(release.Release{Kubernetes: "1.34.3", Source: spec.Packages}, Ref{release.Busybox, "amd64"})
	must(t, err)
	w.Debian.URLs = []string{server.URL + "/pool", server.URL + "/snapshot"}
	c := New(Options{Dir: t.TempDir()})
	must(t, c.store.Create())
	wantError(t, c.fill(t.Context(), []want{w}), "getting busybox", "has SHA-256")

	w.Debian.SHA256 = fmt.Sprintf("%x", sha256.Sum256(deb))
	must(t, c.fill(t.Context(), []want{w}))
	a, _ := c.lookup(w)
	checkImage(t, a, program("busybox", "amd64"))

	img, err := tarball.ImageFromPath(a.Files[0].Path, nil)
	must(t, err)
	file, err := img.ConfigFile()
	must(t, err)
	if config := file.Config; config.Entrypoint != nil || config.User != "" || !slices.Contains(config.Env, "PATH=/bin") {
		t.Errorf("a pod could not name its own command, as root: %+v", config)
	}
	headers := map[string]tar.Header{}
	for root := tar.NewReader(mutate.Extract(img)); ; {
		h, err := root.Next()
		if err == io.EOF {
			break
		}
		must(t, err)
		headers[h.Name] = *h
	}
	if headers["bin/sh"].Linkname != "busybox" || headers["bin"].Mode != 0o755 || headers["tmp"].Mode != 0o1777 {
		t.Errorf("the image holds %+v", headers)
	}
}
