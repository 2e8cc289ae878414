package topology_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// input has its machines in this order.
func input(t *testing.T, layers ...string) topology.Input {
	return fixture.Input(fixture.Spec(t, []string{"compute-1", "compute-2", "master-1"}, layers...))
}

func build(t *testing.T, in topology.Input) *topology.Cluster {
	t.Helper()
	c, err := topology.Build(in)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func recorded(t *testing.T) map[string]record.Host {
	hosts := map[string]record.Host{}
	for _, h := range build(t, input(t)).Hosts {
		hosts[h.Name] = h.Entry()
	}
	return hosts
}

// behindNAT gives the workers one address on their first interface, as VirtualBox does.
func behindNAT(in *topology.Input) {
	for i, m := range in.Machines[:2] {
		in.Machines[i].Address, m.Facts.DefaultLink = m.Name+".example.com", "nat0"
		m.Facts.Addresses = append(m.Facts.Addresses, facts.Address{Prefix: netip.MustParsePrefix("10.0.2.15/24"), Link: "nat0"})
	}
}

func TestNodeNamesAreLowerCaseAndOutliveHostNames(t *testing.T) {
	in := input(t, "hosts: {compute-2: {nodeName: chosen}}")
	in.Machines[0].Facts.Hostname, in.Machines[1].Facts.Hostname = "Web.Example.COM", "Web.Example.COM"
	if c := build(t, in); c.Hosts[0].Node != "web.example.com" || c.Hosts[1].Node != "chosen" {
		t.Errorf("got %s and %s", c.Hosts[0].Node, c.Hosts[1].Node)
	}
	in = input(t)
	in.Recorded, in.Machines[0].Facts.Hostname = recorded(t), "renamed"
	if got := build(t, in).Hosts[0].Node; got != "compute-1" {
		t.Errorf("got %s", got)
	}
}

func TestTheUserChoosesAmongInterfaces(t *testing.T) {
	in := input(t, "hosts: {compute-1: {internalAddress: 198.18.0.1}, compute-2: {internalAddress: 198.18.0.2}}")
	behindNAT(&in)
	if h := build(t, in).Hosts[1]; h.Internal != fixture.Address(1) || h.Link.Link != "eth0" || h.Public != "compute-2.example.com" {
		t.Errorf("got %s on %s, and %s", h.Internal, h.Link.Link, h.Public)
	}
}

func TestRefusals(t *testing.T) {
	known := func(in *topology.Input) { in.Recorded = recorded(t) }
	for _, c := range []struct {
		want, layer string
		edit        func(*topology.Input)
	}{
		{"compute-1 and compute-2 would both be Node compute-1", "", func(in *topology.Input) { in.Machines[1].Facts.Hostname = "COMPUTE-1" }},
		{"compute-1 and compute-2 both have the address 10.0.2.15", "", behindNAT},
		{`compute-1: "my_host" cannot name a Node`, "", func(in *topology.Input) { in.Machines[0].Facts.Hostname = "my_host" }},
		{"compute-1: found no IPv4 address", "", func(in *topology.Input) { in.Machines[0].Facts.Addresses = nil }},
		{"192.0.2.9 is not one of its", "hosts: {compute-1: {internalAddress: 192.0.2.9}}", known},
		{"cannot become other", "hosts: {compute-1: {nodeName: other}}", known},
		{"master-1: its roles are", "", func(in *topology.Input) { known(in); in.Machines[2].Pool = "compute" }},
		{"master-1: its etcd member is at", "", func(in *topology.Input) {
			known(in)
			in.Machines[2] = fixture.Machine("master-1", fixture.Address(9))
		}},
		{"has room for 4 nodes", "kubernetes: {podCIDR: 10.244.0.0/22}", func(in *topology.Input) {
			in.Machines = append(in.Machines, fixture.Machine("compute-3", fixture.Address(3)), fixture.Machine("compute-4", fixture.Address(4)))
		}},
	} {
		in := input(t, c.layer)
		c.edit(&in)
		if _, err := topology.Build(in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestARangeIsFreeOnlyOnceItsHostIsForgotten(t *testing.T) {
	in := input(t)
	in.Recorded, in.Machines[0].Facts, in.Machines[1].Leaving = recorded(t), nil, true
	in.Machines = append(in.Machines, fixture.Machine("compute-0", fixture.Address(3)))
	check := func(want string) {
		t.Helper()
		var got []string
		for _, h := range build(t, in).Hosts {
			got = append(got, fmt.Sprint(h.Name, " ", h.PodCIDR))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	check("compute-0 10.244.3.0/24, compute-1 10.244.0.0/24, master-1 10.244.2.0/24")
	delete(in.Recorded, "compute-2")
	check("compute-0 10.244.1.0/24, compute-1 10.244.0.0/24, master-1 10.244.2.0/24")
}

func TestTheEndpoint(t *testing.T) {
	for _, c := range []struct{ layer, balancer, want string }{
		{"", "", "198.18.0.3 []"},
		{"", "192.0.2.1", "192.0.2.1 [192.0.2.1]"},
		{"api: {publicName: api.example.com}", "192.0.2.1", "api.example.com [api.example.com 192.0.2.1]"},
	} {
		in := input(t, c.layer)
		in.Balancer = c.balancer
		if got := build(t, in); fmt.Sprint(got.Endpoint, " ", got.APINames) != c.want {
			t.Errorf("got %s %v, want %s", got.Endpoint, got.APINames, c.want)
		}
	}
}

func TestKubeconfigsGetNoNameThatOnlySSHKnows(t *testing.T) {
	for _, c := range []struct{ address, connectedTo, recorded, want string }{
		{"i-0abc", "", "", "198.18.0.3"},
		{"prod", "203.0.113.7", "", "203.0.113.7"},
		{"prod", "203.0.113.7", "prod", "prod"},
		{"master", "master", "", "master"},
		{"master.example.com", "", "", "master.example.com"},
	} {
		in := input(t, "")
		m := &in.Machines[2]
		m.Address, m.Facts.LoginAddress = c.address, c.connectedTo
		if c.recorded != "" {
			entry := build(t, in).With(spec.ControlPlane)[0].Entry()
			entry.Public = c.recorded
			in.Recorded = map[string]record.Host{m.Name: entry}
		}
		if got := build(t, in).Endpoint; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
