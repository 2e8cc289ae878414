//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// newCapture installs a version once on so many hosts, which are gone when it returns.
func newCapture(t *testing.T, version string, hosts int) capture {
	c := capture{t.TempDir(), version}
	captured := t.Run("capture-"+version, func(t *testing.T) {
		k := newTrack(t, hosts, c)
		k.list(t, hosts)
		k.up(t)
		k.captureFiles(t)
		k.captureImages(t)
		k.captureObjects(t)
	})
	if !captured {
		t.FailNow()
	}
	return c
}

func (k track) captureFiles(t *testing.T) {
	dir, master, worker := k.capture.dir, k.servers["master-1"], k.servers["compute-1"]
	keep := func(h server, file, script string) {
		here(t, h.feed("/dev/null", script)+" >"+dir+"/"+file).ok(t)
	}
	const (
		allSoftware  = "tar -cPf - --exclude /opt/slipway/bin /opt/slipway"
		runtimeFiles = `containerd\b.*\.(toml|service)|kernel|sysctl`
		networkFiles = `conflist|flannel.json|(kube-proxy|flanneld|kube-router).service`
		manifest     = " /var/lib/slipway/manifest"
	)
	keep(master, "master.software.tar", allSoftware)
	keep(worker, "worker.software.tar", allSoftware)
	keep(worker, "node.tar", "tar -cPf - --exclude /opt/slipway/coredns /opt/slipway")
	keep(worker, "coredns.tar", "tar -cPf - /opt/slipway/coredns")
	keep(worker, "kubelet.tar", "tar -cPf - /opt/slipway/kubelet /opt/slipway/kube-proxy")
	keep(worker, "runtime.list", "grep -E '^/opt/|"+runtimeFiles+"'"+manifest)
	keep(worker, "runtime.tar", "cd /var/lib/slipway; tar -cPf - $(grep -E '^/opt/|"+runtimeFiles+"' manifest) "+
		"$PWD/applied/containerd $PWD/applied/slipway-kernel")
	for _, h := range k.servers {
		keep(h, h.address+".files.tar", "tar -cPf - -T"+manifest)
		keep(h, h.address+".units.tar", "tar -cPf - $(grep -E '"+runtimeFiles+"|"+networkFiles+"'"+manifest+")")
		writeFile(t, dir+"/"+h.address+".name", h.name)
		podRange := k.kubectl(t, "get", "node", h.name, "-o", "jsonpath={.spec.podCIDR}").ok(t)
		writeFile(t, dir+"/"+h.address+".range", podRange)
	}
	keep(master, "kubelet.yaml", "cat /var/lib/kubelet/config.yaml")
	keep(master, "ca.pem", "cat /etc/kubernetes/pki/ca.crt /etc/kubernetes/pki/ca.key")
	keep(master, "busybox", "/opt/slipway/bin/ctr -n k8s.io images ls -q | grep busybox:")
	here(t, "cd "+dir+`; tar -cPhf kubeadm.tar --transform 's|.*|/usr/local/bin/kubeadm|' "$SLIPWAY_TEST_KUBEADM"
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=floor/O=system:masters \
			-CA ca.pem -keyout root.key -out root.crt`).ok(t)
}

// captureObjects saves the cluster's objects in a form that a new cluster takes.
func (k track) captureObjects(t *testing.T) {
	for file, args := range map[string]string{
		"nodes.json": "nodes " + strings.Join(benchHosts(benchSize), " "),
		"access.json": "clusterrolebinding/slipway:cluster-admins clusterrolebinding/slipway:kubelet-renewal " +
			"clusterrolebinding/slipway:kube-proxy clusterrole/slipway:flanneld clusterrolebinding/slipway:flanneld " +
			"clusterrole/slipway:kube-router clusterrolebinding/slipway:kube-router",
		"dns.json": "-n kube-system serviceaccount/coredns clusterrole/slipway:coredns " +
			"clusterrolebinding/slipway:coredns configmap/coredns service/kube-dns deployment/coredns pdb/coredns",
	} {
		get := append([]string{"get", "-o", "json"}, strings.Fields(args)...)
		list := decode[unstructured.UnstructuredList](t, k.kubectl(t, get...).ok(t))
		for _, item := range list.Items {
			item.SetResourceVersion("")
			item.SetUID("")
			item.SetAnnotations(map[string]string{"captured": "true"}) // flanneld crashes on a Node that has none.
			unstructured.RemoveNestedField(item.Object, "status")
		}
		text, err := json.Marshal(&list)
		check(t, err)
		writeFile(t, filepath.Join(k.capture.dir, file), string(text))
	}
}

// captureImages wraps the control plane's own programs for kubeadm's static pods.
func (k track) captureImages(t *testing.T) {
	dir := t.TempDir()
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		layer := k.servers["master-1"].sh(t, fmt.Sprintf(`cd /; tar -chf - --transform 's|^opt/.*/|usr/bin/|' \
			opt/slipway/%s/*/%[1]s lib64/ld-linux* lib/*-linux-gnu/libc.so.6 lib/*-linux-gnu/libpthread.so.0 \
			lib/*-linux-gnu/libdl.so.2 lib/*-linux-gnu/libresolv.so.2`, program))
		layer.ok(t)
		folder := filepath.Join(dir, "opt/slipway", program, "image")
		check(t, os.MkdirAll(folder, 0o755))
		tag, err := name.NewTag("slipway.invalid/" + program + ":v" + k.capture.version)
		check(t, err)
		check(t, tarball.WriteToFile(folder+"/image.tar", tag, imageOf(t, []byte(layer.stdout))))
	}
	here(t, "tar -cPf "+k.capture.dir+"/images.tar -C "+dir+" --transform 's|^|/|' opt/slipway").ok(t)
}
