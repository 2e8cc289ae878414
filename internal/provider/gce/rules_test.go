package gce

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"slipway/internal/provider"
	"slipway/internal/provider/gce/gcetest"
	"slipway/internal/provider/providertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stop(t *testing.T, m provider.Machine) {
	t.Helper()
	g := open(t).(*gce)
	must(t, g.connect(t.Context()))
	must(t, g.do(t.Context(), g.api.Instances.Stop(g.project, m.Zone, m.Name)))
}

func wantNothingLeft(t *testing.T, cloud *gcetest.Cloud, p provider.Provider, before []string) {
	t.Helper()
	must(t, p.Destroy(t.Context(), "uid"))
	if after := cloud.Resources(); !slices.Equal(before, after) {
		t.Errorf("the project had %q, and has %q", before, after)
	}
}

func TestANewSeriesGetsHyperdisk(t *testing.T) {
	gcetest.Start(t)
	fleet := providertest.Apply(t, open(t, "pools: {node: {machine: {type: n4-standard-2}}}"),
		providertest.Want("master-1", "node-1"))
	if fleet.Cloud.DiskType != "hyperdisk-balanced" {
		t.Errorf("the workers' disks are %s", fleet.Cloud.DiskType)
	}
}

func TestRequiredOSLoginIsExplained(t *testing.T) {
	gcetest.Start(t).Configure(gcetest.Settings{RequireOSLogin: true})
	_, err := open(t).Apply(t.Context(), providertest.Want("master-1"))
	providertest.WantError(t, err, "master-1", "have the project exempted")
}

func TestASharedVPCHoldsTheRules(t *testing.T) {
	cloud := gcetest.Start(t)
	const shared = "provider: {gce: {subnetwork: projects/slipway-host/regions/us-central1/subnetworks/apps}}"
	before, want := cloud.Resources(), providertest.Want("master-1")
	providertest.WantProblems(t, open(t, shared), want)
	if fleet := providertest.Apply(t, open(t, shared), want); fleet.Cloud.NetworkProject != gcetest.Host {
		t.Errorf("the cloud is %+v", fleet.Cloud)
	}
	wantNothingLeft(t, cloud, open(t, shared), before)
}

// exposure says how the cluster's machines can be reached besides what its spec lists.
func exposure(cloud *gcetest.Cloud) (ways []string) {
	rules := gcetest.All[*compute.Firewall](cloud, "firewalls")
	if !slices.ContainsFunc(rules, func(rule *compute.Firewall) bool { return denies(rule) && rule.Priority > 1000 }) {
		ways = append(ways, "default rules")
	}
	for _, rule := range rules {
		isNodePorts := func(a *compute.FirewallAllowed) bool { return slices.Contains(a.Ports, "30000-32767") }
		if slices.Contains(rule.SourceRanges, "0.0.0.0/0") && slices.ContainsFunc(rule.Allowed, isNodePorts) {
			ways = append(ways, "NodePorts")
		}
	}
	metadata := gcetest.All[compute.Instance](cloud, "instances")[0].Metadata.Items
	if !slices.ContainsFunc(metadata, func(item *compute.MetadataItems) bool { return item.Key == blockKeys }) {
		ways = append(ways, "project keys")
	}
	return ways
}

func TestANewClusterIsStrict(t *testing.T) {
	cloud := gcetest.Start(t)
	fleet := providertest.Apply(t, open(t, "provider: {gce: {network: default}}"), providertest.Want("master-1"))
	if ways := exposure(cloud); len(ways) > 0 || fleet.Cloud.Loose {
		t.Errorf("it is open through %q", ways)
	}
}

func TestAnOldClusterKeepsItsAccessUntilAsked(t *testing.T) {
	cloud := gcetest.Start(t)
	const network = "provider: {gce: {network: default}}"
	first, want := open(t, network).(*gce), providertest.Want("master-1")
	first.newFormat = provider.FirstFormat
	providertest.Apply(t, first, want)
	made := cloud.Resources()

	fleet := providertest.Apply(t, open(t, network), want)
	if !fleet.Cloud.Loose || len(fleet.Revocations) > 0 || !slices.Equal(made, cloud.Resources()) {
		t.Errorf("this Slipway has made %+v of it", fleet)
	}
	isOpen := func() bool { return len(exposure(cloud)) == 3 }
	fleet = providertest.Narrow(t, open(t, network, "firewall: {strict: true}"), want, isOpen)
	if ways := exposure(cloud); !slices.Equal(ways, []string{"project keys"}) || len(fleet.Machines[0].Outdated) != 1 {
		t.Errorf("it is open through %q, and out of date by %q", ways, fleet.Machines[0].Outdated)
	}
}

func TestTheBalancerDropsAFailedMembersSessions(t *testing.T) {
	cloud := gcetest.Start(t)
	providertest.Apply(t, open(t), providertest.Balanced("master-1"))
	policy := gcetest.All[compute.BackendService](cloud, "backendServices")[0].ConnectionTrackingPolicy
	if policy == nil || policy.ConnectionPersistenceOnUnhealthyBackends != "NEVER_PERSIST" {
		t.Errorf("the policy is %+v", policy)
	}
}

func TestTheEndpointOutlivesAStop(t *testing.T) {
	cloud := gcetest.Start(t)
	before, want := cloud.Resources(), providertest.Want("master-1", "node-1")
	was := providertest.Apply(t, open(t), want).Machines
	stop(t, was[0])
	stop(t, was[1])
	now := providertest.Apply(t, open(t), want).Machines
	if now[0].Address != was[0].Address || now[1].Address == was[1].Address {
		t.Errorf("the machines were %+v, and are %+v", was, now)
	}
	must(t, open(t).Remove(t.Context(), want.UID, "master-1"))
	if left := gcetest.All[compute.Address](cloud, "addresses"); len(left) > 0 {
		t.Errorf("left: %+v", left)
	}
	wantNothingLeft(t, cloud, open(t), before)
}

func TestASpotMachineTriesEachZoneAndThenIsLeftOut(t *testing.T) {
	cloud := gcetest.Start(t)
	const spot = "pools: {node: {preemptible: true, machine: {zones: [us-central1-a, us-central1-b]}}}"
	cloud.Configure(gcetest.Settings{Full: []string{"us-central1-a", "us-central1-b"}})
	fleet := providertest.Apply(t, open(t, spot), providertest.Want("master-1", "node-1"))
	if len(fleet.Revocations) > 0 {
		t.Errorf("a pool without room loses %q", fleet.Revocations)
	}
	cloud.Configure(gcetest.Settings{Full: []string{"us-central1-a"}})
	fleet = providertest.Apply(t, open(t, spot), providertest.Want("master-1", "node-1"))
	if fleet.Machines[1].Zone != "us-central1-b" {
		t.Errorf("the machines are %+v", fleet.Machines)
	}
	cloud.Configure(gcetest.Settings{Full: []string{"us-central1-a", "us-central1-b"}})
	fleet = providertest.Apply(t, open(t, spot), providertest.Want("master-1", "master-2", "node-1", "node-2"))
	if len(fleet.Machines) != 3 || len(fleet.Unavailable) != 1 ||
		!strings.Contains(fleet.Unavailable[0].Cause, "enough") {
		t.Errorf("there are %+v, and unavailable %+v", fleet.Machines, fleet.Unavailable)
	}
}

func accounts(cloud *gcetest.Cloud) (names []string) {
	for _, i := range gcetest.All[compute.Instance](cloud, "instances") {
		name, _, _ := strings.Cut(accountOf(&i), "@")
		names = append(names, i.Name+"="+name)
	}
	return names
}

func TestOnlyTheControlPlaneGetsTheIdentity(t *testing.T) {
	cloud := gcetest.Start(t)
	const settings = `
services: {cloud: {}}
pools: {ci: {roles: [worker], count: 1, machine: {identity: ci@example.com}}}`
	before, want := cloud.Resources(), providertest.Want("ci-1", "master-1", "node-1")
	// The second time is a restore, which finds the role deleted.
	for range 2 {
		providertest.Apply(t, open(t, settings), want)
		wanted := []string{"ci-1=ci", "master-1=" + provider.ShortName("uid"), "node-1="}
		if have := accounts(cloud); !slices.Equal(have, wanted) {
			t.Errorf("the accounts are %q", have)
		}
		wantNothingLeft(t, cloud, open(t), before)
	}
}

func TestARunningMachineMustStopToGetAnAccount(t *testing.T) {
	cloud := gcetest.Start(t)
	const controllers = "services: {cloud: {}}"
	want := providertest.Want("master-1")
	providertest.Apply(t, open(t), want)
	fleet, err := open(t, controllers).List(t.Context())
	if must(t, err); len(fleet.Obstacles) != 1 || !strings.Contains(fleet.Obstacles[0], "instances stop master-1") {
		t.Errorf("the obstacles are %q", fleet.Obstacles)
	}
	stop(t, fleet.Machines[0])
	if fleet = providertest.Apply(t, open(t, controllers), want); len(fleet.Obstacles) > 0 {
		t.Errorf("the obstacles are %q, and the accounts %q", fleet.Obstacles, accounts(cloud))
	}
}

func TestCheckListsEveryProblemAndMakesNothing(t *testing.T) {
	cloud := gcetest.Start(t)
	before, want := cloud.Resources(), providertest.Balanced("master-1", "node-1", "node-2")
	if report := providertest.WantProblems(t, open(t, "services: {cloud: {}}"), want); len(report.Notes) > 0 {
		t.Errorf("the notes are %q", report.Notes)
	}
	cloud.Configure(gcetest.Settings{Lacks: []string{"iam.roles.create", "compute.forwardingRules.create"}})
	providertest.WantProblems(t, open(t, `
provider: {gce: {network: default, subnetwork: none}}
services: {cloud: {}}
pools:
  master: {machine: {type: n4-standard-2, zones: [us-central1-f, us-east1-b]}}
  node: {machine: {type: e2-standard-16, image: debain-13, disk: 300}}`), want,
		"us-central1-f has no machine type n4-standard-2", "us-east1-b is outside", "no image or family debain-13",
		"no subnetwork none", "lack compute.forwardingRules.create, iam.roles.create",
		"CPUS in us-central1 is 24, with 0 in use, and this run needs 32", "SSD_TOTAL_GB")
	if !slices.Equal(before, cloud.Resources()) {
		t.Errorf("made all the same: %q", cloud.Resources())
	}
}
