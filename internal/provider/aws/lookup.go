package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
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
	cpus  int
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

// recipe returns every problem that it finds.
func (a *amazon) recipe(ctx context.Context, pool string, given userSubnets) (r recipe, problems []error) {
	if _, err := a.Access(pool); err != nil {
		problems = append(problems, err)
	}
	in := &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{a.instanceType(pool)}}
	kinds, err := a.ec2.DescribeInstanceTypes(ctx, in)
	if code(err) == "InvalidInstanceType" || err == nil && len(kinds.InstanceTypes) == 0 {
		return r, append(problems, fmt.Errorf("pool %s: %s has no instance type %s: choose another machine.type",
			pool, a.region, a.instanceType(pool)))
	} else if err != nil {
		return r, append(problems, explain("pool "+pool, err))
	}
	var architectures []string
	for _, architecture := range kinds.InstanceTypes[0].ProcessorInfo.SupportedArchitectures {
		architectures = append(architectures, string(architecture))
	}
	r.cpus = int(aws.ToInt32(kinds.InstanceTypes[0].VCpuInfo.DefaultVCpus))
	if r.image, err = a.findImage(ctx, a.imageName(pool), architectures); err != nil {
		problems = append(problems, err)
	}
	r.subnets = given.suiting(a.spec.Public(pool))
	zones, unusable := a.chooseZones(ctx, pool, given)
	r.zones = zones
	return r, append(problems, unusable...)
}

// chooseZones returns the pool's own, or else those with a subnet of the user's, or else the region's first three.
func (a *amazon) chooseZones(ctx context.Context, pool string, given userSubnets) (zones []string, problems []error) {
	offering, err := a.offeringZones(ctx, pool)
	if err != nil {
		return nil, []error{err}
	}
	subnets := given.suiting(a.spec.Public(pool))
	lacksSubnet := func(zone string) bool { return len(given) > 0 && subnets[zone] == "" }
	fail := func(format string, args ...any) {
		problems = append(problems, fmt.Errorf("pool "+pool+": "+format, args...))
	}
	const publicOrNot = "a machine with a public address needs one with a route to an internet gateway: " +
		"add one, or set machine.publicAddress: false"
	zones = a.spec.MachineOf(pool).Zones
	for _, zone := range zones {
		switch {
		case !slices.Contains(offering, zone):
			fail("zone %s does not offer %s: choose machine.zones from %s",
				zone, a.instanceType(pool), strings.Join(offering, ", "))
		case lacksSubnet(zone) && given.suiting(false)[zone] != "":
			fail("provider.aws.subnets has no public subnet in zone %s, and "+publicOrNot, zone)
		case lacksSubnet(zone):
			fail("none of provider.aws.subnets is in zone %s: add one, or drop the zone", zone)
		}
	}
	if len(zones) > 0 {
		return zones, problems
	}
	zones = slices.DeleteFunc(offering, lacksSubnet)
	if len(given) == 0 {
		isLocalZone := func(zone string) bool { return len(zone) > len(a.region)+1 }
		zones = slices.DeleteFunc(zones, isLocalZone)
		zones = zones[:min(len(zones), 3)]
	}
	switch {
	case len(given) > 0 && len(subnets) == 0:
		fail("provider.aws.subnets has no public subnet, and " + publicOrNot)
	case len(zones) == 0:
		fail("no zone that it could use in %s offers %s: choose another machine.type", a.region, a.instanceType(pool))
	}
	return zones, problems
}

// offeringZones returns those that have the pool's instance type, sorted.
func (a *amazon) offeringZones(ctx context.Context, pool string) (zones []string, err error) {
	var offers []types.InstanceTypeOffering
	in := &ec2.DescribeInstanceTypeOfferingsInput{LocationType: types.LocationTypeAvailabilityZone, Filters: []types.Filter{filter("instance-type", string(a.instanceType(pool)))}}
	err = collect(ctx, &offers, ec2.NewDescribeInstanceTypeOfferingsPaginator(a.ec2, in),
		func(p *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
			return p.InstanceTypeOfferings
		})()
	for _, offer := range offers {
		zones = append(zones, *offer.Location)
	}
	slices.Sort(zones)
	return zones, err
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

// vpcRange returns where a load balancer's health checks come from.
func (a *amazon) vpcRange(ctx context.Context, vpc string) (netip.Prefix, error) {
	out, err := use(ctx, "look up "+vpc, a.ec2.DescribeVpcs, &ec2.DescribeVpcsInput{VpcIds: []string{vpc}})
	if err != nil {
		return netip.Prefix{}, err
	}
	return netip.ParsePrefix(*out.Vpcs[0].CidrBlock)
}
