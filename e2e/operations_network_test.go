//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"slipway/internal/provider/libvirt/libvirttest"
)

// kubeRouterEnv names the whole of kube-router, which the Makefile builds.
const kubeRouterEnv = "SLIPWAY_TEST_KUBE_ROUTER"

// TestOperationsOwnNetwork has a chart bring both the pod network and the Services' proxy.
// kube-router's proxy needs IPVS, which only a VM's kernel is sure to have.
func TestOperationsOwnNetwork(t *testing.T) {
	site, _ := libvirttest.Start(t)
	key := filepath.Join(t.TempDir(), "key")
	here(t, "ssh-keygen -q -t ed25519 -N '' -f "+key).ok(t)
	chart, err := filepath.Abs("testdata/operations/kube-router")
	check(t, err)
	image := serveHTTP(t, "127.0.0.1", nil, newRegistry(t, os.Getenv(kubeRouterEnv))) + "/site/app:1"
	c := newSite(t).cluster(t, "own", site+fmt.Sprintf(`ssh: {keyFile: %q}
pools: {master: {roles: [control-plane, etcd], count: 1, machine: {memory: 4096}}}
kubernetes: {version: %s, podNetwork: none, kubeProxy: false}
images: [%[3]q]
settings: # An emulated processor is too slow to keep a lease.
  controllerManager: {flags: {leader-elect: false}}
  scheduler: {flags: {leader-elect: false}}
services:
  charts:
    kube-router: {path: %[4]q, namespace: kube-system, values: {image: %[3]q}}
`, key, prebuilt, image, chart))

	c.limit = time.Hour
	up := c.up(t)
	wantInOrder(t, up.stderr, "install chart kube-router: done", "check DNS: done")
	wantText(t, up.stdout, "1 node Ready")
	c.wantReady(t, 1)
	name := c.machines(t)[0].Name
	c.deployWeb(t, name)
	c.wantWeb(t)
	onHost := c.ssh(t, name, "ls /etc/systemd/system /opt/slipway; sudo cat /proc/net/ip_vs").ok(t)
	wantNoText(t, onHost, "kube-proxy", "flannel", "kube-router")
	wantText(t, onHost, "TCP  0A60000A:0035") // The DNS Service.
	c.wantEmptyPlan(t)
}
