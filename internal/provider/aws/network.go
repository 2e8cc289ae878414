package aws

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/provider"
	"slipway/internal/spec"
	"slipway/internal/wait"
)

// The tiers of subnets in a cluster's own VPC: those behind the internet gateway, and those behind NAT.
const (
	public  = "public"
	private = "private"
)

// makeVPC makes the cluster's own, with its gateway.
func (a *amazon) makeVPC(ctx context.Context, s *site) error {
	if len(s.vpcs) == 0 {
		out, err := use(ctx, "make a VPC", a.ec2.CreateVpc, &ec2.CreateVpcInput{
			CidrBlock:         new(spec.OwnRange(a.cfg.Subnet).String()),
			TagSpecifications: a.tags(types.ResourceTypeVpc, s, ""),
		})
		if err != nil {
			return err
		}
		if err := a.claim(ctx, s, *out.Vpc); err != nil {
			return err
		}
	}
	if len(s.gateways) == 0 {
		out, err := use(ctx, "make an internet gateway", a.ec2.CreateInternetGateway, &ec2.CreateInternetGatewayInput{
			TagSpecifications: a.tags(types.ResourceTypeInternetGateway, s, "")})
		if err != nil {
			return err
		}
		s.gateways = append(s.gateways, *out.InternetGateway)
	}
	if len(s.gateways[0].Attachments) > 0 {
		return nil
	}
	return ensure(ctx, "attach the internet gateway", a.ec2.AttachInternetGateway,
		&ec2.AttachInternetGatewayInput{InternetGatewayId: s.gateways[0].InternetGatewayId, VpcId: s.vpcs[0].VpcId})
}

// claim gives a new VPC up again if another run has made one too: EC2 has no names that only one could take.
func (a *amazon) claim(ctx context.Context, s *site, vpc types.Vpc) error {
	in := &ec2.DescribeVpcsInput{Filters: []types.Filter{filter("tag:"+clusterTag, a.spec.Name)}}
	err := wait.Patiently(ctx, lagLimit, func(ctx context.Context) error {
		s.vpcs = nil
		if err := collect(ctx, &s.vpcs, ec2.NewDescribeVpcsPaginator(a.ec2, in), func(p *ec2.DescribeVpcsOutput) []types.Vpc { return p.Vpcs })(); err != nil {
			return wait.Final(err)
		}
		if !slices.ContainsFunc(s.vpcs, func(v types.Vpc) bool { return *v.VpcId == *vpc.VpcId }) {
			return fmt.Errorf("EC2 does not list %s", *vpc.VpcId)
		}
		return nil
	})
	if err != nil || len(s.vpcs) == 1 {
		return err
	}
	if err := discard(ctx, *vpc.VpcId, a.ec2.DeleteVpc, &ec2.DeleteVpcInput{VpcId: vpc.VpcId}); err != nil {
		return err
	}
	return fmt.Errorf("another run is making cluster %s at this moment: run the command again", a.spec.Name)
}

// subnet returns the cluster's own subnet of a tier in a zone, with its route out.
func (a *amazon) subnet(ctx context.Context, s *site, tier, zone string) (string, error) {
	i := slices.IndexFunc(s.subnets, func(n types.Subnet) bool { return tagValue(n.Tags, partTag) == tier+"-"+zone })
	if i < 0 {
		cidr, err := s.freeRange()
		if err != nil {
			return "", err
		}
		tags := a.tags(types.ResourceTypeSubnet, s, tier+"-"+zone, balancerRole(tier))
		out, err := use(ctx, "make a subnet in "+zone, a.ec2.CreateSubnet, &ec2.CreateSubnetInput{VpcId: s.vpcs[0].VpcId, AvailabilityZone: &zone,
			CidrBlock: &cidr, TagSpecifications: tags})
		if err != nil {
			return "", err
		}
		i, s.subnets = len(s.subnets), append(s.subnets, *out.Subnet)
	}
	id := s.subnets[i].SubnetId
	table, err := a.routeTable(ctx, s, tier, zone)
	if err != nil || slices.ContainsFunc(table.Associations, func(r types.RouteTableAssociation) bool { return aws.ToString(r.SubnetId) == *id }) {
		return *id, err
	}
	table.Associations = append(table.Associations, types.RouteTableAssociation{SubnetId: id})
	return *id, ensure(ctx, "route subnet "+*id, a.ec2.AssociateRouteTable, &ec2.AssociateRouteTableInput{RouteTableId: table.RouteTableId, SubnetId: id})
}

// balancerRole is the tag by which AWS's controllers choose a subnet for a load balancer.
func balancerRole(tier string) provider.Tag {
	if tier == public {
		return provider.Tag{Key: "kubernetes.io/role/elb", Value: "1"}
	}
	return provider.Tag{Key: "kubernetes.io/role/internal-elb", Value: "1"}
}

// freeRange returns the first sixteenth of the VPC that no subnet has.
func (s *site) freeRange() (string, error) {
	whole, err := netip.ParsePrefix(*s.vpcs[0].CidrBlock)
	if err != nil {
		return "", err
	}
	for n := range uint32(16) {
		start := binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(whole.Addr().AsSlice())+n<<(28-whole.Bits()))
		cidr := netip.PrefixFrom(netip.AddrFrom4([4]byte(start)), whole.Bits()+4).String()
		if !slices.ContainsFunc(s.subnets, func(n types.Subnet) bool { return *n.CidrBlock == cidr }) {
			return cidr, nil
		}
	}
	return "", fmt.Errorf("VPC %s has room for 16 subnets, two a zone: use fewer zones", *s.vpcs[0].VpcId)
}

func (a *amazon) routeTable(ctx context.Context, s *site, tier, zone string) (*types.RouteTable, error) {
	route := &ec2.CreateRouteInput{DestinationCidrBlock: new("0.0.0.0/0"), GatewayId: s.gateways[0].InternetGatewayId}
	if tier == private {
		if err := a.makeNAT(ctx, s, zone); err != nil {
			return nil, err
		}
		route.GatewayId, route.NatGatewayId = nil, s.nats[0].NatGatewayId
	}
	i := slices.IndexFunc(s.tables, func(t types.RouteTable) bool { return tagValue(t.Tags, partTag) == tier })
	if i < 0 {
		out, err := use(ctx, "make a route table", a.ec2.CreateRouteTable, &ec2.CreateRouteTableInput{VpcId: s.vpcs[0].VpcId,
			TagSpecifications: a.tags(types.ResourceTypeRouteTable, s, tier)})
		if err != nil {
			return nil, err
		}
		i, s.tables = len(s.tables), append(s.tables, *out.RouteTable)
	}
	table := &s.tables[i]
	if slices.ContainsFunc(table.Routes, func(r types.Route) bool { return aws.ToString(r.DestinationCidrBlock) == *route.DestinationCidrBlock }) {
		return table, nil
	}
	route.RouteTableId, table.Routes = table.RouteTableId, append(table.Routes, types.Route{DestinationCidrBlock: route.DestinationCidrBlock})
	return table, ensure(ctx, "make the default route", a.ec2.CreateRoute, route)
}

// makeNAT makes the one gateway through which machines without a public address reach out.
func (a *amazon) makeNAT(ctx context.Context, s *site, zone string) error {
	if len(s.nats) == 0 {
		subnet, err := a.subnet(ctx, s, public, zone)
		if err != nil {
			return err
		}
		if err := a.reserve(ctx, s, "nat"); err != nil {
			return err
		}
		out, err := use(ctx, "make a NAT gateway", a.ec2.CreateNatGateway, &ec2.CreateNatGatewayInput{
			SubnetId: &subnet, AllocationId: s.address("nat").AllocationId,
			TagSpecifications: a.tags(types.ResourceTypeNatgateway, s, "nat"),
		})
		if err != nil {
			return err
		}
		s.nats = append(s.nats, *out.NatGateway)
	}
	if s.nats[0].State == types.NatGatewayStateAvailable {
		return nil
	}
	s.nats[0].State = types.NatGatewayStateAvailable
	return explain("wait for the NAT gateway",
		ec2.NewNatGatewayAvailableWaiter(a.ec2).Wait(ctx, &ec2.DescribeNatGatewaysInput{NatGatewayIds: []string{*s.nats[0].NatGatewayId}}, workLimit))
}

// deleteNetwork leaves the VPC for last, since its tags are how a run that was cut short finds the rest.
func (a *amazon) deleteNetwork(ctx context.Context, s *site) error {
	var steps []func() error
	then := func(step func() error) { steps = append(steps, step) }
	for _, nat := range s.nats {
		then(func() error {
			return discard(ctx, "the NAT gateway", a.ec2.DeleteNatGateway, &ec2.DeleteNatGatewayInput{NatGatewayId: nat.NatGatewayId})
		})
		then(func() error {
			return ec2.NewNatGatewayDeletedWaiter(a.ec2).Wait(ctx, &ec2.DescribeNatGatewaysInput{NatGatewayIds: []string{*nat.NatGatewayId}}, workLimit)
		})
	}
	for _, address := range s.addresses {
		if tagValue(address.Tags, partTag) == "nat" {
			address.AssociationId = nil // It has gone with the gateway.
			then(func() error { return a.release(ctx, &address) })
		}
	}
	for _, table := range s.tables {
		for _, link := range table.Associations {
			then(func() error {
				return discard(ctx, "a subnet's routes", a.ec2.DisassociateRouteTable, &ec2.DisassociateRouteTableInput{AssociationId: link.RouteTableAssociationId})
			})
		}
		then(func() error {
			return discard(ctx, *table.RouteTableId, a.ec2.DeleteRouteTable, &ec2.DeleteRouteTableInput{RouteTableId: table.RouteTableId})
		})
	}
	for _, subnet := range s.subnets {
		then(func() error {
			return discard(ctx, *subnet.SubnetId, a.ec2.DeleteSubnet, &ec2.DeleteSubnetInput{SubnetId: subnet.SubnetId})
		})
	}
	for _, gateway := range s.gateways {
		id := gateway.InternetGatewayId
		for _, link := range gateway.Attachments {
			then(func() error {
				return discard(ctx, *id, a.ec2.DetachInternetGateway, &ec2.DetachInternetGatewayInput{InternetGatewayId: id, VpcId: link.VpcId})
			})
		}
		then(func() error {
			return discard(ctx, *id, a.ec2.DeleteInternetGateway, &ec2.DeleteInternetGatewayInput{InternetGatewayId: id})
		})
	}
	for _, vpc := range s.vpcs {
		then(func() error { return discard(ctx, *vpc.VpcId, a.ec2.DeleteVpc, &ec2.DeleteVpcInput{VpcId: vpc.VpcId}) })
	}
	return provider.InTurn(steps...)
}
