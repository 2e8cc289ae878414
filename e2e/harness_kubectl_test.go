//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func (c *cluster) kubeconfig() string { return filepath.Join(c.dir, "kubeconfig") }

// apiClient returns a client with the present kubeconfig, and the API's URL. A timeout of 0 is none.
func (c *cluster) apiClient(t *testing.T, timeout time.Duration) (client *http.Client, server string) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig())
	check(t, err)
	config.Timeout = timeout
	client, err = rest.HTTPClientFor(config)
	check(t, err)
	return client, config.Host
}

func (c *cluster) kubectlCommand(args ...string) command {
	return command{args: append([]string{os.Getenv(kubectlEnv)}, args...),
		env: []string{"KUBECONFIG=" + c.kubeconfig(), "KUBECACHEDIR=" + filepath.Join(c.dir, "kubectl-cache")}}
}

func (c *cluster) kubectl(t *testing.T, args ...string) result {
	t.Helper()
	return c.kubectlCommand(args...).run(t)
}

func (c *cluster) apply(t *testing.T, manifest string) {
	t.Helper()
	cmd := c.kubectlCommand("apply", "-f", "-")
	cmd.stdin = manifest
	cmd.run(t).ok(t)
}

// inPod runs a script in a pod of the test image.
func (c *cluster) inPod(t *testing.T, pod, script string) result {
	t.Helper()
	return c.kubectl(t, "exec", pod, "--", "sh", "-ec", script)
}

// A readiness is a Node's Ready condition.
type readiness struct{ Type, Status, LastTransitionTime string }

func (c *cluster) nodes(t *testing.T) map[string]readiness {
	t.Helper()
	list := decode[struct {
		Items []struct {
			Metadata struct{ Name string }
			Status   struct{ Conditions []readiness }
		}
	}](t, c.kubectl(t, "get", "nodes", "-o", "json").ok(t))
	nodes := map[string]readiness{}
	for _, node := range list.Items {
		nodes[node.Metadata.Name] = readiness{}
		for _, condition := range node.Status.Conditions {
			if condition.Type == "Ready" {
				nodes[node.Metadata.Name] = condition
			}
		}
	}
	return nodes
}

// wantReady does not wait, since `up` has done that.
func (c *cluster) wantReady(t *testing.T, count int) {
	t.Helper()
	nodes := c.nodes(t)
	if len(nodes) != count {
		t.Errorf("want %d nodes, have %v", count, nodes)
	}
	for node, ready := range nodes {
		if ready.Status != "True" {
			t.Errorf("%s is not Ready: %+v", node, ready)
		}
	}
}

// deployWeb runs testdata/web.yaml, with one pod on each of the hosts, which must be all that take workloads.
func (c *cluster) deployWeb(t *testing.T, hosts ...string) {
	t.Helper()
	c.importImage(t, hosts...)
	c.apply(t, strings.ReplaceAll(readFile(t, "testdata/web.yaml"), "REPLICAS", strconv.Itoa(len(hosts))))
	c.kubectl(t, "rollout", "status", "deployment/web", "--timeout=2m").ok(t)
}

// wantWeb waits until a pod reaches the Service of deployWeb by name.
func (c *cluster) wantWeb(t *testing.T) {
	t.Helper()
	eventually(t, 2*time.Minute, "the web Service answers a pod", func() error {
		return c.inPod(t, "deployment/web", "timeout 5 wget -qO- http://web/name | grep ^web-").err()
	})
}

func busyboxImage(t *testing.T) v1.Image { return imageOf(t, busyboxLayer(t)) }

func imageOf(t *testing.T, layer []byte) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH,
		RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: []string{"PATH=/bin:/usr/bin"}}})
	check(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(layer, types.DockerUncompressedLayer))
	check(t, err)
	return image
}

// importImage gives the hosts the image slipway.invalid/busybox:test.
func (c *cluster) importImage(t *testing.T, hosts ...string) {
	t.Helper()
	var archive strings.Builder
	check(t, tarball.Write(name.MustParseReference("slipway.invalid/busybox:test"), busyboxImage(t), &archive))
	for _, host := range hosts {
		c.startWithInput(t, archive.String(), "ssh", host, "--", "sudo /opt/slipway/bin/ctr -n k8s.io images import --local -").wait().ok(t)
	}
}

func busyboxLayer(t *testing.T) []byte {
	t.Helper()
	path, err := exec.LookPath("busybox")
	if err != nil {
		t.Fatalf("%v: install busybox-static", err)
	}
	var layer bytes.Buffer
	archive, program := tar.NewWriter(&layer), readFile(t, path)
	check(t, archive.WriteHeader(&tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}))
	check(t, archive.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))}))
	_, err = archive.Write([]byte(program))
	check(t, err)
	link := func(name, target string) {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777}))
	}
	for applet := range strings.FieldsSeq(command{args: []string{path, "--list"}}.run(t).ok(t)) {
		if applet != "busybox" {
			link("bin/"+applet, "busybox")
		}
	}
	// With these, a pod that mounts its host's /usr can run the host's curl.
	link("lib", "usr/lib")
	link("lib64", "usr/lib64")
	check(t, archive.Close())
	return layer.Bytes()
}
