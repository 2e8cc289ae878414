//go:build e2e

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The last is the worker that joins later.
var benchHosts = []string{"master-1", "master-2", "master-3", "compute-1", "compute-2", "compute-3"}

// A track is fresh hosts, at the addresses that they always get, and the files captured from one install on such hosts.
type track struct {
	rack
	*cluster
	captured, version string
}

func newTrack(t *testing.T, captured, version string) track {
	r := newRack(t, benchHosts...)
	k := track{r, r.cluster(t, "pools: {master: {roles: [control-plane, etcd]}, compute: {roles: [worker]}}\n"), captured, version}
	k.list(t, 5)
	for _, h := range r.servers {
		// Or sudo would ask DNS for it, at every call that the peers make.
		h.sh(t, "echo "+h.address+" "+h.name+" >>/etc/hosts").ok(t)
	}
	return k
}

// list puts so many of the hosts in the spec.
func (k track) list(t *testing.T, n int) {
	hosts := "hosts:\n"
	for _, host := range benchHosts[:n] {
		hosts += fmt.Sprintf("  %s: {pool: %s, address: %s}\n", host, strings.Split(host, "-")[0], k.servers[host].address)
	}
	k.configure(t, hosts)
}

func (k track) addresses(hosts []string) string {
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, k.servers[host].address)
	}
	return strings.Join(addresses, " ")
}

func (k track) script(t *testing.T, file string, workers []string, env string, args ...string) *process {
	path, err := filepath.Abs("testdata/bench/" + file)
	check(t, err)
	return command{args: append([]string{"bash", "-c", `for verb in $1; do bash "$0" "$verb" "${@:2}" || exit; done`, path}, args...), dir: k.captured, env: []string{env,
		"MASTERS=" + k.addresses(benchHosts[:3]), "WORKERS=" + k.addresses(workers), "KUBECTL=" + os.Getenv(kubectlEnv), "VERSION=" + k.version,
		"MEMBERS=" + k.fill("master-1=https://${master-1}:2380,master-2=https://${master-2}:2380,master-3=https://${master-3}:2380")}}.start(t)
}

func (s samples) clusters(t *testing.T) {
	captured := t.TempDir()
	var version string
	if !t.Run("capture", func(t *testing.T) { version = newTrack(t, captured, "").capture(t) }) {
		return
	}
	for range *runs {
		for _, side := range []struct {
			name string
			run  func(*testing.T, track)
		}{{"slipway", s.slipway}, {"floor", s.floor}, {"kubeadm", s.kubeadm}, {"bare-slipway", s.slipwayBare}, {"bare-kubeadm", s.kubeadmBare}} {
			t.Run(side.name, func(t *testing.T) { side.run(t, newTrack(t, captured, version)) })
		}
	}
}

func (s samples) slipway(t *testing.T, k track) {
	for _, h := range k.servers {
		here(t, fmt.Sprintf("runc --root %s exec %s tar -xPf - <%s/%s.software.tar", h.runcRoot, h.name, k.captured, h.address)).ok(t)
	}
	up := func() *process { return k.start(t, "up", "--timings") }
	settle(t)
	s.take(t, "slipway", up, func() { k.awaitNodes(t, 5) })
	t.Log((*k.runs)[0].stdout.String())
	settle(t)
	s.take(t, "slipway again", up, nil)
	s.take(t, "ansible ping", func() *process { return ansible(t, k.addresses(benchHosts[:5]), "", "ping") }, nil)
	k.list(t, 6)
	s.take(t, "slipway join", up, func() { k.awaitNodes(t, 6) })
	t.Log((*k.runs)[2].stdout.String())
}

func (s samples) floor(t *testing.T, k track) {
	k.script(t, "floor.sh", benchHosts[3:5], "", "place").wait().ok(t)
	settle(t)
	s.take(t, "floor", func() *process { return k.script(t, "floor.sh", benchHosts[3:5], "", "start") }, func() { k.awaitNodes(t, 5) })
}

func (s samples) kubeadm(t *testing.T, k track) {
	k.script(t, "kubeadm.sh", benchHosts[3:], "", "place").wait().ok(t)
	settle(t)
	s.take(t, "kubeadm", func() *process { return k.script(t, "kubeadm.sh", benchHosts[3:5], "", "start") }, func() { k.awaitNodes(t, 5) })
	settle(t)
	s.take(t, "kubeadm join", func() *process { return k.script(t, "kubeadm.sh", nil, "", "join", k.addresses(benchHosts[5:])) }, func() { k.awaitNodes(t, 6) })
}

func (s samples) slipwayBare(t *testing.T, k track) {
	settle(t)
	s.take(t, "slipway bare", func() *process { return k.start(t, "up", "--timings") }, func() { k.awaitService(t) })
	t.Log((*k.runs)[0].stdout.String())
}

func (s samples) kubeadmBare(t *testing.T, k track) {
	settle(t)
	s.take(t, "kubeadm bare", func() *process { return k.script(t, "kubeadm.sh", benchHosts[3:5], "ADD_ONS=yes", "place start") }, func() { k.awaitService(t) })
}

// settle keeps the writes and start-up work of one step out of the next one's time.
func settle(t *testing.T) { here(t, "sync; sleep 2").ok(t) }

// awaitNodes watches every side alike, from outside: until three API servers are ready, and so many Nodes.
func (k track) awaitNodes(t *testing.T, count int) (get func(path string, into any) error) {
	anyone := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	fetch := func(client *http.Client, host, path string) ([]byte, error) {
		response, err := client.Get("https://" + k.servers[host].address + ":6443" + path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return nil, errors.New(response.Status)
		}
		return io.ReadAll(response.Body)
	}
	await := func(what string, try func() error) { eventually(t, 3*time.Minute, what, try) }
	adminFile := fmt.Sprintf("/proc/%d/root/etc/kubernetes/admin.conf", k.servers["master-1"].state(t).PID)
	for _, host := range benchHosts[:3] {
		await("the API of "+host, func() error { _, err := fetch(anyone, host, "/readyz"); return err })
	}
	writeFile(t, k.kubeconfig(), strings.ReplaceAll(readFile(t, adminFile), "127.0.0.1:6444", k.servers["master-1"].address+":6443"))
	config, err := clientcmd.BuildConfigFromFlags("", k.kubeconfig())
	check(t, err)
	admin, err := rest.HTTPClientFor(config)
	check(t, err)
	get = func(path string, into any) error {
		body, err := fetch(admin, "master-1", path)
		return errors.Join(err, json.Unmarshal(body, into))
	}
	await("the Nodes", func() error {
		var list struct {
			Items []struct {
				Status struct{ Conditions []readiness }
			}
		}
		ready, err := 0, get("/api/v1/nodes", &list)
		for _, node := range list.Items {
			if slices.ContainsFunc(node.Status.Conditions, func(c readiness) bool { return c.Type == "Ready" && c.Status == "True" }) {
				ready++
			}
		}
		if ready < count {
			return errors.Join(err, fmt.Errorf("%d are Ready", ready))
		}
		return nil
	})
	return get
}

func (k track) awaitService(t *testing.T) {
	get := k.awaitNodes(t, 5)
	var pod struct{ Status struct{ Phase string } }
	eventually(t, time.Minute, "pods are admitted", func() error { return get("/api/v1/namespaces/default/serviceaccounts/default", &pod) })
	k.apply(t, strings.ReplaceAll(readFile(t, "testdata/bench/probe.yaml"), "IMAGE", strings.TrimSpace(readFile(t, k.captured+"/busybox"))))
	eventually(t, 5*time.Minute, "a pod reaches a Service", func() error {
		if err := get("/api/v1/namespaces/default/pods/client", &pod); err != nil || pod.Status.Phase != "Succeeded" {
			return errors.Join(err, errors.New(pod.Status.Phase))
		}
		return nil
	})
}

// capture installs once, and keeps all that the peers need to run the same programs.
func (k track) capture(t *testing.T) (version string) {
	k.list(t, 6)
	k.up(t)
	version = k.healthy(t).Kubernetes
	keep := func(h server, file, script string) {
		here(t, fmt.Sprintf("runc --root %s exec %s sh -ec %s >%s/%s", h.runcRoot, h.name, quote(script), k.captured, file)).ok(t)
	}
	for _, h := range k.servers {
		keep(h, h.address+".software.tar", "tar -cPf - --exclude /opt/slipway/bin /opt/slipway")
		keep(h, h.address+".files.tar", "tar -cPf - -T /var/lib/slipway/manifest")
		keep(h, h.address+".runtime.tar", `cd /opt/slipway; tar -cPf - $(ls -d "$PWD"/* | grep -Ev 'etcd|apiserver|controller|scheduler|kubectl') `+
			`$(grep -E 'containerd\b.*\.(toml|service)|kernel|sysctl|conflist|flannel.json|(kube-proxy|flanneld|kube-router).service' /var/lib/slipway/manifest)`)
		writeFile(t, k.captured+"/"+h.address+".name", h.name)
		writeFile(t, k.captured+"/"+h.address+".range", k.kubectl(t, "get", "node", h.name, "-o", "jsonpath={.spec.podCIDR}").ok(t))
	}
	master := k.servers["master-1"]
	keep(master, "kubelet.yaml", "cat /var/lib/kubelet/config.yaml")
	keep(master, "ca.pem", "cat /etc/kubernetes/pki/ca.crt /etc/kubernetes/pki/ca.key")
	keep(master, "busybox", "/opt/slipway/bin/ctr -n k8s.io images ls -q | grep busybox:")
	here(t, "cd "+k.captured+`; tar -cPhf kubeadm.tar --transform 's|.*|/usr/local/bin/kubeadm|' "$SLIPWAY_TEST_KUBEADM"
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=floor/O=system:masters -CA ca.pem -keyout root.key -out root.crt`).ok(t)
	k.captureImages(t, version)
	for file, args := range map[string]string{
		"nodes.json": "nodes master-1 master-2 master-3 compute-1 compute-2",
		"access.json": "clusterrolebinding/slipway:cluster-admins clusterrolebinding/slipway:kubelet-renewal clusterrolebinding/slipway:kube-proxy " +
			"clusterrole/slipway:flanneld clusterrolebinding/slipway:flanneld clusterrole/slipway:kube-router clusterrolebinding/slipway:kube-router",
		"dns.json": "-n kube-system serviceaccount/coredns clusterrole/slipway:coredns clusterrolebinding/slipway:coredns configmap/coredns service/kube-dns deployment/coredns",
	} {
		var list struct {
			APIVersion string           `json:"apiVersion"`
			Kind       string           `json:"kind"`
			Items      []map[string]any `json:"items"`
		}
		check(t, json.Unmarshal([]byte(k.kubectl(t, append([]string{"get", "-o", "json"}, strings.Fields(args)...)...).ok(t)), &list))
		for _, item := range list.Items {
			metadata := item["metadata"].(map[string]any)
			delete(metadata, "resourceVersion")
			delete(metadata, "uid")
			metadata["annotations"] = map[string]string{"captured": "true"} // flanneld crashes on a Node that has none
			delete(item, "status")
		}
		text, err := json.Marshal(list)
		check(t, err)
		writeFile(t, filepath.Join(k.captured, file), string(text))
	}
	return version
}

// captureImages wraps the control plane's own programs for kubeadm's static pods.
func (k track) captureImages(t *testing.T, version string) {
	dir := t.TempDir()
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		layer := k.servers["master-1"].sh(t, fmt.Sprintf(`cd /; tar -chf - --transform 's|^opt/.*/|usr/bin/|' opt/slipway/%s/*/%[1]s lib64/ld-linux* \
			lib/*-linux-gnu/libc.so.6 lib/*-linux-gnu/libpthread.so.0 lib/*-linux-gnu/libdl.so.2 lib/*-linux-gnu/libresolv.so.2`, program))
		layer.ok(t)
		folder := filepath.Join(dir, "opt/slipway", program, "image")
		check(t, os.MkdirAll(folder, 0o755))
		tag, err := name.NewTag("slipway.invalid/" + program + ":v" + version)
		check(t, err)
		check(t, tarball.WriteToFile(folder+"/image.tar", tag, imageOf(t, []byte(layer.stdout))))
	}
	here(t, "tar -cPf "+k.captured+"/images.tar -C "+dir+" --transform 's|^|/|' opt/slipway").ok(t)
}
