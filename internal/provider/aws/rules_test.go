//go:build e2e

package aws

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"slipway/internal/provider"
	"slipway/internal/provider/aws/awstest"
	"slipway/internal/provider/providertest"
)

// usersNetwork makes a VPC whose subnets' names say what they are. None gives public addresses by itself.
func usersNetwork(t *testing.T, account *awstest.Account) (vpc string, subnets map[string]string) {
	ctx, api := t.Context(), account.EC2
	made, err := api.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.9.0.0/16")})
	must(t, err)
	vpc, subnets = *made.Vpc.VpcId, map[string]string{}
	gateway, err := api.CreateInternetGateway(ctx, nil)
	must(t, err)
	table, err := api.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: &vpc})
	must(t, err)
	tableID := table.RouteTable.RouteTableId
	_, err = api.CreateRoute(ctx, &ec2.CreateRouteInput{RouteTableId: tableID,
		DestinationCidrBlock: new("0.0.0.0/0"), GatewayId: gateway.InternetGateway.InternetGatewayId})
	must(t, err)
	for i, name := range []string{"private-a", "public-a", "private-b"} {
		tier, zone, _ := strings.Cut(name, "-")
		subnet, err := api.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: &vpc,
			CidrBlock: new(fmt.Sprintf("10.9.%d.0/24", i)), AvailabilityZone: new("us-east-1" + zone)})
		must(t, err)
		if subnets[name] = *subnet.Subnet.SubnetId; tier == public {
			link := &ec2.AssociateRouteTableInput{RouteTableId: tableID, SubnetId: subnet.Subnet.SubnetId}
			_, err = api.AssociateRouteTable(ctx, link)
			must(t, err)
		}
	}
	return vpc, subnets
}

func wantNothingLeft(t *testing.T, account *awstest.Account, before []string) {
	t.Helper()
	must(t, open(t).Destroy(t.Context(), "uid"))
	if after := account.Resources(t); !slices.Equal(before, after) {
		t.Errorf("the account had %q, and has %q", before, after)
	}
}

func TestRoutesSayWhichSubnetIsPublic(t *testing.T) {
	account := awstest.Start(t)
	_, subnets := usersNetwork(t, account)
	given := fmt.Sprintf(`
provider: {aws: {subnets: [%s, %s, %s]}}
pools: {master: {machine: {publicAddress: false}}}`, subnets["public-a"], subnets["private-a"], subnets["private-b"])
	providertest.Apply(t, open(t, given), providertest.Balanced("master-1", "node-1"))
	for name, want := range map[string]string{"master-1": "private-a", "node-1": "public-a"} {
		if have := account.Launch(name).Get("NetworkInterface.1.SubnetId"); have != subnets[want] {
			t.Errorf("%s is in %s, and the subnets are %v", name, have, subnets)
		}
	}
	balancers, err := account.ELB.DescribeLoadBalancers(t.Context(), nil)
	must(t, err)
	if have := *balancers.LoadBalancers[0].AvailabilityZones[0].SubnetId; have != subnets["public-a"] {
		t.Errorf("the load balancer is in %s, and the subnets are %v", have, subnets)
	}
	_, err = open(t, given, "pools: {node: {machine: {zones: [us-east-1b]}}}").
		Apply(t.Context(), providertest.Balanced("master-1", "node-1", "node-2"))
	providertest.WantError(t, err, "no public subnet in zone us-east-1b")
}

func TestManyRolesFitAnInterface(t *testing.T) {
	awstest.Start(t)
	const roles = "services: {router: {}}\npools: {master: {roles: [control-plane, etcd, infra, dns]}}"
	providertest.Apply(t, open(t, roles), providertest.Want("master-1", "node-1"))
}

func nodePortsAreOpen(t *testing.T, account *awstest.Account) bool {
	_, groups := account.Instances(t)
	isOpen := func(p types.IpPermission) bool {
		return p.FromPort != nil && *p.FromPort == 30000 && len(p.IpRanges) > 0
	}
	return slices.ContainsFunc(groups, func(g types.SecurityGroup) bool {
		return slices.ContainsFunc(g.IpPermissions, isOpen)
	})
}

func TestAnOldClusterKeepsItsGroupsAndItsAccessUntilAsked(t *testing.T) {
	account := awstest.Start(t)
	before, first, want := account.Resources(t), open(t).(*amazon), providertest.Want("master-1")
	first.newFormat = provider.FirstFormat
	providertest.Apply(t, first, want)
	made := account.Resources(t)

	fleet := providertest.Apply(t, open(t), want)
	if !fleet.Cloud.Loose || len(fleet.Revocations) > 0 || !slices.Equal(made, account.Resources(t)) {
		t.Errorf("this Slipway has made %+v of it", fleet)
	}
	want = providertest.Want("master-1", "master-2")
	isOpen := func() bool { return nodePortsAreOpen(t, account) }
	fleet = providertest.Narrow(t, open(t, "firewall: {strict: true}"), want, isOpen)
	if groups := fleet.Machines[1].Groups; !slices.Contains(groups, "security_group_slipway_demo_etcd") {
		t.Errorf("a new machine's groups are %q", groups)
	}
	wantNothingLeft(t, account, before)

	if providertest.Apply(t, open(t), want); isOpen() {
		t.Error("a new cluster's NodePorts are open")
	}
}

func TestTheEndpointHasAnAddressOfItsOwn(t *testing.T) {
	account := awstest.Start(t)
	before := account.Resources(t)
	fleet := providertest.Apply(t, open(t), providertest.Want("master-1", "node-1"))
	reserved, err := account.EC2.DescribeAddresses(t.Context(), nil)
	must(t, err)
	if len(reserved.Addresses) != 1 || *reserved.Addresses[0].PublicIp != fleet.Machines[0].Address {
		t.Errorf("master-1 is at %s, and reserved are %+v", fleet.Machines[0].Address, reserved.Addresses)
	}
	must(t, open(t).Remove(t.Context(), "uid", "master-1"))
	if slices.Contains(account.Resources(t), *reserved.Addresses[0].AllocationId) {
		t.Error("the address has outlived its machine")
	}
	wantNothingLeft(t, account, before)
}

func TestASpotMachineTriesEachZoneAndThenIsLeftOut(t *testing.T) {
	account := awstest.Start(t)
	const spot = "pools: {node: {preemptible: true, machine: {zones: [us-east-1a, us-east-1b]}}}"
	account.Configure(awstest.Settings{Full: []string{"us-east-1a"}})
	fleet := providertest.Apply(t, open(t, spot), providertest.Want("master-1", "node-1"))
	if fleet.Machines[1].Zone != "us-east-1b" {
		t.Errorf("the machines are %+v", fleet.Machines)
	}
	account.Configure(awstest.Settings{Full: []string{"us-east-1a", "us-east-1b"}})
	fleet = providertest.Apply(t, open(t, spot), providertest.Want("master-1", "master-2", "node-1", "node-2"))
	if len(fleet.Machines) != 3 || len(fleet.Unavailable) != 1 || fleet.Unavailable[0].Name != "node-2" {
		t.Errorf("there are %+v, and unavailable %+v", fleet.Machines, fleet.Unavailable)
	}
}

func TestOnlyTheControlPlaneGetsTheIdentity(t *testing.T) {
	account := awstest.Start(t)
	profile := &iam.CreateInstanceProfileInput{InstanceProfileName: new("ci")}
	_, err := account.IAM.CreateInstanceProfile(t.Context(), profile)
	must(t, err)
	const named = "pools: {ci: {roles: [worker], count: 1, machine: {identity: ci}}}"
	before := account.Resources(t)
	providertest.Apply(t, open(t, named), providertest.Want("ci-1", "master-1", "node-1"))

	// master-1 gets it while it runs, and master-2 from its start.
	providertest.Apply(t, open(t, named, "services: {cloud: {}}"), providertest.Want("master-1", "master-2"))
	instances, groups := account.Instances(t)
	for _, i := range instances {
		want := map[string]string{"ci": "ci", "master": provider.ShortName("uid")}[tagValue(i.Tags, poolTag)]
		isOwned := func(g types.SecurityGroup) bool {
			return slices.Contains(groupIDs(i), *g.GroupId) && tagValue(g.Tags, "kubernetes.io/cluster/demo") != ""
		}
		isOther := func(g types.SecurityGroup) bool { return !isOwned(g) }
		if owned := slices.DeleteFunc(slices.Clone(groups), isOther); profileOf(i) != want || len(owned) != 1 {
			t.Errorf("%s has the profile %q, and %d groups with the cluster's tag", nameOf(i), profileOf(i), len(owned))
		}
	}
	wantNothingLeft(t, account, before)
}

func TestCheckListsEveryProblemAndMakesNothing(t *testing.T) {
	account := awstest.Start(t)
	_, subnets := usersNetwork(t, account)
	before, want := account.Resources(t), providertest.Balanced("master-1", "master-2", "node-1")
	if report := providertest.WantProblems(t, open(t, "services: {cloud: {}}"), want); len(report.Notes) > 0 {
		t.Errorf("the notes are %q", report.Notes)
	}
	account.Refuse("RunInstances", "UnauthorizedOperation", "No.")
	account.Refuse("GetRole", "AccessDenied", "No.")
	providertest.WantProblems(t, open(t, fmt.Sprintf(`
provider: {aws: {subnets: [%s, %s], keyPair: none, securityGroups: [default, default-2, default-3]}}
services: {cloud: {}}
pools:
  master: {machine: {type: m6i.8xlarge, publicAddress: false}}
  node: {machine: {image: debain-13, zones: [us-east-1b]}}`, subnets["public-a"], subnets["private-b"])), want,
		"may not use ec2:RunInstances", "may not use IAM", "has no image debain-13",
		"no public subnet in zone us-east-1b",
		"load balancer needs a subnet with a route to an internet gateway in zone us-east-1b", "provider.aws.keyPair",
		"no security group default-2", "processors is 32, with 0 in use, and this run needs 66",
		"security groups a machine")
	if after := account.Resources(t); !slices.Equal(before, after) {
		t.Errorf("the account had %q, and has %q", before, after)
	}
}
