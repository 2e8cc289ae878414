//go:build e2e

package openstack

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"slipway/internal/provider"
	"slipway/internal/provider/openstack/openstacktest"
	"slipway/internal/provider/providertest"
)

const asColleague = "provider: {openstack: {cloud: colleague}}"

func nodePortSources(s openstacktest.State) (ranges []string) {
	for _, rule := range s.Things["security_group_rules"] {
		if rule.First == 30000 && rule.Protocol == "tcp" && rule.RemotePrefix != "" {
			ranges = append(ranges, rule.RemotePrefix)
		}
	}
	return ranges
}

// TestAStricterCloud has a flavor without a disk, zones that volumes cannot cross, and only OVN for load balancers.
func TestAStricterCloud(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{BalancerProviders: []string{"ovn"}})
	pair := map[string]any{"keypair": map[string]string{"name": "mine", "public_key": "ssh-ed25519 AAAApair"}}
	cloud.Call(t, http.MethodPost, "/nova/v2.1/os-keypairs", pair, nil)
	before := cloud.State(t).Resources()
	const settings = "services: {cloud: {}}\nmachine: {type: diskless, volume: 5, zones: [a, c]}"
	o, want := open(t, settings, "provider: {openstack: {keyPair: mine}}"), providertest.Balanced("master-1")
	fleet := providertest.Apply(t, o, want)
	s := cloud.State(t)
	server := s.Things["servers"][0]
	if server.ConfigDrive != "True" || !strings.Contains(server.CloudConfig, "AAAApair") {
		t.Errorf("the server is %+v", server)
	}
	if ranges := nodePortSources(s); !slices.Equal(ranges, []string{"192.168.100.0/24"}) {
		t.Errorf("NodePorts admit %q", ranges)
	}
	c := fleet.Cloud
	if c.Loose || c.Issued || !c.ZonedDisks || c.BalancerProvider != "ovn" || c.ExternalNetwork == "" {
		t.Errorf("the cloud is %+v", c)
	}

	for range 2 {
		must(t, o.Issue(t.Context(), want.UID, "secret"))
	}
	issued := cloud.State(t).Things["application_credentials"]
	fleet, err := o.List(t.Context())
	if err != nil || !fleet.Cloud.Issued || len(issued) != 1 || len(issued[0].Roles) != 1 {
		t.Errorf("issued are %+v: %v", issued, err)
	}

	fleet = providertest.Apply(t, open(t, settings, asColleague), providertest.Balanced("master-1", "master-2"))
	if fleet.Cloud.ZonedDisks || len(cloud.State(t).Disturbed) > 0 {
		t.Errorf("the cloud is %+v, and Heat did %q", fleet.Cloud, cloud.State(t).Disturbed)
	}
	must(t, open(t).Destroy(t.Context(), want.UID))
	if after := cloud.State(t).Resources(); !slices.Equal(before, after) {
		t.Errorf("the project had %q, and has %q", before, after)
	}
}

func TestAStackOfTheFirstFormatKeepsItsServersAndItsAccess(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{})
	o, want := open(t), providertest.Want("master-1")
	must(t, o.change(t.Context(), keepFirewall, func(*stack) (*model, error) {
		m, err := o.next(t.Context(), nil, want)
		old := m.Machines["master-1"]
		old.Template, old.KeyPair, old.OwnKeyPair = "", "demo-0123", true
		m.Machines["master-1"], m.FirstFormat = old, provider.FirstFormat
		return m, err
	}))
	want = providertest.Want("master-1", "node-1")
	_, err := open(t, asColleague).Apply(t.Context(), want)
	providertest.WantError(t, err, "a key pair belongs to one user")

	fleet := providertest.Apply(t, o, want)
	if did := cloud.State(t).Disturbed; len(did) > 0 || !fleet.Cloud.Loose || len(fleet.Revocations) > 0 {
		t.Errorf("Heat did %q, and the fleet is %+v", did, fleet)
	}
	s, err := o.find(t.Context())
	if must(t, err); s.template.Parameters["slipway_format"].Default != float64(provider.Format) {
		t.Error("the first release would take this stack, and replace its new server")
	}
	isOpen := func() bool { return len(nodePortSources(cloud.State(t))) > 0 }
	providertest.Narrow(t, open(t, "firewall: {strict: true}"), want, isOpen)
}

func TestCheckListsEveryProblemAndMakesNothing(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{})
	before, want := cloud.State(t).Resources(), providertest.Balanced("master-1", "node-1", "node-2")
	report := providertest.WantProblems(t, open(t, "services: {cloud: {}}"), want)
	if len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "provider.openstack.nameServers") {
		t.Errorf("the notes are %q", report.Notes)
	}

	cloud.Configure(t, openstacktest.Settings{Quotas: map[string]int{"servers": 2, "security_groups": 3}})
	o := open(t, `
provider: {openstack: {externalNetwork: outside}}
pools: {master: {machine: {type: m1.huge, image: debain-13}}, node: {machine: {zones: [d], volume: 600}}}`)
	env := map[string]string{"OS_AUTH_URL": cloud.URL + "/identity",
		"OS_APPLICATION_CREDENTIAL_ID": "app", "OS_APPLICATION_CREDENTIAL_SECRET": "app-secret"}
	o.Getenv = func(name string) (string, bool) { return env[name], true }
	providertest.WantProblems(t, o, want, "log in with a password", `no network "outside"`, `no flavor "m1.huge"`,
		`no image "debain-13"`, "no zone d", "instances is 2, with 0 in use, and this run needs 3",
		"set provider.openstack.flatSecurityGroup", "volumes' size in GiB")
	if after := cloud.State(t).Resources(); !slices.Equal(before, after) {
		t.Errorf("the project had %q, and has %q", before, after)
	}

	o = open(t)
	o.Getenv = func(name string) (string, bool) { return env[name], true }
	_, err := o.Apply(t.Context(), want)
	providertest.WantError(t, err, "log in with a password")
}
