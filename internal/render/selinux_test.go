package render

import (
	"net/netip"
	"strings"
	"testing"

	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

func TestDistributionFollowsFactsAndRoles(t *testing.T) {
	templates, err := loadTemplates()
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{templates: templates, Input: Input{
		Cluster:  &topology.Cluster{Spec: &spec.Config{}},
		Software: map[artifact.Ref]record.Software{{Component: release.Containerd}: {Component: release.Containerd}},
	}}
	c.Spec.API.VirtualAddress = netip.MustParseAddr("198.18.0.100")
	rhel := facts.Host{SELinux: true, OS: facts.OS{Distribution: distro.Find("rhel", "", "9")},
		Programs: map[string]bool{"NetworkManager": true}}
	for _, tc := range []struct {
		role  spec.Role
		facts facts.Host
		want  string
	}{
		{spec.ControlPlane, rhel, "haproxy_connect_any keepalived_connect_any container-selinux container_runtime_exec_t managed=0"},
		{spec.Worker, rhel, "haproxy_connect_any container-selinux container_runtime_exec_t managed=0"},
		{spec.LB, rhel, "haproxy_connect_any"},
		{spec.Etcd, rhel, ""},
		{spec.Worker, facts.Host{}, ""},
	} {
		h := &host{c: c, seen: map[string]bool{}, Host: &topology.Host{HostConfig: spec.HostConfig{Roles: []spec.Role{tc.role}}, Facts: &tc.facts}}
		securityModule(h)
		if h.IsNode() {
			networkManagers(h)
		}
		var all strings.Builder
		for _, f := range h.out.Files {
			all.Write(f.Content)
		}
		for _, p := range h.out.Packages {
			all.WriteString(p.Name)
		}
		var got []string
		for _, word := range []string{"haproxy_connect_any", "keepalived_connect_any", "container-selinux", "container_runtime_exec_t", "managed=0"} {
			if strings.Contains(all.String(), word) {
				got = append(got, word)
			}
		}
		if strings.Join(got, " ") != tc.want || len(h.errs) > 0 {
			t.Errorf("%s: got %q and errors %v, want %q", tc.role, got, h.errs, tc.want)
		}
	}
}
