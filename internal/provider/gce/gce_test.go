package gce

import (
	"os"
	"path"
	"slices"
	"testing"

	"google.golang.org/api/compute/v1"

	"slipway/internal/provider"
	"slipway/internal/provider/gce/gcetest"
	"slipway/internal/provider/providertest"
	"slipway/internal/spec"
)

func open(t *testing.T, layers ...string) provider.Provider {
	cfg := providertest.Spec(t, append([]string{"provider: {gce: {}}"}, layers...)...)
	return New(cfg, *cfg.Provider.GCE, providertest.Options(t, "ssh-ed25519 AAAAfirst"))
}

func TestContract(t *testing.T) {
	cloud := gcetest.Start(t)
	providertest.Run(t, providertest.Site{Resources: cloud.Resources, Balancer: true, New: func(name string) provider.Provider {
		return open(t, "name: "+name, "pools: {node: {roles: [control-plane], count: 0, machine: {zones: [us-central1-a, us-central1-b, us-central1-c]}}}")
	}})
}

func TestPoolsGetTheirSettings(t *testing.T) {
	cloud := gcetest.Start(t)
	const settings = `
provider: {gce: {machineAccount: nodes@slipway-test.iam.gserviceaccount.com}}
machine: {publicAddress: false, zones: [us-east1-b, us-east1-c]}
pools: {node: {preemptible: true, machine: {volume: 10}}}`
	want := providertest.Want("master-1", "node-1", "node-2")
	want.Balancer = provider.Balancer{Port: 6443, CheckPath: "/readyz", Members: []string{"master-1"}}
	providertest.Apply(t, open(t, settings), want)
	var zones []string
	for _, i := range gcetest.All[compute.Instance](cloud, "instances") {
		node := i.Name != "master-1"
		if node != (i.Scheduling != nil && i.Scheduling.ProvisioningModel == "SPOT") || node != (len(i.Disks) == 2) || i.NetworkInterfaces[0].AccessConfigs != nil ||
			!slices.Contains(i.Tags.Items, "clusterid-demo") || path.Base(i.Disks[0].InitializeParams.SourceImage) != "debian-13-trixie-v1" {
			t.Errorf("made %+v", i)
		}
		zones = append(zones, path.Base(i.Zone))
	}
	if !slices.Equal(zones, []string{"us-east1-b", "us-east1-b", "us-east1-c"}) {
		t.Errorf("the zones are %q", zones)
	}
	if rules := gcetest.All[compute.ForwardingRule](cloud, "forwardingRules"); rules[0].LoadBalancingScheme != "INTERNAL" || len(gcetest.All[compute.Router](cloud, "routers")) != 1 {
		t.Errorf("without public addresses there are %q", cloud.Resources())
	}
	openToAll := func() (open bool) {
		for _, rule := range gcetest.All[compute.Firewall](cloud, "firewalls") {
			for _, allowed := range rule.Allowed {
				sensitive := slices.Contains(allowed.Ports, "22") || slices.Contains(allowed.Ports, "2379")
				open = open || sensitive && slices.Contains(rule.SourceRanges, "0.0.0.0/0")
			}
		}
		return open
	}
	wider := providertest.Apply(t, open(t, settings, "firewall: {extraPorts: [{port: 8080}]}"), want)
	if len(wider.Revocations) > 0 {
		t.Errorf("a rule that only grows is listed as revoked: %q", wider.Revocations)
	}
	const changed = `
machine: {type: n2-standard-4}
firewall: {sshFrom: [203.0.113.0/24]}
pools: {node: {roles: [worker, infra]}}`
	fleet := providertest.Narrow(t, open(t, settings, changed), want, openToAll)
	if outdated := fleet.Machines[0].Outdated; !slices.Equal(outdated, []string{"type e2-standard-2 → n2-standard-4"}) {
		t.Errorf("out of date: %q", outdated)
	}
}

func TestRefusalsAreInGooglesWords(t *testing.T) {
	cloud := gcetest.Start(t)
	want, before := providertest.Want("master-1", "node-1"), cloud.Resources()
	_, err := open(t, "machine: {image: debain-13}").Apply(t.Context(), want)
	providertest.WantError(t, err, "no image or family debain-13")
	if !slices.Equal(before, cloud.Resources()) {
		t.Errorf("made all the same: %q", cloud.Resources())
	}
	cloud.Configure(gcetest.Settings{Denied: "compute.firewalls.insert"})
	_, err = open(t).Apply(t.Context(), want)
	providertest.WantError(t, err, "Required 'compute.firewalls.insert' permission", "docs/gce.md")
	cloud.Configure(gcetest.Settings{Quota: 1})
	_, err = open(t).Apply(t.Context(), want)
	providertest.WantError(t, err, "Quota 'INSTANCES' exceeded", "ask for more")
	cloud.Configure(gcetest.Settings{})
	if fleet := providertest.Apply(t, open(t), want); len(fleet.Machines) != 2 {
		t.Errorf("with quota there are %v", fleet.Machines)
	}
}

func TestEachKindOfKey(t *testing.T) {
	cloud := gcetest.Start(t)
	list := func(file, account string) error {
		settings := spec.GCEProvider{Project: gcetest.Project, CredentialsFile: spec.Path(file), ServiceAccountEmail: account}
		_, err := New(providertest.Spec(t, "provider: {gce: {}}"), settings, providertest.Options(t, "")).List(t.Context())
		return err
	}
	for file, account := range map[string]string{cloud.JSONFile: "", cloud.PEMFile: gcetest.Account} {
		if err := list(file, account); err != nil {
			t.Error(err)
		}
	}
	providertest.WantError(t, list(cloud.PEMFile, ""), "serviceAccountEmail")
	providertest.WantError(t, list(cloud.PEMFile, "other@example.com"), "invalid_grant", "check the service account")
	providertest.WantError(t, list(os.DevNull, ""), "must be a JSON key")
}
