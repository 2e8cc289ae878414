//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const hostedServices = `services:
  router: {subdomain: apps.test}
  registry: {}
  metrics: {}
  volumes:
    persistent:
      notes: {size: 1Gi, claim: default/notes, hostPath: {host: compute-1, path: /srv/notes}}
`

func TestHostedServices(t *testing.T) {
	c := newSite(t).cluster(t, "hosted", localSpec(1, 1)+"  infra: {roles: [infra], count: 1}\n")
	if !c.step(t, "up", func(t *testing.T, c *cluster) {
		c.configure(t, hostedServices)
		c.up(t)
		c.wantEmptyPlan(t)
		c.importImage(t, "compute-1", "infra-1")
	}) {
		return
	}
	c.step(t, "from push to ingress", fromPushToIngress)
	c.step(t, "charts and manifests", chartsAndManifests)
	c.step(t, "pod network modes", podNetworkModes)
	c.step(t, "deep status", func(t *testing.T, c *cluster) {
		wantText(t, c.slipway(t, "status", "--deep").ok(t), "each of 3 nodes", "every router served", "slipway-registry/registry", "All is well")
	})
	c.step(t, "the only infra host is replaced", func(t *testing.T, c *cluster) {
		before := c.kubectl(t, "-n", "slipway-registry", "get", "service", "registry", "-o", "jsonpath={.metadata.uid}")
		c.kubectl(t, "delete", "namespace", "red", "blue", "green", "--ignore-not-found", "--wait=false").ok(t)
		// The registry's claim is on the host's own disk, and goes with it.
		c.kubectl(t, "-n", "slipway-registry", "delete", "pvc", "registry", "--wait=false").ok(t)
		c.slipway(t, "node", "replace", "infra-1", "--yes", "--evict-bare-pods").ok(t)
		c.wantNodes(t, "compute-1", "infra-1", "master-1")
		after := c.kubectl(t, "-n", "slipway-registry", "get", "service", "registry", "-o", "yaml")
		wantText(t, after.ok(t), before.ok(t))
		c.healthy(t)
	})
	c.step(t, "turned off", func(t *testing.T, c *cluster) {
		c.configure(t, "")
		c.slipway(t, "up").fails(t, "--yes")
		c.up(t, "--yes")
		if left := c.kubectl(t, "get", "deployments", "-A", "-o", "name").ok(t); strings.Contains(left, "/registry") || strings.Contains(left, "/router") || strings.Contains(left, "/metrics") {
			t.Errorf("not pruned:\n%s", left)
		}
		wantText(t, c.kubectl(t, "get", "pvc", "-A", "-o", "name").ok(t), "/registry", "/notes")
		c.wantEmptyPlan(t)
	})
}

func fromPushToIngress(t *testing.T, c *cluster) {
	login := decode[struct{ Data map[string][]byte }](t, c.kubectl(t, "get", "-n", "slipway-registry", "secret", "registry-login", "-o", "json").ok(t)).Data
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(login["ca.crt"])
	address := decode[struct{ Registry string }](t, c.slipway(t, "status", "-o", "json").ok(t)).Registry
	image, err := name.ParseReference(address + "/team/hello:1")
	check(t, err)
	// A connection that kube-proxy sent to a pod just deleted stays there, and would wait for two minutes.
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	trust := remote.WithTransport(&http.Transport{DialContext: dialer.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}})
	auth := remote.WithAuth(&authn.Basic{Username: string(login["username"]), Password: string(login["password"])})
	if err := remote.Write(image, busyboxImage(t), trust); err == nil || !strings.Contains(err.Error(), "401") && !strings.Contains(err.Error(), "UNAUTHORIZED") {
		t.Errorf("a push without a login gave %v", err)
	}
	check(t, remote.Write(image, busyboxImage(t), trust, auth))

	nodesOnlyPull(t, c, address, trust)

	c.apply(t, strings.ReplaceAll(readFile(t, "testdata/hello.yaml"), "IMAGE", image.String()))
	c.kubectl(t, "rollout", "status", "deployment/hello", "--timeout=2m").ok(t)
	infra, _, _ := net.SplitHostPort(address)
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "hello.apps.test"}}}
	for _, scheme := range []string{"http://", "https://"} {
		eventually(t, time.Minute, "the Ingress answers "+scheme, func() error { return wantPage(client, scheme+infra, "hello.apps.test", "hello") })
	}
	eventually(t, 2*time.Minute, "kubectl top shows the pod", func() error {
		r := c.kubectl(t, "top", "pods", "-l", "app=hello")
		if !strings.Contains(r.stdout, "hello-") {
			return fmt.Errorf("it says %s%s", r.stdout, r.stderr)
		}
		return nil
	})
	wantText(t, c.host(t, "compute-1").sh(t, "cat /srv/notes/index.html").ok(t), "hello")

	c.kubectl(t, "delete", "-n", "slipway-registry", "pods", "--all").ok(t)
	eventually(t, time.Minute, "the new registry pod has the image", func() error {
		_, err := remote.Head(image, trust, auth)
		return err
	})
	// Its pull policy is Always, so a new pod asks the registry again.
	c.kubectl(t, "rollout", "restart", "deployment/hello").ok(t)
	c.kubectl(t, "rollout", "status", "deployment/hello", "--timeout=2m").ok(t)
}

// nodesOnlyPull tries a node's own login, at the registry's outside address and wherever containerd uses it.
func nodesOnlyPull(t *testing.T, c *cluster, address string, trust remote.Option) {
	h := c.host(t, "compute-1")
	config := h.sh(t, "cat /etc/containerd/certs.d/registry.slipway-registry.svc:5000/hosts.toml").ok(t)
	login := regexp.MustCompile(`Basic ([\w+/=]+)`).FindStringSubmatch(config)[1]
	image, err := name.ParseReference(address + "/team/hello:1")
	check(t, err)
	auth := remote.WithAuth(authn.FromConfig(authn.AuthConfig{Auth: login}))
	if remote.Write(image, imageOf(t, make([]byte, 1024)), trust, auth) == nil {
		t.Fatal("a node's login overwrites an image")
	}
	server := regexp.MustCompile(`https://[\d.:]+`).FindString(config)
	status := func(method, path string) string {
		const curl = "curl -sk -o /dev/null -w '%%{http_code}' -H 'Authorization: Basic %s' -X %s %s/v2/%s"
		return h.sh(t, fmt.Sprintf(curl, login, method, server, path)).ok(t)
	}
	read, write := status("GET", "team/hello/tags/list"), status("POST", "team/hello/blobs/uploads/")
	if read != "200" || write != "405" {
		t.Errorf("at %s a node's login gets %s for a read, and %s for a push", server, read, write)
	}
}

func wantPage(client *http.Client, url, site, text string) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Host = site
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if page, _ := io.ReadAll(response.Body); strings.TrimSpace(string(page)) != text {
		return fmt.Errorf("%s: %s", response.Status, page)
	}
	return nil
}

func chartsAndManifests(t *testing.T, c *cluster) {
	chart, err := filepath.Abs("testdata/chart")
	check(t, err)
	helm := func(args ...string) string {
		return command{args: append([]string{os.Getenv(helmEnv), "--kubeconfig", c.kubeconfig()}, args...)}.run(t).ok(t)
	}
	helm("install", "by-hand", chart, "--set", "greeting=ahoy", "--wait")
	wantText(t, c.kubectl(t, "logs", "deployment/by-hand").ok(t), "ahoy")

	writeFile(t, filepath.Join(c.dir, "own.yaml"), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: own}\ndata: {key: value}\n")
	c.configure(t, hostedServices+"  manifests: [own.yaml]\n  charts:\n"+
		"    from-spec: {path: "+chart+", values: {greeting: welcome, data: true}}")
	c.up(t)
	wantText(t, c.kubectl(t, "logs", "deployment/from-spec").ok(t), "welcome")
	c.kubectl(t, "get", "configmap", "own").ok(t)
	c.wantEmptyPlan(t)

	c.edit(t, "welcome", "again")
	c.slipway(t, "up").fails(t, "Helm release default/from-spec", "--yes")
	c.up(t, "--yes")

	c.apply(t, "{apiVersion: example.test/v1, kind: Greeting, metadata: {name: kept}}")
	c.configure(t, hostedServices)
	wantText(t, c.slipway(t, "plan").ok(t), "keep PersistentVolumeClaim", "keep CustomResourceDefinition")
	c.up(t, "--yes")
	c.kubectl(t, "get", "greeting/kept", "pvc/from-spec").ok(t)
	c.kubectl(t, "get", "deployment", "from-spec").fails(t, "NotFound")
	if releases := helm("list", "--short"); releases != "by-hand" {
		t.Errorf("the releases are %q, want only the one that Slipway did not install", releases)
	}
	c.kubectl(t, "get", "configmap", "own").fails(t, "NotFound")
}

// tenant starts a web server named site in a new namespace, whose very first act is to try an address.
func tenant(t *testing.T, c *cluster, namespace, node, first string) (address string) {
	t.Helper()
	c.apply(t, strings.NewReplacer("NAMESPACE", namespace, "NODE", node, "FIRST", first).Replace(readFile(t, "testdata/tenant.yaml")))
	c.kubectl(t, "wait", "-n", namespace, "pod/site", "--for=condition=Ready", "--timeout=1m").ok(t)
	return c.kubectl(t, "get", "-n", namespace, "pod/site", "-o", "jsonpath={.status.podIP}").ok(t)
}

func podNetworkModes(t *testing.T, c *cluster) {
	reaches := func(namespace, address string) error {
		return c.kubectl(t, "exec", "-n", namespace, "site", "--", "timeout", "2", "wget", "-qO-", "http://"+address+":8080/").err()
	}
	closed := func(namespace, address string) error {
		if reaches(namespace, address) == nil {
			return fmt.Errorf("%s reaches %s", namespace, address)
		}
		return nil
	}
	red := tenant(t, c, "red", "compute-1", "127.0.0.1")
	blue := tenant(t, c, "blue", "infra-1", red)
	eventually(t, 30*time.Second, "blue reaches red in a flat network", func() error { return reaches("blue", red) })
	c.apply(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: shut, namespace: red}, spec: {podSelector: {}}}")
	eventually(t, 30*time.Second, "a NetworkPolicy is enforced", func() error { return closed("blue", red) })
	c.kubectl(t, "delete", "-n", "red", "networkpolicy", "shut").ok(t)
	eventually(t, 30*time.Second, "the policy is lifted", func() error { return reaches("blue", red) })

	c.configure(t, hostedServices+"kubernetes: {podNetwork: multitenant}")
	c.up(t, "--yes")
	c.wantEmptyPlan(t)
	check(t, closed("blue", red))
	check(t, closed("red", blue))
	check(t, reaches("red", "site.red.svc.cluster.local"))

	// A new namespace on the same node, with no `up`.
	green := tenant(t, c, "green", "compute-1", red)
	check(t, closed("green", red))
	check(t, closed("red", green))
	if log := c.kubectl(t, "logs", "-n", "green", "site").ok(t); log != "first try: closed" {
		t.Errorf("the new pod says %q", log)
	}
	c.kubectl(t, "label", "namespace", "green", "slipway/global=true").ok(t)
	eventually(t, 30*time.Second, "a global namespace reaches another", func() error { return reaches("green", blue) })
	check(t, reaches("blue", green))
	check(t, closed("blue", red))
	for _, h := range c.hosts(t) {
		if n := h.sh(t, "systemctl show -P NRestarts slipway-tenants").ok(t); n != "0" {
			t.Errorf("slipway-tenants has exited %s times on %s", n, h.name)
		}
	}
}
