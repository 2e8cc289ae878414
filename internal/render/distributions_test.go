package render_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"slipway/internal/distro"
	"slipway/internal/facts"
	"slipway/internal/fixture"
)

const everyPackage = `
api: {virtualAddress: 198.18.0.200}
kubernetes: {podNetwork: multitenant}
services: {volumes: {persistent: {data: {size: 1Gi, nfs: {server: 198.18.0.99, path: /data}}}}}`

// renderedOn returns all that a one-host cluster has, as text, once edit has changed the host's facts.
func renderedOn(t *testing.T, layer string, edit func(*facts.Host)) (string, error) {
	t.Helper()
	in := fixture.Input(fixture.Spec(t, []string{"master-1"}, layer))
	edit(in.Machines[0].Facts)
	state, _, err := renderInput(t, in)
	if err != nil {
		return "", err
	}
	var all strings.Builder
	for _, p := range state.Hosts["master-1"].Packages {
		fmt.Fprintf(&all, "package %s\n", p.Name)
	}
	for _, f := range state.Hosts["master-1"].Files {
		fmt.Fprintf(&all, "file %s\n%s\n", f.Path, f.Content)
	}
	for _, o := range state.Objects {
		fmt.Fprintln(&all, o.Object)
	}
	return all.String(), nil
}

func TestEveryAdmittedDistributionHasThePackages(t *testing.T) {
	for _, d := range distro.All() {
		_, err := renderedOn(t, everyPackage, func(h *facts.Host) {
			h.OS.Distribution, h.Programs = d, map[string]bool{}
			h.SELinux, h.AppArmor = d.SecurityModule == "SELinux", d.SecurityModule == "AppArmor"
		})
		if err != nil {
			t.Errorf("%s: %v", d.Name, err)
		}
	}
}

func TestWhatAHostReportsChangesWhatItGets(t *testing.T) {
	onRHEL10 := func(h *facts.Host) {
		h.OS.Distribution, h.Kernel, h.SELinux = distro.Find("rhel", "", "10.0"), "6.12.0-55.el10_0.x86_64", true
	}
	const dualStack = `kubernetes: {podIPv6CIDR: "fd00:1::/48", serviceIPv6CIDR: "fd00:2::/108"}`
	for name, c := range map[string]struct {
		layer string
		edit  func(*facts.Host)
		want  []string
	}{
		"the modules of its kernel": {"{}", onRHEL10, []string{
			"package kernel-modules-extra-6.12.0-55.el10_0.x86_64\n", "br_netfilter vxlan nf_conntrack\n",
		}},
		"rules that nft may read": {everyPackage, onRHEL10, []string{"nft -f /etc/slipway/tenants.nft"}},
		"volumes that pods may write": {"services: {volumes: {}}", onRHEL10, []string{
			"for folder in /var/lib/slipway-volumes;", "chcon -t container_file_t", "type: spc_t",
		}},
		"a low limit on open files": {"{}", func(h *facts.Host) { h.CanRaiseLimits, h.OpenFiles = false, 4096 },
			[]string{"maxconn 1798\n"}},
		"routes from its router": {dualStack, func(h *facts.Host) {
			ipv6 := facts.Address{Prefix: netip.MustParsePrefix("2001:db8::1/64"), Link: "eth0"}
			h.Addresses = append(h.Addresses, ipv6)
			h.AcceptsRA = map[string]bool{"eth0": true, "eth1": true}
		}, []string{"net/ipv6/conf/eth0/accept_ra = 2\nnet.ipv6.conf.all.forwarding = 1"}},
	} {
		got, err := renderedOn(t, c.layer, c.edit)
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: no %q (%v)", name, want, err)
			}
		}
	}
}
