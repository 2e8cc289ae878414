package render

import (
	"fmt"
	"net/netip"
	"testing"

	"slipway/internal/spec"
	"slipway/internal/topology"
)

func TestManyNodesAreAdmittedBySubnet(t *testing.T) {
	c := &cluster{Input: Input{Cluster: &topology.Cluster{}}}
	add := func(address string, answers bool) {
		peer := &topology.Host{HostConfig: spec.HostConfig{Roles: []spec.Role{spec.Worker, spec.Etcd}}, Internal: netip.MustParseAddr(address)}
		if answers {
			peer.Addresses = spec.Addresses{spec.CtlPlane: netip.PrefixFrom(peer.Internal, 24)}
		}
		c.Hosts = append(c.Hosts, peer)
	}
	for i := range maxListedHosts {
		add(fmt.Sprintf("198.18.%d.%d", i%2, i+10), true)
	}
	h := &host{c: c}
	if got := h.sources("", spec.Worker); len(got) != maxListedHosts {
		t.Errorf("at the limit, got %v, want every address", got)
	}
	add("198.18.0.1", false)
	add("198.18.7.1", false)
	if got, want := fmt.Sprint(h.sources("", spec.Worker)), "[198.18.0.0/24 198.18.1.0/24 198.18.7.1/32]"; got != want {
		t.Errorf("past the limit, got %s, want %s", got, want)
	}
	if got := h.sources("", spec.Etcd); len(got) != len(c.Hosts) {
		t.Errorf("for etcd, got %v, want every address", got)
	}
}
