//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slipway/internal/provider/openstack/openstacktest"
)

// A shape is one way to lay a cluster out on OpenStack.
type shape struct {
	name, provider, pools string
	// machines are all but the workers, and floating those that have a floating IP, with "node" for every worker.
	machines, floating []string
	octavia            bool
	// more checks what only a stand-in can show.
	more func(*testing.T, *cluster, *backedCloud)
}

func TestOpenStack(t *testing.T) {
	masters := []string{"master-1", "master-2", "master-3"}
	for _, s := range []shape{
		{name: "floating", pools: "master: {roles: [control-plane, etcd], count: 3, machine: {serverGroup: soft-anti-affinity}}",
			machines: masters, floating: append(slices.Clone(masters), "node"), octavia: true, more: balancedByOctavia},
		{name: "bastion", pools: `master: {roles: [control-plane, etcd], count: 1, machine: {volume: 4}}
  gate: {roles: [bastion], count: 1}
  infra: {roles: [infra], count: 1}
  dns: {roles: [dns], count: 1}
services: {router: {}}
domain: cloud.test`,
			machines: []string{"dns-1", "gate-1", "infra-1", "master-1"}, floating: []string{"dns-1", "gate-1", "infra-1"}, more: behindBastion},
		{name: "provider", pools: "master: {roles: [control-plane, etcd], count: 3}", machines: masters, more: balancedByHost,
			provider: "flatSecurityGroup: true, providerNetwork: " + cmp.Or(os.Getenv("SLIPWAY_TEST_OS_PROVIDER_NETWORK"), "site")},
	} {
		t.Run(s.name, s.lives)
	}
}

func (s shape) lives(t *testing.T) {
	prefix, follow, from := "slipway-test-"+s.name+"-", func(*testing.T) {}, "0.0.0.0/1, 128.0.0.0/1"
	var standIn *backedCloud
	if cloud := os.Getenv(realCloudEnv); cloud != "" {
		t.Setenv("OS_CLOUD", cloud)
	} else {
		var names []string
		for _, name := range slices.Concat(s.machines, []string{"node-1", "node-2", "node-3", "lb-1"}) {
			names = append(names, prefix+name)
		}
		standIn = newBackedCloud(t, s.octavia, names...)
		follow, from = standIn.follow, standIn.operator.String()+"/32"
		s.provider = cmp.Or(s.provider, "subnet: "+standIn.subnet.String())
		here(t, "cp "+siteKey()+" $HOME/.ssh/id_ed25519").ok(t)
	}
	before := projectState(t).Resources()
	c := newSite(t).cluster(t, strings.TrimSuffix(prefix, "-"), fmt.Sprintf(`provider: {openstack: {%s}}
machine: {image: %q, type: %q}
firewall: {sshFrom: [%s], apiFrom: [%[4]s], extraPorts: [{port: 8080, roles: [worker]}]}
pools:
  node: {roles: [worker], count: 2}
  %s
`, s.provider, cmp.Or(os.Getenv("SLIPWAY_TEST_OS_IMAGE"), "debian-13"), cmp.Or(os.Getenv("SLIPWAY_TEST_OS_FLAVOR"), "m1.medium"), from, s.pools))
	run := func(args ...string) result {
		t.Helper()
		r := c.while(t, follow, args...)
		r.ok(t)
		return r
	}

	up := run("up")
	wantText(t, up.stderr, "node-1: create in the stack: done")
	if standIn != nil {
		wantNoText(t, up.stderr, "pinned its key") // they all came from the console
	}
	first := s.wantServers(t, prefix, "node-1", "node-2")
	c.wantEmptyPlan(t)

	c.edit(t, "[worker], count: 2", "[worker], count: 3")
	run("up")
	run("node", "remove", "node-2", "--yes")
	last := s.wantServers(t, prefix, "node-1", "node-3")
	for name, id := range last {
		if name != "node-3" && first[name] != id {
			t.Errorf("%s is another server now", name)
		}
	}
	c.colleague(t).wantEmptyPlan(t)
	wantText(t, run("status", "--deep").stdout, "reached one on every other", "All is well")
	if standIn != nil {
		s.more(t, c, standIn)
		if did := standIn.State(t).Disturbed; slices.ContainsFunc(did, func(action string) bool { return !strings.HasSuffix(action, "node-2") }) {
			t.Errorf("Nova was asked to %q", did)
		}
	}

	run("down", "--yes")
	if after := projectState(t).Resources(); !slices.Equal(before, after) {
		t.Errorf("the project had %q, and has %q", before, after)
	}
	if standIn != nil {
		for _, kind := range []string{"volumes", "keypairs", "server_groups", "loadbalancers"} {
			if left := standIn.State(t).Things[kind]; len(left) > 0 {
				t.Errorf("left: %+v", left)
			}
		}
	}
}

// wantServers checks the servers, ports, addresses and rules, and returns each machine's server ID.
func (s shape) wantServers(t *testing.T, prefix string, workers ...string) map[string]string {
	t.Helper()
	state, ids := projectState(t), map[string]string{}
	for _, server := range state.Things["servers"] {
		name, ours := strings.CutPrefix(server.Name, prefix)
		if !ours || name == "lb-1" { // which depends on the cloud
			continue
		}
		ids[name] = server.ID
		port := state.Named("ports", server.Name)
		floats := slices.ContainsFunc(state.Things["floatingips"], func(ip openstacktest.Thing) bool { return ip.PortID == port.ID })
		if port.DeviceID != server.ID || floats != (slices.Contains(s.floating, name) || strings.HasPrefix(name, "node") && slices.Contains(s.floating, "node")) {
			t.Errorf("%s has the port %+v; a floating IP: %t", name, port, floats)
		}
		for _, rule := range state.Things["security_group_rules"] {
			if !slices.Contains(port.SecurityGroups, rule.Group) || rule.Direction == "egress" || rule.Protocol != "tcp" {
				continue
			}
			opens := func(port int) bool { return rule.First <= port && port <= rule.Last }
			if (opens(2379) || opens(2380) || opens(10250)) && rule.RemoteGroup == "" || (opens(22) || opens(6443)) && rule.RemotePrefix == "0.0.0.0/0" {
				t.Errorf("%s is too open: %+v", name, rule)
			}
		}
	}
	if have, want := slices.Sorted(maps.Keys(ids)), slices.Concat(s.machines, workers); !slices.Equal(have, want) {
		t.Fatalf("the servers are %q, want %q", have, want)
	}
	return ids
}

func balancedByOctavia(t *testing.T, c *cluster, cloud *backedCloud) {
	state := cloud.State(t)
	var members []string
	for _, member := range state.Things["members"] {
		members = append(members, member.Address)
	}
	for _, name := range []string{"master-1", "master-2", "master-3"} {
		if address := cloud.servers[c.name+"-"+name].address; !slices.Contains(members, address) || len(members) != 3 {
			t.Errorf("the balancer's members are %q, and %s is at %s", members, name, address)
		}
	}
	vip := state.Named("ports", "octavia-lb").ID
	floating := state.Things["floatingips"][slices.IndexFunc(state.Things["floatingips"], func(ip openstacktest.Thing) bool { return ip.PortID == vip })]
	wantText(t, c.healthy(t).Endpoint, floating.FloatingIP+":6443")
	wantShut(t, members[0], 2379)

	changed := []string{"--set", "machine.image=debian-12"}
	wantText(t, c.slipway(t, append([]string{"plan"}, changed...)...).ok(t), "node-1 is out of date (image debian-13 → debian-12)", "No changes")
	c.slipway(t, append([]string{"render", "--out", "out"}, changed...)...).ok(t)
	out := filepath.Join(c.dir, "out")
	wantText(t, readFile(t, out+"/heat/cluster.yaml")+readFile(t, out+"/hosts/master-1/etc/systemd/system/etcd.service"), "machine-node-3:", "--data-dir=")
	here(t, "! grep -r 'PRIVATE KEY' "+out).ok(t)
}

func behindBastion(t *testing.T, c *cluster, cloud *backedCloud) {
	master := cloud.servers[c.name+"-master-1"]
	wantShut(t, master.address, 22)
	wantText(t, master.sh(t, "findmnt -no SOURCE /var/lib/etcd; findmnt -no SOURCE /var/lib/containerd; ls /var/lib/slipway-data/etcd").ok(t),
		"/dev/vdb[/etcd]", "/dev/vdb[/containerd]", "member")
	public := map[string]string{}
	for _, m := range c.machines(t) {
		public[m.Name] = m.Address
	}
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, public["dns-1"]+":53")
	}}
	for name, want := range map[string]string{"shop.apps": public["infra-1"], c.name + "-node-3": public["node-3"], "api": master.address} {
		if have, err := resolver.LookupHost(t.Context(), name+".cloud.test."); err != nil || !slices.Equal(have, []string{want}) {
			t.Errorf("%s is %q, %v; want %s", name, have, err, want)
		}
	}
	script := filepath.Join(c.dir, "inventory.sh")
	writeFile(t, script, fmt.Sprintf("#!/bin/sh\nexec %s inventory -f %s \"$@\"\n", quote(os.Getenv(binaryEnv)), quote(c.specFile())))
	check(t, os.Chmod(script, 0o700))
	command{args: []string{"ansible", "master-1", "-i", script, "-m", "ping", "--key-file", siteKey(), "--ssh-extra-args=-oStrictHostKeyChecking=yes"},
		env: []string{"SLIPWAY_STATE_DIR=" + c.stateDir}}.run(t).ok(t)
}

func balancedByHost(t *testing.T, c *cluster, cloud *backedCloud) {
	wantText(t, c.healthy(t).Endpoint, cloud.servers[c.name+"-lb-1"].address+":6443")
	writeFile(t, c.kubeconfig(), c.slipway(t, "kubeconfig").ok(t))
	c.wantReady(t, 5)
	if state := cloud.State(t); len(state.Things["security_groups"]) != 1 || len(state.Things["routers"])+len(state.Things["floatingips"]) > 0 {
		t.Errorf("on a provider network with a flat group, the cloud has %q", state.Resources())
	}
}
