//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	apiPort    = "8443"
	publicName = "api.site.test"
)

// TestOwnServersWithSiteServices has one node behind two load balancers, with all the settings that reach outside.
func TestOwnServersWithSiteServices(t *testing.T) {
	r := newRack(t, "lb-1", "lb-2", "master")
	for _, s := range r.servers {
		s.admitSSHOnlyFrom(t, r.operator.String())
	}
	before := r.state(t)
	o := newOutside(t, r)
	c := r.cluster(t, ownPools+`hosts:
  master: {pool: master, address: "${master}", schedulable: true}
  lb-1: {pool: front, address: "${lb-1}"}
  lb-2: {pool: front, address: "${lb-2}"}
api:
  port: `+apiPort+`
  virtualAddress: "${spare}"
  extraNames: [`+publicName+`]
  namedCertificates:
    - {certificate: {fromFile: site.crt}, key: {fromFile: site.key}, names: [`+publicName+`]}
  oidc: {issuerURL: "https://login.site.test", clientID: kube, usernameClaim: name, groupsClaim: groups, ca: {fromFile: site.crt}}
settings:
  logLevel: 3
  kubelet: {maxPods: 42, flags: {node-status-max-images: "7"}}
  scheduler: {flags: {v: "1"}}
`+o.settings())
	writeFile(t, filepath.Join(c.dir, "site.crt"), o.certPEM)
	writeFile(t, filepath.Join(c.dir, "site.key"), o.keyPEM)
	t.Setenv("PROXY_PASSWORD", proxyPassword)
	wantNoText(t, c.slipway(t, "plan", "-o", "json").ok(t), "pr0xy")
	c.up(t)
	c.step(t, "nothing is left to do", func(t *testing.T, c *cluster) {
		c.wantEmptyPlan(t)
		c.healthy(t)
	})
	c.step(t, "flags", func(t *testing.T, c *cluster) {
		for program, flags := range map[string][]string{
			"kube-apiserver": {"--v=3", "--secure-port=" + apiPort}, "kubelet": {"--v=3", "--node-status-max-images=7"}, "kube-scheduler": {"--v=1"},
		} {
			wantText(t, r.servers["master"].sh(t, "ps -ww -o args= -C "+program).ok(t), flags...)
		}
		wantText(t, c.kubectl(t, "get", "node", "master", "-o", "jsonpath={.status.capacity.pods}").ok(t), "42")
	})
	c.step(t, "OIDC", o.logins)
	c.step(t, "registries", o.pulls)
	c.step(t, "named certificate", func(t *testing.T, c *cluster) {
		conn, err := tls.Dial("tcp", r.spare()+":"+apiPort, &tls.Config{ServerName: publicName, RootCAs: o.roots})
		check(t, err)
		check(t, conn.Close())
		// Our kubeconfig trusts only the cluster's CA, and must work under that name too. The proxy resolves it.
		c.slipway(t, "up", "--yes", "--set", "api.publicName="+publicName).ok(t)
		own := c.colleague(t)
		own.dir = t.TempDir()
		writeFile(t, own.kubeconfig(), c.slipway(t, "kubeconfig").ok(t))
		wantText(t, readFile(t, own.kubeconfig()), "https://"+publicName+":"+apiPort)
		get := own.kubectlCommand("get", "nodes")
		get.env = append(get.env, "HTTPS_PROXY="+o.proxyURL())
		get.run(t).ok(t)
	})
	c.step(t, "failover", func(t *testing.T, c *cluster) { r.addressMoves(t, c, "lb-1", "lb-2") })
	c.step(t, "down", func(t *testing.T, c *cluster) {
		c.slipway(t, "down", "--yes").ok(t)
		r.wantCleaned(t, before)
	})
}

func TestControlPlaneSharesVirtualAddress(t *testing.T) {
	names := []string{"master-1", "master-2", "master-3"}
	r := newRack(t, names...)
	before := r.state(t)
	spec := "pools: {master: {roles: [control-plane, etcd], schedulable: true}}\napi: {virtualAddress: \"${spare}\"}\nhosts:\n"
	for _, name := range names {
		spec += fmt.Sprintf("  %s: {pool: master, address: \"${%[1]s}\"}\n", name)
	}
	c := r.cluster(t, spec)
	c.up(t)
	c.wantEmptyPlan(t)
	c.step(t, "failover", func(t *testing.T, c *cluster) { r.addressMoves(t, c, names...) })
	c.slipway(t, "down", "--yes").ok(t)
	r.wantCleaned(t, before)
}

// addressMoves cuts off the host that has the virtual address, and then stops what serves on the next one.
func (r rack) addressMoves(t *testing.T, c *cluster, names ...string) {
	wantText(t, readFile(t, c.kubeconfig()), "https://"+r.spare())
	holder := func() (s server) {
		t.Helper()
		eventually(t, 30*time.Second, "one host has the address", func() error {
			have := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
				return !strings.Contains(r.servers[name].sh(t, "ip -o address").ok(t), " "+r.spare()+"/")
			})
			if len(have) != 1 {
				return fmt.Errorf("it is on %q", have)
			}
			s = r.servers[have[0]]
			return nil
		})
		return s
	}
	answers := func(after string) {
		t.Helper()
		fault := time.Now()
		eventually(t, time.Minute, "the API answers after "+after, func() error { return c.kubectl(t, "get", "nodes", "--request-timeout=1s").err() })
		t.Logf("the API answered %s after %s", time.Since(fault).Round(100*time.Millisecond), after)
	}
	reconnect := holder().cutOff(t)
	answers("its host was cut off")
	reconnect()
	c.healthy(t)

	second := holder()
	unit := "kube-api-lb"
	if second.has(t, recordFile) {
		unit = "kube-apiserver"
	}
	second.sh(t, "systemctl stop "+unit).ok(t)
	answers(unit + " stopped")
	if holder() == second {
		t.Errorf("%s keeps the address with nothing to serve it", second.name)
	}
	c.up(t, "--yes")
	c.wantEmptyPlan(t)
}
