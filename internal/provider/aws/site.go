package aws

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/provider"
)

// The tags by which a cluster is found. The part says which of its kind a resource is.
const (
	clusterTag = "slipway:cluster"
	uidTag     = "slipway:uid"
	formatTag  = "slipway:format"
	partTag    = "slipway:part"
)

func tagValue(tags []types.Tag, key string) string {
	if i := slices.IndexFunc(tags, func(t types.Tag) bool { return aws.ToString(t.Key) == key }); i >= 0 {
		return aws.ToString(tags[i].Value)
	}
	return ""
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// tags go into the call that makes a resource, so that none is ever without them.
func (a *amazon) tags(kind types.ResourceType, s *site, part string, more ...provider.Tag) []types.TagSpecification {
	name := strings.TrimSuffix(a.spec.Name+"-"+part, "-")
	if kind == types.ResourceTypeInstance || kind == types.ResourceTypeVolume {
		name = part
	}
	ours := []provider.Tag{
		{Key: "Name", Value: name}, {Key: clusterTag, Value: a.spec.Name}, {Key: uidTag, Value: s.uid},
		{Key: formatTag, Value: strconv.Itoa(s.format)}, {Key: partTag, Value: part},
	}
	var tags []types.Tag
	for _, tag := range slices.Concat(more, ours) {
		tags = append(tags, types.Tag{Key: &tag.Key, Value: &tag.Value})
	}
	return []types.TagSpecification{{ResourceType: kind, Tags: tags}}
}

// A site is all that exists of a cluster.
type site struct {
	uid       string
	format    int
	instances []types.Instance // sorted by name
	groups    []types.SecurityGroup
	vpcs      []types.Vpc
	subnets   []types.Subnet
	gateways  []types.InternetGateway
	tables    []types.RouteTable
	nats      []types.NatGateway
	addresses []types.Address
	balancer
}

func nameOf(i types.Instance) string { return tagValue(i.Tags, partTag) }

func (s *site) find(name string) *types.Instance {
	if i := slices.IndexFunc(s.instances, func(i types.Instance) bool { return nameOf(i) == name }); i >= 0 {
		return &s.instances[i]
	}
	return nil
}

// listInstances leaves out those that are terminated, which EC2 lists for an hour more.
func (a *amazon) listInstances(ctx context.Context, into *[]types.Instance, by ...types.Filter) func() error {
	notTerminated := filter("instance-state-name", "pending", "running", "stopping", "stopped")
	in := &ec2.DescribeInstancesInput{Filters: append(by, notTerminated)}
	return collect(ctx, into, ec2.NewDescribeInstancesPaginator(a.ec2, in), func(page *ec2.DescribeInstancesOutput) (all []types.Instance) {
		for _, reservation := range page.Reservations {
			all = append(all, reservation.Instances...)
		}
		return all
	})
}

// survey finds the cluster by its tags.
func (a *amazon) survey(ctx context.Context) (*site, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	s, ours := &site{format: a.newFormat}, []types.Filter{filter("tag:"+clusterTag, a.spec.Name)}
	err := provider.Together(
		a.listInstances(ctx, &s.instances, ours[0]),
		collect(ctx, &s.groups, ec2.NewDescribeSecurityGroupsPaginator(a.ec2, &ec2.DescribeSecurityGroupsInput{Filters: ours}),
			func(p *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return p.SecurityGroups }),
		collect(ctx, &s.vpcs, ec2.NewDescribeVpcsPaginator(a.ec2, &ec2.DescribeVpcsInput{Filters: ours}),
			func(p *ec2.DescribeVpcsOutput) []types.Vpc { return p.Vpcs }),
		collect(ctx, &s.subnets, ec2.NewDescribeSubnetsPaginator(a.ec2, &ec2.DescribeSubnetsInput{Filters: ours}),
			func(p *ec2.DescribeSubnetsOutput) []types.Subnet { return p.Subnets }),
		collect(ctx, &s.gateways, ec2.NewDescribeInternetGatewaysPaginator(a.ec2, &ec2.DescribeInternetGatewaysInput{Filters: ours}),
			func(p *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return p.InternetGateways }),
		collect(ctx, &s.tables, ec2.NewDescribeRouteTablesPaginator(a.ec2, &ec2.DescribeRouteTablesInput{Filters: ours}),
			func(p *ec2.DescribeRouteTablesOutput) []types.RouteTable { return p.RouteTables }),
		collect(ctx, &s.nats, ec2.NewDescribeNatGatewaysPaginator(a.ec2, &ec2.DescribeNatGatewaysInput{Filter: ours}),
			func(p *ec2.DescribeNatGatewaysOutput) []types.NatGateway { return p.NatGateways }),
		func() error {
			out, err := a.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: ours})
			if err == nil {
				s.addresses = out.Addresses
			}
			return explain("look for the cluster's addresses", err)
		})
	if err != nil {
		return nil, err
	}
	s.nats = slices.DeleteFunc(s.nats, func(n types.NatGateway) bool {
		return n.State == types.NatGatewayStateDeleted || n.State == types.NatGatewayStateFailed || tagValue(n.Tags, clusterTag) != a.spec.Name
	})
	slices.SortFunc(s.instances, func(a, b types.Instance) int { return strings.Compare(nameOf(a), nameOf(b)) })
	if err := a.identify(s); err != nil || s.uid == "" {
		return s, err
	}
	return s, a.readBalancer(ctx, s)
}

// identify needs only these kinds: all others are made after a VPC or a security group, and deleted before it.
func (a *amazon) identify(s *site) (err error) {
	var tagged [][]types.Tag
	for i, instance := range s.instances {
		if i > 0 && nameOf(s.instances[i-1]) == nameOf(instance) && tagValue(s.instances[i-1].Tags, uidTag) == tagValue(instance.Tags, uidTag) {
			return fmt.Errorf("instances %s and %s both carry the tags of %s: remove the slipway: tags from the copy", *s.instances[i-1].InstanceId, *instance.InstanceId, nameOf(instance))
		}
		tagged = append(tagged, instance.Tags)
	}
	for _, group := range s.groups {
		tagged = append(tagged, group.Tags)
	}
	for _, vpc := range s.vpcs {
		tagged = append(tagged, vpc.Tags)
	}
	var uids []string
	for _, tags := range tagged {
		if s.format, err = strconv.Atoi(tagValue(tags, formatTag)); err != nil || s.format > provider.Format {
			return fmt.Errorf("cluster %s has format %q and this Slipway reads up to %d: use a newer Slipway",
				a.spec.Name, tagValue(tags, formatTag), provider.Format)
		}
		uids = append(uids, tagValue(tags, uidTag))
	}
	s.uid, err = provider.OnlyUID(a.spec.Name, uids)
	return err
}
