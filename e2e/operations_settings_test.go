//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// prometheusEnv names the program, which the Makefile installs.
const prometheusEnv = "SLIPWAY_TEST_PROMETHEUS"

// TestOperationsSettings configures each component through cluster.yaml alone.
func TestOperationsSettings(t *testing.T) {
	t.Setenv("SITE_TOKEN", "a token that no log may hold")
	c := newSite(t).cluster(t, "settings", readFile(t, "testdata/operations/settings.yaml"))
	writeFile(t, filepath.Join(c.dir, "audit.yaml"),
		"apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n")
	if !c.step(t, "up", func(t *testing.T, c *cluster) {
		c.up(t)
		c.wantEmptyPlan(t)
		c.importImage(t, "compute-1", "gpu-1")
		c.apply(t, readFile(t, "testdata/operations/pods.yaml"))
		c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "pod/plain", "pod/special").ok(t)
	}) {
		return
	}
	c.step(t, "configs, flags and files", configsFlagsAndFiles)
	c.step(t, "a runtime on one pool", runtimeOnOnePool)
	c.step(t, "a wrong containerd setting", wrongContainerdSetting)
	c.step(t, "an edit is named", editIsNamed)
	c.step(t, "stub zones and a bad Corefile", stubZones)
	c.step(t, "a private registry and Prometheus", privateRegistry)
	c.step(t, "an issuer for outsiders", outsideIssuer)
	c.step(t, "tools and journals", toolsAndJournals)
	// It comes last, since its image arrived after the kubelet's first try.
	c.step(t, "a static pod", func(t *testing.T, c *cluster) {
		c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "pod/static-gpu-node").ok(t)
	})
}

// overlay writes a layer, and returns the flags that lay it over the cluster's spec.
func (c *cluster) overlay(t *testing.T, text string) []string {
	file := filepath.Join(c.dir, "overlay.yaml")
	writeFile(t, file, text)
	return []string{"-f", c.specFile(), "-f", file, "--yes"}
}

func configsFlagsAndFiles(t *testing.T, c *cluster) {
	master, worker := c.host(t, "master-1"), c.host(t, "compute-1")
	configz := c.kubectl(t, "get", "--raw", "/api/v1/nodes/compute-1/proxy/configz").ok(t)
	wantText(t, configz, `"containerLogMaxSize":"7Mi"`, `"maxPods":110`)
	wantText(t, worker.sh(t, "nft list tables").ok(t), "kube-proxy")
	// The pod "plain" names the second profile, and so would not have been scheduled without it.
	wantText(t, c.kubectl(t, "get", "pod", "plain", "-o", "jsonpath={.spec.schedulerName}").ok(t), "second")
	wantText(t, master.sh(t, "head -c 2000 /var/log/site-audit.log").ok(t), `"level":"Metadata"`)
	wantText(t, master.sh(t, "systemctl show -p ExecStart kube-apiserver").ok(t),
		"--runtime-config=api/alpha=false --runtime-config=api/beta=false")
	if worker.has(t, "/etc/site/audit.yaml") {
		t.Error("a worker has the API server's file")
	}
	wantText(t, worker.sh(t, "stat -c %a /etc/site/token; cat /etc/site/token").ok(t), "600", os.Getenv("SITE_TOKEN"))
	// The pod "plain" has the annotation for 8M.
	wantText(t, worker.sh(t, "tc qdisc").ok(t), "rate 8Mbit")
}

func runtimeOnOnePool(t *testing.T, c *cluster) {
	wantText(t, c.host(t, "gpu-1").sh(t, "cat /run/special-runc.log").ok(t), "create")
	c.apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: misplaced}, spec: {runtimeClassName: special,
		nodeName: compute-1, containers: [{name: a, image: "slipway.invalid/busybox:test"}]}}`)
	eventually(t, time.Minute, "the other pool refuses the class", func() error {
		return c.wantOutput(t, `no runtime for "special"`, "describe", "pod", "misplaced")
	})
	c.kubectl(t, "delete", "pod", "misplaced", "--force").ok(t)
}

// wantOutput fails unless kubectl prints a text.
func (c *cluster) wantOutput(t *testing.T, text string, args ...string) error {
	if r := c.kubectl(t, args...); !strings.Contains(r.stdout, text) {
		return fmt.Errorf("no %q in:\n%s%s", text, lastLines(r.stdout), r.stderr)
	}
	return nil
}

func wrongContainerdSetting(t *testing.T, c *cluster) {
	before := c.snapshot(t)
	const wrong = "settings: {containerd: {config: {plugins: {io.containerd.cri.v1.runtime: " +
		"{containerd: {default_runtime_name: absent}}}}}}"
	r := c.slipway(t, append([]string{"up"}, c.overlay(t, wrong)...)...)
	r.fails(t, "master-1", "no corresponding runtime configured", "its last good files are back")
	for _, changed := range c.snapshot(t).changedSince(before) {
		if !strings.HasPrefix(changed, "master-1: ") {
			t.Errorf("the change went on to %s", changed)
		}
	}
	log := readFile(t, regexp.MustCompile(`the log of this run is (\S+)`).FindStringSubmatch(r.stderr)[1])
	wantText(t, log, "systemctl restart containerd", `name="roll back"`, "took=")
	wantNoText(t, log, os.Getenv("SITE_TOKEN"), "PRIVATE KEY")
	c.wantEmptyPlan(t)
	c.healthy(t)
}

func editIsNamed(t *testing.T, c *cluster) {
	c.host(t, "compute-1").sh(t, "echo 'podPidsLimit: 77' >>/var/lib/kubelet/config.yaml").ok(t)
	c.kubectl(t, "-n", "kube-system", "label", "--overwrite", "service", "kube-dns", "k8s-app=x").ok(t)
	// The spec changes that same file on every node, which is no edit.
	r := c.up(t, "--yes", "--set", "settings.kubelet.maxPods=90")
	wantText(t, r.stderr, "-podPidsLimit: 77",
		"someone has edited /var/lib/kubelet/config.yaml on compute-1", "make it under settings.kubelet.config",
		"someone has edited Service kube-system/kube-dns", "make it under services.dns")
	wantNoText(t, r.stderr, "config.yaml on gpu-1")

	c.host(t, "compute-1").sh(t, "echo theirs >/etc/site/motd").ok(t)
	r = c.up(t, "--set", "settings.kubelet.maxPods=90")
	wantText(t, r.stderr, "-theirs", "make it under settings.files")
	wantNoText(t, c.up(t, "--yes").stderr, "someone has edited")
}

func stubZones(t *testing.T, c *cluster) {
	server := c.local(t).Subnet.Addr().Next().String() + ":5301"
	serveDNS(t, server, "198.18.0.77")
	good := "services: {dns: {stubZones: {Corp.Test.: ['" + server + "']}, " +
		"plugins: 'rewrite name api.site.test kubernetes.default.svc.cluster.local', corefile: '%s'}}"
	wantAnswers := func() {
		t.Helper()
		for name, address := range map[string]string{"db.corp.test.": "198.18.0.77", "api.site.test.": "10.96.0.1"} {
			eventually(t, 20*time.Second, name+" resolves", func() error {
				return c.inPod(t, "plain", "timeout 3 nslookup -type=a "+name+" | grep "+address).err()
			})
		}
	}
	c.up(t, c.overlay(t, fmt.Sprintf(good, ""))...)
	wantAnswers()

	// The second run finds nothing to apply, and must not take that for success.
	for range 2 {
		bad := c.overlay(t, fmt.Sprintf(good, "other.test {\n\n  nonsense\n\n  }"))
		c.slipway(t, append([]string{"up"}, bad...)...).fails(t, "Unknown directive 'nonsense'", "go on serving")
	}
	// Even pods that start anew must get the last good text.
	c.kubectl(t, "-n", "kube-system", "delete", "pods", "-l", "k8s-app=kube-dns").ok(t)
	wantAnswers()
	c.up(t, "--yes")
	c.wantEmptyPlan(t)
}

const registryPassword = `s3cret "pa$$"`

// privateRegistry has Prometheus come from a registry that demands a password, a header and a client certificate.
func privateRegistry(t *testing.T, c *cluster) {
	machine := c.local(t).Subnet.Addr().Next().String()
	cert, key := selfSigned(t, machine)
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	check(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert}
	config.ClientCAs = x509.NewCertPool()
	config.ClientCAs.AddCert(pair.Leaf)
	address := serveHTTP(t, machine, config, demandLogin(newRegistry(t, os.Getenv(prometheusEnv))))
	writeFile(t, filepath.Join(c.dir, "ca.pem"), "\ufeff"+strings.ReplaceAll(cert, "\n", "\r\n"))
	writeFile(t, filepath.Join(c.dir, "key.pem"), key)
	t.Setenv("REGISTRY_PASSWORD", registryPassword)

	before := c.snapshot(t)
	r := c.up(t, append(c.overlay(t, fmt.Sprintf(`settings: {registries: {access: {%q: {
		ca: ca.pem, clientCertificate: {fromFile: ca.pem}, clientKey: {fromFile: key.pem},
		user: puller, password: {fromEnv: REGISTRY_PASSWORD}, headers: {X-Site: {fromEnv: SITE_TOKEN}}}}}}`, address)),
		"--verbose")...)
	wantText(t, r.stderr, `msg=script host=compute-1 name="move files into place"`)
	for _, changed := range c.snapshot(t).changedSince(before) {
		if !strings.Contains(changed, ": /") {
			t.Errorf("%s has restarted", changed)
		}
	}
	prometheusScrapesAll(t, c, address+"/site/app:1")
	plan := c.slipway(t, "plan").ok(t)
	for _, secret := range []string{registryPassword, encode("puller:" + registryPassword), os.Getenv("SITE_TOKEN")} {
		wantNoText(t, plan+r.stderr, secret)
	}
	c.up(t, "--yes")
}

// demandLogin works as Docker Hub and Harbor do: the password is good only for getting a token.
func demandLogin(images http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case r.Header.Get("X-Site") != os.Getenv("SITE_TOKEN"):
			http.Error(w, "no header", http.StatusForbidden)
		case r.URL.Path == "/token" && user == "puller" && password == registryPassword:
			_, _ = fmt.Fprint(w, `{"token": "good"}`)
		case r.Header.Get("Authorization") == "Bearer good":
			images.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="site"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

func prometheusScrapesAll(t *testing.T, c *cluster, image string) {
	replacements := []string{"IMAGE", image}
	for _, m := range c.machines(t) {
		replacements = append(replacements, "$"+m.Name, m.Address)
	}
	c.apply(t, strings.NewReplacer(replacements...).Replace(readFile(t, "testdata/operations/prometheus.yaml")))
	c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "pod/prometheus").ok(t)
	type target struct{ ScrapeURL, Health, LastError string }
	eventually(t, time.Minute, "all 11 targets are up", func() error {
		r := c.inPod(t, "prometheus", "wget -qO- http://127.0.0.1:9090/api/v1/targets")
		if r.err() != nil {
			return r.err()
		}
		targets := decode[struct {
			Data struct{ ActiveTargets []target }
		}](t, r.stdout).Data.ActiveTargets
		for _, target := range targets {
			if target.Health != "up" {
				return fmt.Errorf("%+v", target)
			}
		}
		if len(targets) != 11 {
			return fmt.Errorf("the targets are %+v", targets)
		}
		return nil
	})
	c.kubectl(t, "delete", "pod", "prometheus").ok(t)
}

func outsideIssuer(t *testing.T, c *cluster) {
	endpoint := c.healthy(t).Endpoint
	oldToken := c.kubectl(t, "create", "token", "default").ok(t)
	fetch := func(path string) result { return here(t, "curl -skf "+endpoint+path) }
	if fetch("/openid/v1/jwks").err() == nil {
		t.Error("the keys are open before the spec asks for that")
	}
	c.up(t, "--yes", "--set", "api.serviceAccountIssuer="+endpoint)
	discovery := decode[map[string]any](t, fetch("/.well-known/openid-configuration").ok(t))
	if discovery["issuer"] != endpoint || discovery["jwks_uri"] != endpoint+"/openid/v1/jwks" {
		t.Errorf("the discovery document is %v", discovery)
	}
	wantText(t, fetch("/openid/v1/jwks").ok(t), `"kty"`)
	if fetch("/version").err() == nil {
		t.Error("another path is open too")
	}
	newToken := c.kubectl(t, "create", "token", "default").ok(t)
	c.up(t, "--yes")
	for _, token := range []string{oldToken, newToken} {
		command{args: []string{"curl", "-skf", "-H", "@-", endpoint + "/api"}, stdin: "Authorization: Bearer " + token}.
			run(t).ok(t)
	}
	c.wantEmptyPlan(t)
}

func toolsAndJournals(t *testing.T, c *cluster) {
	// gpu-node is the Node of the host gpu-1.
	if r := c.ssh(t, "gpu-node", "crictl pods"); !strings.Contains(r.ok(t), "special") || r.stderr != "" {
		t.Errorf("crictl says %s%s", r.stdout, r.stderr)
	}
	wantText(t, c.ssh(t, "master-1", "etcdctl member list").ok(t), "started, master-1")
	c.ssh(t, "master-1", "ETCDCTL_CACERT=/etc/kubernetes/pki/etcd/ca.crt etcdctl snapshot save /tmp/snapshot").ok(t)
	wantText(t, c.slipway(t, "status", "--limit", "gpu-node").ok(t), "compute-1 is outside --limit")
	wantNoText(t, c.slipway(t, "plan", "--limit", "gpu-node").ok(t), "gpu-1 is outside --limit")

	lines := strings.Split(c.slipway(t, "logs", "gpu-node", "containerd", "-n", "3").ok(t), "\n")
	if len(lines) != 3 || !strings.HasPrefix(lines[0], "gpu-1: 20") {
		t.Errorf("got %q", lines)
	}
	wantText(t, c.slipway(t, "logs", "--role", "worker", "kubelet", "--since", "1h").ok(t), "compute-1: ", "gpu-1: ")
	following := c.start(t, "logs", "--role", "worker", "-f", "-o", "json")
	eventually(t, 30*time.Second, "a new line is followed", func() error {
		c.host(t, "compute-1").sh(t, "echo marker | systemd-cat").ok(t)
		if !regexp.MustCompile(`\{"host":"compute-1","line":".*: marker"}`).MatchString(following.stdout.String()) {
			return fmt.Errorf("it prints %s", lastLines(following.stdout.String()))
		}
		return nil
	})
	following.stop(t, os.Interrupt).ok(t)
	eventually(t, 10*time.Second, "journalctl ends", func() error {
		return c.host(t, "compute-1").sh(t, "! pgrep -x journalctl").err()
	})
}
