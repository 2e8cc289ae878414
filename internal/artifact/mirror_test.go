package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"slipway/internal/release"
	"slipway/internal/spec"
)

const kubeletPath = "/k8s/release/v1.34.3/bin/linux/amd64/kubelet"

func upstream() release.Release { return release.Release{Kubernetes: "1.34.3", Source: spec.Upstream} }

// A mirror stands in for every upstream host. Its names and layouts are written out apart from
// the catalog, as each project's release scripts make them.
type mirror struct {
	*httptest.Server
	mu       sync.Mutex
	files    map[string][]byte
	requests []string
	// intercept may answer a request in the mirror's place.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newMirror(t testing.TB) *mirror {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	m := &mirror{files: map[string][]byte{}}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.requests = append(m.requests, strings.TrimSpace(r.URL.Path+" "+r.Header.Get("Range")))
		file, found := m.files[r.URL.Path]
		intercept := m.intercept
		m.mu.Unlock()
		switch {
		case intercept != nil && intercept(w, r):
		case found:
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file))
		case strings.HasPrefix(r.URL.Path, "/v2/"):
			images.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(m.Close)
	// A request for a host that has no mirror ends here too, and fails without leaving this machine.
	t.Setenv("HTTPS_PROXY", m.URL)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	for _, arch := range []string{"amd64", "arm64"} {
		m.publish(arch)
	}
	m.publishKube("darwin", "arm64", "kubectl")
	m.publishImage(t, "ghcr/flannel-io/flannel:v"+upstream().Version(release.Flannel), "opt/bin/flanneld", "amd64", "arm64")
	m.publishImage(t, "k8s/pause:"+upstream().Version(release.Pause), "pause", "amd64", "arm64")
	m.publishImage(t, "k8s/coredns/coredns:v"+upstream().Version(release.CoreDNS), "coredns", "amd64", "arm64")
	for component, repo := range map[string]string{
		release.Traefik: "hub/library/traefik:v", release.Registry: "hub/library/registry:",
		release.MetalLBController: "quay/metallb/controller:v", release.MetalLBSpeaker: "quay/metallb/speaker:v",

		release.Busybox:   "k8s/e2e-test-images/busybox:",
		release.LocalPath: "hub/rancher/local-path-provisioner:v", release.MetricsServer: "k8s/metrics-server/metrics-server:v",

		release.AWSController:       "k8s/provider-aws/cloud-controller-manager:v",
		release.AWSDisks:            "ecr/ebs-csi-driver/aws-ebs-csi-driver:v",
		release.GCEController:       "k8s/cloud-provider-gcp/cloud-controller-manager:v",
		release.GCEDisks:            "k8s/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver:v",
		release.OpenStackController: "k8s/provider-os/openstack-cloud-controller-manager:v",
		release.OpenStackDisks:      "k8s/provider-os/cinder-csi-plugin:v",
		release.CSIProvisioner:      "k8s/sig-storage/csi-provisioner:v",
		release.CSIAttacher:         "k8s/sig-storage/csi-attacher:v",
		release.CSIResizer:          "k8s/sig-storage/csi-resizer:v",
		release.CSIRegistrar:        "k8s/sig-storage/csi-node-driver-registrar:v",
	} {
		m.publishImage(t, repo+upstream().Version(component), component, "amd64", "arm64")
	}
	m.publishHelm("darwin", "arm64")
	m.requests = nil
	return m
}

func (m *mirror) publish(arch string) {
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl"} {
		m.publishKube("linux", arch, program)
	}
	m.publishHelm("linux", arch)
	add := func(repo, component, file, sums string, content []byte) {
		version := strings.NewReplacer("$V", upstream().Version(component), "$A", arch)
		base := version.Replace("/gh/" + repo + "/releases/download/v$V/")
		file, sums = version.Replace(file), base+version.Replace(sums)
		m.files[base+file] = content
		m.files[sums] = fmt.Appendf(m.files[sums], "%x  %s\n", sha256.Sum256(content), file)
	}
	etcd := "etcd-v" + upstream().Version(release.Etcd) + "-linux-" + arch
	add("etcd-io/etcd", release.Etcd, etcd+".tar.gz", "SHA256SUMS", tgz(arch, etcd+"/Documentation/etcd", etcd+"/etcdctl", etcd+"/etcdutl", etcd+"/etcd"))
	add("containerd/containerd", release.Containerd, "containerd-static-$V-linux-$A.tar.gz", "containerd-static-$V-linux-$A.tar.gz.sha256sum",
		tgz(arch, "bin/ctr", "bin/containerd-stress", "bin/containerd", "bin/containerd-shim-runc-v2"))
	add("opencontainers/runc", release.Runc, "runc.$A", "runc.sha256sum", program("runc", arch))
	add("containernetworking/plugins", release.CNI, "cni-plugins-linux-$A-v$V.tgz", "cni-plugins-linux-$A-v$V.tgz.sha256",
		tgz(arch, "./LICENSE", "./portmap", "./bridge", "./loopback", "./host-local", "./bandwidth"))
	add("kubernetes-sigs/cri-tools", release.Crictl, "crictl-v$V-linux-$A.tar.gz",
		"crictl-v$V-linux-$A.tar.gz.sha256", tgz(arch, "crictl"))
	add("cloudnativelabs/kube-router", release.KubeRouter, "kube-router_$V_linux_$A.tar.gz", "checksums.txt", tgz(arch, "README.md", "kube-router"))
	add("coredns/coredns", release.NameServer, "coredns_$V_linux_$A.tgz", "coredns_$V_linux_$A.tgz.sha256", tgz(arch, "coredns"))
}

func (m *mirror) publishHelm(os, arch string) {
	name := "helm-v" + upstream().Version(release.Helm) + "-" + os + "-" + arch + ".tar.gz"
	content := tgz(arch, os+"-"+arch+"/LICENSE", os+"-"+arch+"/helm")
	m.files["/helm/"+name] = content
	m.files["/helm/"+name+".sha256sum"] = fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(content), name)
}

func (m *mirror) publishKube(os, arch, name string) {
	path := "/k8s/release/v1.34.3/bin/" + os + "/" + arch + "/" + name
	m.files[path] = program(name, arch)
	m.files[path+".sha256"] = fmt.Appendf(nil, "%x", sha256.Sum256(m.files[path]))
}

// publishImage pushes an index or, for one architecture, a plain image. The file is in both of
// its layers, and only the upper one has the right content.
func (m *mirror) publishImage(t testing.TB, tag, file string, arches ...string) {
	ref, err := name.ParseReference(m.Listener.Addr().String() + "/" + tag)
	must(t, err)
	var index v1.ImageIndex = empty.Index
	for _, arch := range arches {
		img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}})
		must(t, err)
		img, err = mutate.AppendLayers(img, layer(t, tgz("old", file)), layer(t, tgz(arch, file)))
		must(t, err)
		if len(arches) == 1 {
			must(t, remote.Write(ref, img))
			return
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	must(t, remote.WriteIndex(ref, index))
}

func layer(t testing.TB, content []byte) v1.Layer {
	l, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
	must(t, err)
	return l
}

func (m *mirror) cache(dir string) *Cache { return cacheAt(dir, m.URL) }

func cacheAt(dir, base string) *Cache {
	return New(Options{Dir: dir, Mirrors: map[string]string{
		"https://dl.k8s.io": base + "/k8s", "https://github.com": base + "/gh",
		"registry.k8s.io": base + "/k8s", "ghcr.io": base + "/ghcr",
		"docker.io": base + "/hub", "https://get.helm.sh": base + "/helm",
		"quay.io": base + "/quay", "https://proxy.golang.org": base + "/go",
		"public.ecr.aws": base + "/ecr",
	}})
}

func (m *mirror) setIntercept(f func(http.ResponseWriter, *http.Request) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.intercept = f
}

// count says how often a path, with its range if it had one, was asked for.
func (m *mirror) count(request string) (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.requests {
		if r == request {
			n++
		}
	}
	return n
}

// program makes content that tells which file it is.
func program(path, arch string) []byte {
	return bytes.Repeat([]byte(path[strings.LastIndex(path, "/")+1:]+" for "+arch+"\n"), 1000)
}

func tgz(arch string, paths ...string) []byte {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	archive := tar.NewWriter(zip)
	for _, path := range paths {
		content := program(path, arch)
		if strings.Contains(path, "Documentation") {
			content = []byte("not a program")
		}
		_ = archive.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(content))})
		_, _ = archive.Write(content)
	}
	_ = archive.Close()
	_ = zip.Close()
	return out.Bytes()
}

// everything leaves out the definitions, since no stand-in can have their hash.
func everything(arches ...string) (refs []Ref) {
	for _, component := range slices.DeleteFunc(upstream().Components(), release.IsDefinitions) {
		for _, arch := range arches {
			refs = append(refs, Ref{component, arch})
		}
	}
	return refs
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func read(t *testing.T, c *Cache, f File) []byte {
	t.Helper()
	blob, err := c.Open(f)
	must(t, err)
	content, err := io.ReadAll(blob)
	must(t, err)
	must(t, blob.Close())
	return content
}
