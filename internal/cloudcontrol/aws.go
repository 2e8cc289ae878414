package cloudcontrol

import (
	"encoding/json"
	"slices"

	"slipway/internal/provider"
	"slipway/internal/release"
)

// aws is cloud-provider-aws and the EBS driver. An instance's hop limit keeps pods from its credentials.
func aws(cluster string) *Cloud {
	return &Cloud{
		Name: "aws", Driver: "ebs.csi.aws.com", ManagerImage: release.AWSController, DriverImage: release.AWSDisks,
		Identity:   provider.Identity{Policy: awsPolicy(cluster)},
		ProviderID: func(_ provider.Cloud, m provider.Machine) string { return "aws:///" + m.Zone + "/" + m.ID },
		Setup:      awsSetup,
	}
}

// awsSetup names the region, VPC, subnet and cluster, so that neither program asks the metadata service for them.
func awsSetup(s Site) Setup {
	config := section("Global", "Region", s.Region, "VPC", s.Network, "SubnetID", s.Subnet,
		"KubernetesClusterID", s.Cluster)
	return Setup{
		Files:          map[string]string{ConfigFile: config},
		ControllerArgs: []string{"controller", "--endpoint=unix:" + Socket, "--k8s-tag-cluster-id=" + s.Cluster},
		NodeArgs:       []string{"node", "--endpoint=unix:" + Socket},
		DriverEnv:      map[string]string{"AWS_REGION": s.Region},
		Parameters:     map[string]string{"type": "gp3", "encrypted": "true"},
	}
}

// A statement is part of an IAM policy.
type statement struct {
	Sid, Effect string
	Action      []string
	Resource    string
	Condition   map[string]map[string][]string `json:",omitempty"`
}

// awsPolicy lets them read, make what carries the cluster's tag, and change only what carries it.
func awsPolicy(cluster string) string {
	ec2 := func(actions string) []string { return prefixed("ec2:", actions) }
	elb := func(actions string) []string { return prefixed("elasticloadbalancing:", actions) }
	allow := func(name, resource string, actions ...[]string) statement {
		return statement{Sid: name, Effect: "Allow", Action: slices.Concat(actions...), Resource: resource}
	}
	allowIf := func(name, key string, values []string, actions ...[]string) statement {
		s := allow(name, "*", actions...)
		s.Condition = map[string]map[string][]string{"StringEquals": {key: values}}
		return s
	}
	tag, owned := "kubernetes.io/cluster/"+cluster, []string{"owned"}
	statements := []statement{
		allow("Read", "*",
			ec2(`DescribeAvailabilityZones DescribeInstances DescribeInstanceTopology DescribeInstanceTypes
				DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeVolumes DescribeVolumesModifications
				DescribeVolumeStatus DescribeVpcs`),
			elb(`DescribeListeners DescribeLoadBalancerAttributes DescribeLoadBalancerPolicies DescribeLoadBalancers
				DescribeTargetGroupAttributes DescribeTargetGroups DescribeTargetHealth`)),
		allowIf("MakeOwn", "aws:RequestTag/"+tag, owned,
			ec2("CreateSecurityGroup CreateVolume"),
			elb("AddTags CreateListener CreateLoadBalancer CreateTargetGroup")),
		allow("MakeGroupsInTheVPC", "arn:*:ec2:*:*:vpc/*", ec2("CreateSecurityGroup")),
		allowIf("TagWhileMaking", "ec2:CreateAction", []string{"CreateSecurityGroup", "CreateVolume"},
			ec2("CreateTags")),
		allowIf("ChangeOwn", "aws:ResourceTag/"+tag, owned,
			ec2(`AttachVolume AuthorizeSecurityGroupIngress DeleteSecurityGroup DeleteVolume DetachVolume ModifyVolume
				RevokeSecurityGroupIngress`),
			elb(`AddTags ApplySecurityGroupsToLoadBalancer AttachLoadBalancerToSubnets ConfigureHealthCheck
				CreateListener CreateLoadBalancerListeners CreateLoadBalancerPolicy DeleteListener DeleteLoadBalancer
				DeleteLoadBalancerListeners DeleteTargetGroup DeregisterInstancesFromLoadBalancer DeregisterTargets
				DetachLoadBalancerFromSubnets ModifyListener ModifyLoadBalancerAttributes ModifyTargetGroup
				ModifyTargetGroupAttributes RegisterInstancesWithLoadBalancer RegisterTargets
				SetLoadBalancerPoliciesForBackendServer SetLoadBalancerPoliciesOfListener`)),
		allowIf("TheAccountsFirstBalancer", "iam:AWSServiceName", []string{"elasticloadbalancing.amazonaws.com"},
			[]string{"iam:CreateServiceLinkedRole"}),
	}
	document, _ := json.Marshal(struct { // It is only text.
		Version   string
		Statement []statement
	}{"2012-10-17", statements})
	return string(document)
}
