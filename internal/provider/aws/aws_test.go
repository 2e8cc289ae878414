//go:build e2e

package aws

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/provider"
	"slipway/internal/provider/aws/awstest"
	"slipway/internal/provider/providertest"
)

func open(t *testing.T, layers ...string) provider.Provider {
	return New(providertest.Spec(t, append([]string{"provider: {aws: {}}"}, layers...)...), providertest.Options(t, "ssh-ed25519 AAAAfirst"))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContract(t *testing.T) {
	account := awstest.Start(t)
	providertest.Run(t, providertest.Site{Resources: func() []string { return account.Resources(t) }, Balancer: true, New: func(name string) provider.Provider {
		return open(t, "name: "+name, "pools: {node: {roles: [control-plane], count: 0}}")
	}})
}

func TestContractThroughAFailureOfEachCall(t *testing.T) {
	account := awstest.Start(t)
	site := providertest.Site{Balancer: true, Resources: func() []string { return account.Resources(t) }}
	site.New = func(string) provider.Provider {
		return open(t, "services: {cloud: {}}\npools: {node: {machine: {publicAddress: false}}}")
	}
	site.Reset = func() { account.Reset(t) }
	providertest.FailEachCall(t, site, account.Intercept, providertest.Balanced("master-1", "node-1"))
}

func TestPoolsGetTheirSettings(t *testing.T) {
	account := awstest.Start(t)
	const settings = "machine: {publicAddress: false}\npools: {node: {preemptible: true, machine: {volume: 10}}}"
	want, before := providertest.Want("master-1", "node-1", "node-2"), account.Resources(t)
	fleet := providertest.Apply(t, open(t, settings), want)
	for key, value := range map[string]string{"ImageId": awstest.Debian, "MetadataOptions.HttpTokens": "required", "InstanceMarketOptions.MarketType": "spot",
		"BlockDeviceMapping.1.Ebs.Encrypted": "true", "BlockDeviceMapping.2.Ebs.Encrypted": "true", "NetworkInterface.1.AssociatePublicIpAddress": "false"} {
		if have := account.Launch("node-1").Get(key); have != value {
			t.Errorf("%s is %q, want %q", key, have, value)
		}
	}
	if one, two := fleet.Machines[1], fleet.Machines[2]; one.Vars["ec2_placement"] == two.Vars["ec2_placement"] || one.DataDisk == "" || !slices.Contains(one.Groups, "tag_clusterid_demo") {
		t.Errorf("the nodes are %+v and %+v", one, two)
	}
	if !slices.ContainsFunc(account.Resources(t), func(id string) bool { return strings.HasPrefix(id, "nat-") }) {
		t.Error("machines without a public address have no way out")
	}

	_, err := account.EC2.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{fleet.Machines[0].ID}})
	must(t, err)
	must(t, open(t, settings).Remove(t.Context(), want.UID, "node-2"))
	openToAll := func() (open bool) {
		_, groups := account.Instances(t)
		isAnyone := func(r types.IpRange) bool { return *r.CidrIp == "0.0.0.0/0" }
		for _, group := range groups {
			for _, p := range group.IpPermissions {
				sensitive := p.FromPort != nil && (*p.FromPort == 22 || *p.FromPort == 2379)
				open = open || sensitive && slices.ContainsFunc(p.IpRanges, isAnyone)
			}
		}
		return open
	}
	again := providertest.Narrow(t, open(t, settings, "firewall: {sshFrom: [203.0.113.0/24]}"), want, openToAll)
	if again.Machines[0].ID != fleet.Machines[0].ID || again.Machines[0].State != provider.Running ||
		again.Machines[2].ID == fleet.Machines[2].ID {
		t.Errorf("after a stop and a removal there are %+v", again.Machines)
	}
	must(t, open(t, settings).Destroy(t.Context(), want.UID))
	if after := account.Resources(t); !slices.Equal(before, after) {
		t.Errorf("the account had %q, and has %q", before, after)
	}
}

func TestGivenSubnetsAndRefusals(t *testing.T) {
	account := awstest.Start(t)
	vpc, subnets := usersNetwork(t, account)
	given := "provider: {aws: {securityGroups: [default], subnets: [" + subnets["public-a"] + "]}}"
	want, before := providertest.Want("master-1"), account.Resources(t)
	for code, fix := range map[string]string{"VcpuLimitExceeded": "Service Quotas", "UnauthorizedOperation": "docs/aws.md"} {
		account.Refuse("RunInstances", code, "In its own words.")
		_, err := open(t, given).Apply(t.Context(), want)
		providertest.WantError(t, err, "master-1", code+": In its own words", fix)
	}
	account.Refuse("RunInstances", "", "")
	fleet := providertest.Apply(t, open(t, given), want)
	groups := fleet.Machines[0].Groups
	if !slices.Contains(groups, "security_group_default") || !slices.Contains(groups, "vpc_id_"+vpc) {
		t.Errorf("the machine's groups are %q", groups)
	}

	tags := open(t).(*amazon).tags(types.ResourceTypeVpc, &site{uid: "other", format: provider.Format}, "")
	copied := &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16"), TagSpecifications: tags}
	_, err := account.EC2.CreateVpc(t.Context(), copied)
	must(t, err)
	_, err = open(t, given).List(t.Context())
	providertest.WantError(t, err, "there are 2 clusters named demo")
	vpcs, err := account.EC2.DescribeVpcs(t.Context(), &ec2.DescribeVpcsInput{Filters: []types.Filter{filter("tag:"+uidTag, "other")}})
	must(t, err)
	_, err = account.EC2.DeleteVpc(t.Context(), &ec2.DeleteVpcInput{VpcId: vpcs.Vpcs[0].VpcId})
	must(t, err)

	must(t, open(t, given).Destroy(t.Context(), want.UID))
	if after := account.Resources(t); !slices.Equal(before, after) {
		t.Errorf("the account had %q, and has %q", before, after)
	}
}
