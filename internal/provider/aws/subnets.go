package aws

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// A userSubnet is one of provider.aws.subnets.
type userSubnet struct {
	id, zone, vpc string
	// public is set if it has a route to an internet gateway, and routed if it has any default route.
	public, routed bool
}

type userSubnets []userSubnet

// suiting returns a subnet's ID for each zone that has a usable one.
// A public address works only in a public subnet. A machine without one does better in a private subnet.
func (subnets userSubnets) suiting(publicAddress bool) map[string]string {
	byZone := map[string]string{}
	for _, subnet := range subnets {
		isSecondBest := !publicAddress && byZone[subnet.zone] == ""
		if subnet.public == publicAddress || isSecondBest {
			byZone[subnet.zone] = subnet.id
		}
	}
	return byZone
}

// givenSubnets returns those of the spec, which must be of one VPC.
func (a *amazon) givenSubnets(ctx context.Context) (given userSubnets, err error) {
	if len(a.cfg.Subnets) == 0 {
		return nil, nil
	}
	out, err := a.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: a.cfg.Subnets})
	if err != nil {
		return nil, explain("provider.aws.subnets", err)
	}
	vpc := *out.Subnets[0].VpcId
	if slices.ContainsFunc(out.Subnets, func(s types.Subnet) bool { return *s.VpcId != vpc }) {
		return nil, errors.New("provider.aws.subnets are in more than one VPC: list those of one")
	}
	var tables []types.RouteTable
	in := &ec2.DescribeRouteTablesInput{Filters: []types.Filter{filter("vpc-id", vpc)}}
	err = collect(ctx, &tables, ec2.NewDescribeRouteTablesPaginator(a.ec2, in),
		func(p *ec2.DescribeRouteTablesOutput) []types.RouteTable { return p.RouteTables })()
	for _, found := range out.Subnets {
		subnet := userSubnet{id: *found.SubnetId, zone: *found.AvailabilityZone, vpc: vpc}
		for _, route := range routesOf(subnet.id, tables) {
			isDefault := aws.ToString(route.DestinationCidrBlock) == "0.0.0.0/0"
			subnet.routed = subnet.routed || isDefault
			subnet.public = subnet.public || strings.HasPrefix(aws.ToString(route.GatewayId), "igw-")
		}
		given = append(given, subnet)
	}
	return given, err
}

// routesOf returns those of a subnet's own table, or else of the VPC's main one.
func routesOf(subnet string, tables []types.RouteTable) (routes []types.Route) {
	for _, table := range tables {
		for _, link := range table.Associations {
			if aws.ToString(link.SubnetId) == subnet {
				return table.Routes
			}
			if aws.ToBool(link.Main) {
				routes = table.Routes
			}
		}
	}
	return routes
}
