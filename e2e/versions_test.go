//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// TestVersionsNewest makes a highly available cluster on the newest Kubernetes.
func TestVersionsNewest(t *testing.T) {
	c := newSite(t).cluster(t, "newest", localSpec(3, 2))
	c.configure(t, `kubernetes: {version: "1.37"}`)
	c.up(t)
	c.wantReady(t, 5)
	c.wantRunning(t, "1.37.3", "3.7.5", "2.3.8")
	defaultDeny(t, c)
	c.wantEmptyPlan(t)

	const digest = "0000000000000000000000000000000000000000000000000000000000000000"
	refusals := map[string]string{"3.6.18": "cannot go back", "3.9.0": "one minor version at a time"}
	for version, refusal := range refusals {
		pin := "components.etcd={version: " + version + ", sha256: '" + digest + "'}"
		c.slipway(t, "up", "--yes", "--set", pin).fails(t, "etcd is at 3.7.5", refusal)
	}
}

// TestVersionsFromFirstRelease takes a cluster that the first released Slipway made to the newest Kubernetes.
func TestVersionsFromFirstRelease(t *testing.T) {
	c := newSite(t).cluster(t, "lineage", localSpec(3, 2))
	first := c.firstRelease(t)
	first.up(t)
	first.deployTraffic(t)

	if !c.step(t, "a policy for the old DNS port", policyHoldsDNS) || !c.step(t, "no version", staysOnItsVersion) {
		return
	}
	for _, to := range []struct{ minor, patch, etcd string }{
		{"1.35", "1.35.12", "3.6.18"}, {"1.36", "1.36.8", "3.6.18"}, {"1.37", "1.37.3", "3.7.5"},
	} {
		c.step(t, to.minor, func(t *testing.T, c *cluster) {
			c.configure(t, `kubernetes: {version: "`+to.minor+`"}`)
			var up result
			c.unnoticed(t, func(*writer) { up = c.up(t, "--yes") })
			t.Log(up.stdout)
			if t.Failed() {
				t.Log(up.stderr)
			}
			c.wantRunning(t, to.patch, to.etcd, "2.3.8")
			c.wantEmptyPlan(t)
		})
	}
	for _, h := range c.hosts(t) {
		starts := h.sh(t, `journalctl -u containerd -o cat | grep 'starting containerd' | grep -o 'version=.*' | uniq`)
		wantInOrder(t, starts.ok(t), "v2.1.9", "v2.2.10", "v2.3.8")
	}
	c.configure(t, "")
	c.wantEmptyPlan(t)
}

// policyHoldsDNS has a policy that was written for the first release, whose CoreDNS listened on 5353.
func policyHoldsDNS(t *testing.T, c *cluster) {
	c.apply(t, `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: old-dns},
  spec: {podSelector: {matchLabels: {app: none}}, egress: [{ports: [{port: 5353, protocol: UDP}]}]}}`)
	wantText(t, c.up(t).stderr, "CoreDNS stays on port 5353", "default/old-dns")
	wantText(t, c.corefiles(t), ".:5353 {")
	c.wantEmptyPlan(t)
	c.kubectl(t, "delete", "networkpolicy", "old-dns").ok(t)
}

// staysOnItsVersion moves CoreDNS to port 53, under a client that looks a name up for each request, and nothing else.
func staysOnItsVersion(t *testing.T, c *cluster) {
	const warning = `Kubernetes 1.34 is out of support since 2026-10-27`
	wantText(t, c.slipway(t, "plan").ok(t), warning, `set kubernetes.version to "1.35"`, "moves from port 5353 to 53")
	before := c.snapshot(t)
	c.unnoticed(t, func(*writer) { c.up(t) })
	for _, changed := range c.snapshot(t).changedSince(before) {
		if !strings.HasSuffix(changed, recordFile) {
			t.Errorf("written or restarted: %s", changed)
		}
	}
	wantText(t, c.corefiles(t), ".:53 {")
	wantNoText(t, c.corefiles(t), "5353")
	c.wantRunning(t, "1.34.3", "3.6.17", "2.1.9")
	wantText(t, strings.Join(c.healthy(t).Notes, "\n"), warning)
	c.wantEmptyPlan(t)
	defaultDeny(t, c)
}

func (c *cluster) corefiles(t *testing.T) string {
	t.Helper()
	return c.kubectl(t, "-n", "kube-system", "get", "configmap", "coredns", "-o", "jsonpath={.data}").ok(t)
}

// wantRunning asks the running programs for their versions, as well as `status`.
func (c *cluster) wantRunning(t *testing.T, kubernetes, etcd, containerd string) {
	t.Helper()
	s := c.healthy(t)
	if s.Kubernetes != kubernetes || s.Versions["etcd"] != etcd || s.Versions["containerd"] != containerd {
		t.Errorf("status says Kubernetes %s, with %v", s.Kubernetes, s.Versions)
	}
	wantText(t, c.kubectl(t, "get", "--raw", "/version").ok(t), `"gitVersion": "v`+kubernetes+`"`)
	for _, h := range s.Hosts {
		if h.Version != "v"+kubernetes {
			t.Errorf("the kubelet of %s is %s", h.Name, h.Version)
		}
		_, daemon, _ := strings.Cut(c.host(t, h.Name).sh(t, "/opt/slipway/bin/ctr version").ok(t), "Server:")
		wantText(t, daemon, "v"+containerd)
	}
	const etcdMetrics = `bash -c 'exec 3<>/dev/tcp/127.0.0.1/2381; printf "GET /metrics HTTP/1.0\r\n\r\n" >&3; cat <&3'`
	for _, h := range c.hosts(t, "master") {
		wantText(t, h.sh(t, etcdMetrics).ok(t), `server_version="`+etcd+`"`)
	}
}
