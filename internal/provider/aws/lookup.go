package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// families has each family's publisher and the pattern of its images' names. A name alone could be anyone's.
func families() map[string][2]string {
	const debian, canonical, redHat, rocky = "136693071363", "099720109477", "309956199498", "792107900819"
	return map[string][2]string{
		"debian-13": {debian, "debian-13-a*"}, "debian-12": {debian, "debian-12-a*"},
		"ubuntu-24.04": {canonical, "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*"},
		"rhel-9":       {redHat, "RHEL-9.*_HVM-*Hourly2*"}, "rocky-9": {rocky, "Rocky-9-EC2-Base-*"},
	}
}

// A recipe is what a pool's new machines are made from.
type recipe struct {
	image types.Image
	// zones are those to spread over, and subnets the user's own in each.
	zones   []string
	subnets map[string]string
}

func (a *amazon) instanceType(pool string) types.InstanceType {
	return types.InstanceType(cmp.Or(a.spec.MachineOf(pool).Type, "m6i.large"))
}

func (a *amazon) imageName(pool string) string {
	return cmp.Or(a.spec.MachineOf(pool).Image, "debian-13")
}

func (a *amazon) recipe(ctx context.Context, pool string, given []types.Subnet) (r recipe, err error) {
	if _, err := a.Access(pool); err != nil {
		return r, err
	}
	kinds, err := a.ec2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{a.instanceType(pool)}})
	if err != nil {
		return r, explain("pool "+pool, err)
	}
	var architectures []string
	for _, kind := range kinds.InstanceTypes {
		for _, architecture := range kind.ProcessorInfo.SupportedArchitectures {
			architectures = append(architectures, string(architecture))
		}
	}
	if r.image, err = a.findImage(ctx, a.imageName(pool), architectures); err != nil {
		return r, err
	}
	r.zones, r.subnets = a.spec.MachineOf(pool).Zones, map[string]string{}
	for _, subnet := range given {
		// Of two in one zone, the one that suits the pool.
		if zone := *subnet.AvailabilityZone; r.subnets[zone] == "" || aws.ToBool(subnet.MapPublicIpOnLaunch) == a.spec.Public(pool) {
			r.subnets[zone] = *subnet.SubnetId
		}
	}
	for _, zone := range r.zones {
		if len(given) > 0 && r.subnets[zone] == "" {
			return r, fmt.Errorf("pool %s: none of provider.aws.subnets is in zone %s: add one, or drop the zone", pool, zone)
		}
	}
	if len(r.zones) == 0 {
		r.zones = slices.Sorted(maps.Keys(r.subnets))
	}
	if len(r.zones) == 0 {
		r.zones, err = a.offeringZones(ctx, pool)
	}
	return r, err
}

// offeringZones returns the region's first three that have the pool's instance type.
func (a *amazon) offeringZones(ctx context.Context, pool string) (zones []string, err error) {
	var offers []types.InstanceTypeOffering
	in := &ec2.DescribeInstanceTypeOfferingsInput{LocationType: types.LocationTypeAvailabilityZone, Filters: []types.Filter{filter("instance-type", string(a.instanceType(pool)))}}
	err = collect(ctx, &offers, ec2.NewDescribeInstanceTypeOfferingsPaginator(a.ec2, in),
		func(p *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
			return p.InstanceTypeOfferings
		})()
	for _, offer := range offers {
		// A Local Zone has a longer name.
		if len(*offer.Location) == len(a.region)+1 {
			zones = append(zones, *offer.Location)
		}
	}
	if slices.Sort(zones); err == nil && len(zones) == 0 {
		err = fmt.Errorf("pool %s: no zone of %s offers %s: choose another machine.type", pool, a.region, a.instanceType(pool))
	}
	return zones[:min(len(zones), 3)], err
}

// findImage takes an AMI's ID, a family, or the name of one of the account's own images, and returns the newest.
func (a *amazon) findImage(ctx context.Context, name string, architectures []string) (types.Image, error) {
	in := &ec2.DescribeImagesInput{ImageIds: []string{name}}
	if !strings.HasPrefix(name, "ami-") {
		source := cmp.Or(families()[name], [2]string{"self", name})
		in = &ec2.DescribeImagesInput{Owners: source[:1], Filters: []types.Filter{filter("name", source[1]), filter("architecture", architectures...), filter("state", "available")}}
	}
	var found []types.Image
	if err := collect(ctx, &found, ec2.NewDescribeImagesPaginator(a.ec2, in), func(p *ec2.DescribeImagesOutput) []types.Image { return p.Images })(); err != nil {
		return types.Image{}, err
	}
	if len(found) == 0 {
		return types.Image{}, fmt.Errorf("%s has no image %s: set machine.image to an AMI's ID, the name of one of your own, or one of %s",
			a.region, name, strings.Join(slices.Sorted(maps.Keys(families())), ", "))
	}
	return slices.MaxFunc(found, func(a, b types.Image) int {
		return cmp.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate))
	}), nil
}

// givenSubnets returns those of the spec, which must be of one VPC.
func (a *amazon) givenSubnets(ctx context.Context) ([]types.Subnet, error) {
	if len(a.cfg.Subnets) == 0 {
		return nil, nil
	}
	out, err := a.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: a.cfg.Subnets})
	if err != nil {
		return nil, explain("provider.aws.subnets", err)
	}
	if slices.ContainsFunc(out.Subnets, func(s types.Subnet) bool { return *s.VpcId != *out.Subnets[0].VpcId }) {
		return nil, errors.New("provider.aws.subnets are in more than one VPC: list those of one")
	}
	return out.Subnets, nil
}

// vpcRange returns where a load balancer's health checks come from.
func (a *amazon) vpcRange(ctx context.Context, vpc string) (string, error) {
	out, err := use(ctx, "look up "+vpc, a.ec2.DescribeVpcs, &ec2.DescribeVpcsInput{VpcIds: []string{vpc}})
	if err != nil {
		return "", err
	}
	return *out.Vpcs[0].CidrBlock, nil
}
