//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http/httptest"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A standIn takes the place of one of the suite's images. Each is modelled on its folder under test/images.
type standIn struct {
	layers []v1.Layer
	config v1.Config
}

// standInsOf returns the stand-ins by the last part of their images' names.
func standInsOf(t *testing.T, suite string) map[string]standIn {
	// files makes a layer from pairs of a path in the image and one under the suite's folder.
	files := func(mode int64, pairs ...string) v1.Layer {
		var entries []layerEntry
		for pair := range slices.Chunk(pairs, 2) {
			content := readFile(t, filepath.Join(suite, pair[1]))
			entries = append(entries, layerEntry{tar.Header{Name: pair[0], Mode: mode}, content})
		}
		return layerOf(t, entries...)
	}
	debian := uncompressed([]byte(readFile(t, filepath.Join(suite, "debian.tar"))))
	busybox := []v1.Layer{uncompressed(busyboxLayer(t)), busyboxRoot(t)}
	agnhost := []v1.Layer{debian, files(0o755, "agnhost", "agnhost",
		"localhost.crt", "images/agnhost/porter/localhost.crt", "localhost.key", "images/agnhost/porter/localhost.key")}
	webPage := func(animal string) standIn {
		html := "images/" + animal + "/html/"
		page := files(0o644, "data.json", html+"data.json", animal+".jpg", html+animal+".jpg")
		server := v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"test-webserver"}}
		return standIn{append(slices.Clone(agnhost), page), server}
	}
	shell := v1.Config{Cmd: []string{"sh"}}
	glibc := standIn{[]v1.Layer{debian}, shell}
	nginx := standIn{[]v1.Layer{debian}, v1.Config{Cmd: []string{"nginx", "-g", "daemon off;"}, StopSignal: "SIGQUIT"}}
	return map[string]standIn{
		"agnhost":           {agnhost, v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}}},
		"busybox":           {busybox, shell},
		"etcd":              {[]v1.Layer{debian}, v1.Config{Cmd: []string{"/usr/local/bin/etcd"}}},
		"glibc-dns-testing": glibc,
		"jessie-dnsutils":   glibc,
		"kitten":            webPage("kitten"),
		"nautilus":          webPage("nautilus"),
		"nginx":             nginx,
		"nonewprivs": {
			append(slices.Clone(busybox), files(0o6755, "usr/local/bin/nnp", "nnp")), v1.Config{Cmd: []string{"nnp"}},
		},
		"nonroot": {busybox, v1.Config{Cmd: []string{"sh"}, User: "1234"}},
		"pause": {
			[]v1.Layer{files(0o755, "pause", "pause")}, v1.Config{Entrypoint: []string{"/pause"}, User: "65535:65535"},
		},
		"sample-apiserver": {
			[]v1.Layer{files(0o755, "sample-apiserver", "sample-apiserver")},
			v1.Config{Entrypoint: []string{"/sample-apiserver"}},
		},
	}
}

// busyboxRoot is what BusyBox's own image has beside the program.
func busyboxRoot(t *testing.T) v1.Layer {
	const users = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n"
	return layerOf(t,
		layerEntry{tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}, ""},
		layerEntry{tar.Header{Name: "etc/passwd", Mode: 0o644}, users},
		layerEntry{tar.Header{Name: "etc/group", Mode: 0o644}, "root:x:0:\nnobody:x:65534:\n"})
}

type layerEntry struct {
	tar.Header
	content string
}

func layerOf(t *testing.T, entries ...layerEntry) v1.Layer {
	t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, e := range entries {
		e.Size = int64(len(e.content))
		check(t, archive.WriteHeader(&e.Header))
		_, err := io.WriteString(archive, e.content)
		check(t, err)
	}
	check(t, archive.Close())
	return uncompressed(layer.Bytes())
}

func uncompressed(layer []byte) v1.Layer {
	return static.NewLayer(layer, types.DockerUncompressedLayer)
}

// image labels the stand-in with its reference, since the suite tells two tags of one image apart by their IDs.
func (s standIn) image(t *testing.T, reference string) v1.Image {
	t.Helper()
	s.config.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	s.config.Labels = map[string]string{"stand-in-for": reference}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: s.config,
	})
	check(t, err)
	image, err = mutate.AppendLayers(image, s.layers...)
	check(t, err)
	return image
}

// suiteImages returns the images that the suite names in its own registry, each with the last part of its name.
func suiteImages(t *testing.T, suite string) map[string]string {
	t.Helper()
	images := map[string]string{}
	list := command{args: []string{filepath.Join(suite, "e2e.test"), "--list-images"}}.run(t).ok(t)
	for reference := range strings.FieldsSeq(list) {
		if strings.HasPrefix(reference, suiteRegistry+"/") {
			images[reference], _, _ = strings.Cut(path.Base(reference), ":")
		}
	}
	return images
}

// serveStandIns starts a registry on every address of the test's network namespace. It returns the port,
// and the references that it stands in for.
func serveStandIns(t *testing.T, suite string) (port int, served []string) {
	t.Helper()
	server := httptest.NewUnstartedServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	listener, err := net.Listen("tcp4", ":0")
	check(t, err)
	check(t, server.Listener.Close())
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
	port = listener.Addr().(*net.TCPAddr).Port

	standIns, images := standInsOf(t, suite), suiteImages(t, suite)
	for _, reference := range slices.Sorted(maps.Keys(images)) {
		s, needed := standIns[images[reference]]
		if !needed {
			continue
		}
		local, err := name.ParseReference(fmt.Sprint("127.0.0.1:", port, strings.TrimPrefix(reference, suiteRegistry)))
		check(t, err)
		check(t, remote.Write(local, s.image(t, reference)))
		served = append(served, reference)
	}
	return port, served
}

// pullImages has the workers pull images beforehand, so that unpacking them counts against no test's time limit.
func pullImages(t *testing.T, c *cluster, references []string) {
	t.Helper()
	const pull = "/opt/slipway/bin/ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d "
	for _, h := range c.hosts(t, "compute") {
		for _, reference := range references {
			h.sh(t, pull+quote(reference)).ok(t)
		}
	}
}
