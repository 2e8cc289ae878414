//go:build e2e

package openstack

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/provider/openstack/openstacktest"
	"slipway/internal/provider/providertest"
)

func TestContract(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{Conflicts: 2})
	providertest.Run(t, providertest.Site{
		New: func(name string) provider.Provider {
			return open(t, "name: "+name, "pools: {node: {roles: [control-plane], count: 0}}")
		},
		Resources: func() []string { return cloud.State(t).Resources() },
		Balancer:  true,
	})
}

func TestContractThroughAFailureOfEachCall(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{})
	site := providertest.Site{Resources: func() []string { return cloud.State(t).Resources() }}
	site.New = func(string) provider.Provider { return open(t, "provider: {openstack: {flatSecurityGroup: true}}") }
	providertest.FailEachCall(t, site, cloud.Intercept, providertest.Want("node-1"))
}

func apply(t *testing.T, o *openStack, names ...string) provider.Fleet {
	t.Helper()
	return providertest.Apply(t, o, providertest.Want(names...))
}

func TestHeatRefusesAMisspeltProperty(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{})
	for _, slip := range []struct {
		in        *string
		good, bad string
	}{{&serverTemplate, "user_data_format:", "user_data_fromat:"}, {&clusterTemplate, "dns_nameservers:", "dns_name_servers:"}} {
		good := *slip.in
		*slip.in = strings.Replace(good, slip.good, slip.bad, 1)
		_, err := open(t).Apply(t.Context(), providertest.Want("master-1"))
		*slip.in = good
		providertest.WantError(t, err, "Unknown Property "+strings.TrimSuffix(slip.bad, ":"))
	}
	if made := cloud.State(t).Things["ports"]; len(made) > 0 {
		t.Errorf("made all the same: %v", made)
	}
}

func TestAnUpdateTouchesNoRunningServer(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{})
	const before = `
machine: {volume: 10, serverGroup: anti-affinity, zones: [a, b]}
networks: {internal_api: {cidr: "fd00:2000::/64"}, tenant: {cidr: 198.19.1.0/24}}
serviceNetworks: {etcd: internal_api, overlay: tenant}
pools: {master: {networks: [internal_api, tenant]}, node: {networks: [tenant]}}`
	first := apply(t, open(t, before), "master-1", "node-1")
	master := first.Machines[0]
	if s := cloud.State(t); !master.Addresses["internal_api"].Is6() || !master.Addresses["tenant"].Is4() ||
		master.DataDisk != provider.DiskByID(s.Named("volumes", "demo-master-1").ID[:20]) ||
		s.Named("servers", "demo-node-1").Hints.Group != s.Named("server_groups", "demo-node-anti-affinity").ID {
		t.Errorf("master-1 is %+v, in %+v", master, s.Things["servers"])
	}

	// Another operator changes all that there is to change, and the old image's name has come to mean another.
	cloud.Call(t, http.MethodPost, "/control/images/debian-13", nil, nil)
	o := open(t, before, "machine: {type: m1.large, image: debian-12, volume: 20, serverGroup: affinity}\nfirewall: {apiFrom: [198.19.9.0/24]}")
	o.Access = func(string) (provider.Access, error) {
		return provider.Access{User: "other", Keys: []string{"ssh-ed25519 AAAAother"}}, nil
	}
	second := apply(t, o, "master-1", "node-1", "node-2")
	s := cloud.State(t)
	old, fresh := s.Named("servers", "demo-node-1"), s.Named("servers", "demo-node-2")
	if len(s.Disturbed) > 0 || second.Machines[0].ID != master.ID || second.Machines[1].ID != first.Machines[1].ID {
		t.Errorf("Heat did %q", s.Disturbed)
	}
	if !strings.Contains(fresh.CloudConfig, "AAAAother") || old.Zone != "a" || fresh.Zone != "b" {
		t.Errorf("the old server is %+v and the new one %+v", old, fresh)
	}
	wantOutdated := []string{"flavor m1.medium → m1.large", "image debian-13 → debian-12", "volume 10 → 20", "server group anti-affinity → affinity"}
	if got := second.Machines[1].Outdated; !slices.Equal(got, wantOutdated) || second.Machines[2].Outdated != nil {
		t.Errorf("node-1 is out of date by %q, and node-2 by %q", got, second.Machines[2].Outdated)
	}
	_, err := open(t, before, "provider: {openstack: {subnet: 198.19.7.0/24}}").Apply(t.Context(), providertest.Want("master-1"))
	providertest.WantError(t, err, "provider.openstack.subnet", "change it back")

	// The same engine does act on a server whose values change, so the above shows something.
	must(t, o.change(t.Context(), keepFirewall, func(s *stack) (*model, error) {
		m := s.Machines["node-1"]
		m.ImageID, m.FlavorID = s.Machines["node-2"].ImageID, s.Machines["node-2"].FlavorID
		s.Machines["node-1"] = m
		return s.model, nil
	}))
	if did := cloud.State(t).Disturbed; !slices.Contains(did, "rebuild demo-node-1") || !slices.Contains(did, "resize demo-node-1") {
		t.Errorf("with changed values, Heat did %q", did)
	}
}

func TestAFailedStackIsCarriedOn(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{Quotas: map[string]int{"servers": 1}})
	_, err := open(t, "machine: {type: m1.huge}").Apply(t.Context(), providertest.Want("master-1"))
	providertest.WantError(t, err, `no flavor "m1.huge"`, "m1.large")

	_, err = open(t).Apply(t.Context(), providertest.Want("master-1", "node-1"))
	providertest.WantError(t, err, "-1: server: Forbidden: Quota exceeded for instances", "have its quota raised", "the next `slipway up` carries on")
	survivor := cloud.State(t).Things["servers"][0]
	cloud.Configure(t, openstacktest.Settings{Quotas: map[string]int{"servers": 10}})
	apply(t, open(t), "master-1", "node-1")

	_, err = open(t, "machine: {type: no-host-has-this}").Apply(t.Context(), providertest.Want("master-1", "node-1", "node-2"))
	providertest.WantError(t, err, "node-2: server: ", "No valid host was found")
	// This run is killed while Heat is at work, and the next finds the stack in progress.
	o := open(t)
	ctx, kill := context.WithCancel(t.Context())
	o.Progress = onStart(kill)
	if _, err := o.Apply(ctx, providertest.Want("master-1", "node-1", "node-2")); !errors.Is(err, context.Canceled) {
		t.Fatalf("the killed run gave %v", err)
	}
	o = open(t)
	fleet := apply(t, o, "master-1", "node-1", "node-2")
	if s := cloud.State(t); len(s.Things["servers"]) != 3 || s.Named("servers", survivor.Name).ID != survivor.ID || fleet.Machines[2].State != provider.Running {
		t.Errorf("the servers are %+v", s.Things["servers"])
	}

	must(t, servers.Stop(t.Context(), o.nova, fleet.Machines[1].ID).ExtractErr())
	must(t, servers.Delete(t.Context(), o.nova, fleet.Machines[2].ID).ExtractErr())
	if now, err := o.List(t.Context()); err != nil || len(now.Machines) != 2 || now.Machines[1].State != provider.Stopped {
		t.Errorf("with one server stopped and one deleted, List gives %+v, %v", now, err)
	}
	for _, m := range apply(t, o, "master-1", "node-1", "node-2").Machines {
		if m.State != provider.Running {
			t.Errorf("%s is %s", m.Name, m.State)
		}
	}
}

func TestCredentials(t *testing.T) {
	cloud := openstacktest.Start(t, openstacktest.Settings{Octavia: new(false)})
	url := cloud.URL + "/identity"
	for name, c := range map[string]struct {
		env          map[string]string
		ini, problem string
	}{
		"openrc":                 {env: map[string]string{"OS_AUTH_URL": url, "OS_USERNAME": "demo", "OS_PASSWORD": "pass#word", "OS_PROJECT_NAME": "demo"}},
		"application credential": {env: map[string]string{"OS_AUTH_URL": url, "OS_APPLICATION_CREDENTIAL_ID": "app", "OS_APPLICATION_CREDENTIAL_SECRET": "app-secret", "OS_PROJECT_NAME": "demo"}},
		"nova.ini wins": {env: map[string]string{"OS_PASSWORD": "wrong"},
			ini: "\ufeff# old\r\n[OpenStack]\r\nusername = demo\r\napi_key = pass#word\r\nauth_url: " + url + "\r\nproject_id = demo\r\nregion_name =\r\n"},
		"none":           {problem: "no OpenStack credentials"},
		"wrong password": {env: map[string]string{"OS_AUTH_URL": url, "OS_USERNAME": "demo", "OS_PASSWORD": "wrong", "OS_PROJECT_ID": "project"}, problem: "requires authentication"},
	} {
		t.Run(name, func(t *testing.T) {
			o := open(t)
			o.Getenv = func(name string) (string, bool) { return c.env[name], true }
			if c.ini != "" {
				write(t, o.Home+"/nova.ini", c.ini)
			}
			has, err := o.HasBalancer(t.Context())
			if c.problem != "" {
				providertest.WantError(t, err, c.problem)
			} else if err != nil || has {
				t.Errorf("HasBalancer gives %t, %v", has, err)
			}
		})
	}
}

func write(t *testing.T, path, text string) { must(t, os.WriteFile(path, []byte(text), 0o600)) }

// onStart is a Reporter that calls a function when work begins.
type onStart func()

func (f onStart) Start(string, string) progress.Task { f(); return progress.Discard{} }
func (onStart) Note(string, ...any)                  {}
