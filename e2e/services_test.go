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
	c.configure(t, hostedServices+"  manifests: [own.yaml]\n  charts:\n    from-spec: {path: "+chart+", values: {greeting: welcome}}")
	c.up(t)
	wantText(t, c.kubectl(t, "logs", "deployment/from-spec").ok(t), "welcome")
	c.kubectl(t, "get", "configmap", "own").ok(t)
	c.wantEmptyPlan(t)

	c.configure(t, hostedServices)
	c.up(t, "--yes")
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
