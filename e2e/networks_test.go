//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const isolatedSpec = `domain: site.test
provider: {local: {}}
kubernetes: {podIPv6CIDR: "fd00:10:244::/56", serviceIPv6CIDR: "fd00:10:96::/112"}
networks:
  internal_api: {cidr: "fd00:fd00:fd00:2000::/64"}
  tenant: {cidr: 198.19.0.0/24}
  storage: {cidr: 198.19.1.0/24}
serviceNetworks: {ssh: storage, etcd: internal_api, api: internal_api, kubelet: storage, overlay: tenant, ingress: storage}
pools:
  master: {roles: [control-plane, etcd], count: 3, networks: [internal_api, tenant, storage]}
  compute: {roles: [worker], count: 2, networks: [internal_api, tenant, storage]}
  spare: {roles: [nfs], count: 1}
settings:
  kubeProxy: {flags: {metrics-bind-address: "${net_ip_uri_map.internal_api}:10249"}}
hooks:
  - {name: maps, when: afterInstall, hosts: [compute-1], script: maps.sh}
`

type netMaps struct {
	Plain  map[string]string `json:"net_ip_map"`
	Subnet map[string]string `json:"net_ip_subnet_map"`
	URI    map[string]string `json:"net_ip_uri_map"`
}

func (c *cluster) netMaps(t *testing.T, host string) netMaps {
	t.Helper()
	return decode[netMaps](t, c.slipway(t, "config", "show", "--host", host, "-o", "json").ok(t))
}

func TestIsolatedNetworks(t *testing.T) {
	c := newSite(t).cluster(t, "isolated", isolatedSpec)
	writeFile(t, filepath.Join(c.dir, "maps.sh"), `echo "$SLIPWAY_VAR_net_ip_map" >/srv/map`)
	if !c.step(t, "up", func(t *testing.T, c *cluster) {
		c.up(t)
		c.wantEmptyPlan(t)
		c.deployWeb(t, "compute-1", "compute-2")
	}) {
		return
	}
	c.step(t, "each kind of traffic keeps to its network", trafficKeepsApart)
	c.step(t, "maps", addressMaps)
	c.step(t, "dual-stack", dualStack)
	c.step(t, "hosts file", hostsFile)
	c.step(t, "down", downLeavesNothing)
}

func trafficKeepsApart(t *testing.T, c *cluster) {
	// The bridges are numbered by the networks' names.
	bridges := map[string]string{"ctlplane": "", "internal_api": "-1", "storage": "-2", "tenant": "-3"}
	kinds := map[string]string{"tcp portrange 2379-2380": "internal_api", "udp port 8472": "tenant", "tcp port 10250": "storage", "tcp port 22": ""}
	captures := map[string]*process{}
	for network, suffix := range bridges {
		p := command{args: []string{"tcpdump", "-Z", "root", "-n", "-U", "-s", "128", "-i", "slip" + c.local(t).ID + suffix, "-w", filepath.Join(c.dir, network)}}.start(t)
		eventually(t, 10*time.Second, "tcpdump listens", func() error { return here(t, "echo "+quote(p.stderr.String())+" | grep listening").err() })
		captures[network] = p
	}
	pods := webPods(t, c)
	c.inPod(t, pods[0].name, "wget -qO/dev/null http://"+pods[1].address+":8080/name && sleep 3").ok(t)
	c.ssh(t, "compute-1", "sleep 2").ok(t)
	for network, p := range captures {
		p.stop(t, os.Interrupt)
		for filter, home := range kinds {
			packets := strings.Count(here(t, fmt.Sprintf("tcpdump -n -r %s %s", filepath.Join(c.dir, network), filter)).stdout, "\n")
			if home == "" {
				home = "storage" // SSH
			}
			if t.Logf("%s: %d packets of %s", network, packets, filter); packets > 0 != (network == home) {
				t.Errorf("%s carries %d packets of %s, which belongs on %s", network, packets, filter, home)
			}
		}
	}
}

func addressMaps(t *testing.T, c *cluster) {
	maps := c.netMaps(t, "compute-1")
	address := maps.Plain["internal_api"]
	if !strings.HasPrefix(address, "fd00:fd00:fd00:2000:") || maps.Subnet["internal_api"] != address+"/64" || maps.URI["internal_api"] != "["+address+"]" {
		t.Errorf("the maps of compute-1 are %+v", maps)
	}
	if spare := c.netMaps(t, "spare-1"); spare.Plain["tenant"] != spare.Plain["ctlplane"] || spare.Plain["tenant"] == "" {
		t.Errorf("a host on no isolated network has %+v", spare)
	}
	h := c.host(t, "compute-1")
	wantText(t, h.sh(t, "cat /srv/map; ss -ltn").ok(t), `"tenant":"`+maps.Plain["tenant"], "["+address+"]:10249", maps.Plain["storage"]+":10250")
	if exported := decode[netMaps](t, c.colleague(t).slipway(t, "inventory", "--host", "compute-1").ok(t)); exported.Plain["internal_api"] != address {
		t.Errorf("the inventory has %+v", exported)
	}
}

func dualStack(t *testing.T, c *cluster) {
	pods := webPods(t, c)
	address := c.kubectl(t, "get", "pod", pods[1].name, "-o", "jsonpath={.status.podIPs[1].ip}").ok(t)
	c.apply(t, "{apiVersion: v1, kind: Service, metadata: {name: six}, spec: {ipFamilies: [IPv6], selector: {app: web}, ports: [{port: 8080}]}}")
	service := c.kubectl(t, "get", "service", "six", "-o", "jsonpath={.spec.clusterIP}").ok(t)
	wantText(t, address+" "+service, "fd00:10:244:", "fd00:10:96:")
	for _, target := range []string{address, service} {
		eventually(t, 30*time.Second, "a pod fetches from "+target, func() error {
			return c.inPod(t, pods[0].name, "timeout 5 wget -qO/dev/null http://["+target+"]:8080/big").err()
		})
	}
}

func hostsFile(t *testing.T, c *cluster) {
	hosts := c.hosts(t)
	for _, named := range hosts {
		want := c.netMaps(t, named.name).Plain["internal_api"]
		for _, h := range hosts {
			if have := strings.Fields(h.sh(t, "getent hosts "+named.name+".internalapi.site.test").ok(t)); have[0] != want {
				t.Errorf("%s resolves %s to %q, want %s", h.name, named.name, have, want)
			}
		}
	}
	h := c.host(t, "compute-1")
	h.sh(t, "echo '198.19.9.9 mine' >>/etc/hosts; sed -i /master-2/d /etc/hosts").ok(t)
	if lines := c.plan(t).lines(); !slices.Equal(lines, []string{"compute-1: start slipway-hosts"}) {
		t.Errorf("after an edit inside the block, the plan is %q", lines)
	}
	c.slipway(t, "node", "remove", "spare-1", "--yes").ok(t)
	file := h.sh(t, "cat /etc/hosts").ok(t)
	wantText(t, file, "198.19.9.9 mine", " master-2.site.test master-2\n", " master-2.tenant.site.test master-2.tenant\n")
	wantNoText(t, file, "spare-1")
	c.wantEmptyPlan(t)
}
