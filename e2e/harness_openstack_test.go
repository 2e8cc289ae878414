//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"slipway/internal/provider/openstack/openstacktest"
)

// realCloudEnv names an entry of clouds.yaml to test against, in place of the stand-in.
const realCloudEnv = "SLIPWAY_TEST_OS_CLOUD"

// A backedCloud is the stand-in, with a local host behind each server that it will have.
type backedCloud struct {
	openstacktest.Cloud
	rack
	// rules has what was last enforced on each server that has booted, by its name.
	rules     map[string][]string
	published map[string]bool
}

func newBackedCloud(t *testing.T, octavia bool, names ...string) *backedCloud {
	t.Helper()
	b := &backedCloud{rack: newRack(t, names...), rules: map[string][]string{}, published: map[string]bool{}}
	addresses := map[string]string{}
	for name, s := range b.servers {
		addresses[name] = s.address
		s.admitOnly(t, nil)
	}
	b.Cloud = openstacktest.Start(t, openstacktest.Settings{Octavia: &octavia, Addresses: addresses, ProviderRange: b.subnet.String()})
	return b
}

// follow boots new servers, powers deleted ones off, and enforces the security groups.
func (b *backedCloud) follow(t *testing.T) {
	state := b.State(t)
	for _, ip := range state.Things["floatingips"] {
		if !b.published[ip.ID] {
			b.publish(t, ip.FloatingIP, ip.FixedIP)
			b.published[ip.ID] = true
		}
	}
	for name, s := range b.servers {
		was, booted := b.rules[name]
		made, rules := state.Named("servers", name), securityRules(state, state.Named("ports", name))
		switch {
		case made.ID == "" && booted:
			s.runc(t, "kill", name, "KILL").ok(t)
			delete(b.rules, name)
		case made.ID != "" && !slices.Equal(was, rules):
			s.admitOnly(t, rules)
			b.rules[name] = rules
		}
		if made.ID != "" && !booted {
			if volume := state.Named("volumes", name); volume.ID != "" {
				s.attach(t, volume.ID[:20])
			}
			b.rules[name] = rules
			b.Configure(t, openstacktest.Settings{Consoles: map[string]string{made.ID: s.firstBoot(t, made.CloudConfig)}})
		}
	}
}

func securityRules(state openstacktest.State, port openstacktest.Thing) (matches []string) {
	for _, rule := range state.Things["security_group_rules"] {
		var from []string
		for _, other := range state.Things["ports"] {
			if slices.Contains(other.SecurityGroups, rule.RemoteGroup) {
				from = append(from, other.FixedIPs[0].Address)
			}
		}
		if rule.RemotePrefix != "" {
			from = append(from, rule.RemotePrefix)
		}
		if slices.Contains(port.SecurityGroups, rule.Group) && len(from) > 0 && rule.Ethertype == "IPv4" {
			matches = append(matches, fmt.Sprintf("ip saddr { %s } %s", strings.Join(from, ", "), portMatch(rule.Protocol, rule.First, rule.Last)))
		}
	}
	return matches
}

// projectState reads a project through its APIs, as it would be read on a real cloud.
func projectState(t *testing.T) openstacktest.State {
	t.Helper()
	auth, endpoint, tlsConfig, err := clouds.Parse()
	check(t, err)
	auth.AllowReauth = true
	client, err := config.NewProviderClient(t.Context(), auth, config.WithTLSConfig(tlsConfig))
	check(t, err)
	nova, err := openstack.NewComputeV2(client, endpoint)
	check(t, err)
	neutron, err := openstack.NewNetworkV2(client, endpoint)
	check(t, err)
	state := openstacktest.State{Things: map[string][]openstacktest.Thing{}}
	read := func(service *gophercloud.ServiceClient, path ...string) {
		kind := strings.ReplaceAll(path[0], "-", "_")
		for url := service.ServiceURL(path...); url != ""; {
			var page map[string]json.RawMessage
			_, err := service.Get(t.Context(), url, &page, nil) //nolint:bodyclose // it has been read and closed
			check(t, err)
			state.Things[kind] = append(state.Things[kind], decode[[]openstacktest.Thing](t, string(page[kind]))...)
			url, err = gophercloud.ExtractNextURL(decode[[]gophercloud.Link](t, cmp.Or(string(page[kind+"_links"]), "[]")))
			check(t, err)
		}
	}
	read(nova, "servers", "detail")
	for _, kind := range []string{"networks", "subnets", "routers", "ports", "floatingips", "security-groups", "security-group-rules"} {
		read(neutron, kind)
	}
	if cinder, err := openstack.NewBlockStorageV3(client, endpoint); err == nil {
		read(cinder, "volumes")
	}
	return state
}
