package awstest

import (
	"context"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Instances returns those that are not terminated, and the security groups.
func (a *Account) Instances(t *testing.T) (instances []types.Instance, groups []types.SecurityGroup) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, reservation := range ask(t, a.EC2.DescribeInstances).Reservations {
		instances = append(instances, reservation.Instances...)
	}
	return slices.DeleteFunc(instances, func(i types.Instance) bool { return i.State.Name == types.InstanceStateNameTerminated }),
		ask(t, a.EC2.DescribeSecurityGroups).SecurityGroups
}

// Resources returns the ID of all that exists, sorted.
func (a *Account) Resources(t *testing.T) (ids []string) {
	t.Helper()
	instances, groups := a.Instances(t)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, i := range instances {
		ids = append(ids, *i.InstanceId)
	}
	vpcs := map[string]bool{}
	for _, v := range ask(t, a.EC2.DescribeVpcs).Vpcs {
		ids, vpcs[*v.VpcId] = append(ids, *v.VpcId), true
	}
	for _, g := range groups {
		// moto keeps the default group of a VPC that has gone, which EC2 deletes with it.
		if *g.GroupName != "default" || g.VpcId != nil && vpcs[*g.VpcId] {
			ids = append(ids, *g.GroupId)
		}
	}
	for _, v := range ask(t, a.EC2.DescribeVolumes).Volumes {
		ids = append(ids, *v.VolumeId)
	}
	for _, s := range ask(t, a.EC2.DescribeSubnets).Subnets {
		ids = append(ids, *s.SubnetId)
	}
	for _, g := range ask(t, a.EC2.DescribeInternetGateways).InternetGateways {
		ids = append(ids, *g.InternetGatewayId)
	}
	for _, r := range ask(t, a.EC2.DescribeRouteTables).RouteTables {
		ids = append(ids, *r.RouteTableId)
	}
	for _, n := range ask(t, a.EC2.DescribeNatGateways).NatGateways {
		if n.State != types.NatGatewayStateDeleted {
			ids = append(ids, *n.NatGatewayId)
		}
	}
	for _, address := range ask(t, a.EC2.DescribeAddresses).Addresses {
		ids = append(ids, *address.AllocationId)
	}
	for _, b := range ask(t, a.ELB.DescribeLoadBalancers).LoadBalancers {
		ids = append(ids, *b.LoadBalancerArn)
	}
	for _, g := range ask(t, a.ELB.DescribeTargetGroups).TargetGroups {
		ids = append(ids, *g.TargetGroupArn)
	}
	slices.Sort(ids)
	return ids
}

func ask[In, Out, Options any](t *testing.T, describe func(context.Context, *In, ...func(*Options)) (*Out, error)) *Out {
	t.Helper()
	out, err := describe(context.Background(), nil)
	check(t, err)
	return out
}
