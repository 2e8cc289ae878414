package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"slipway/internal/provider"
)

// balancer is the API's Network Load Balancer. Each list has at most one.
type balancer struct {
	fronts    []elbtypes.LoadBalancer
	listeners []elbtypes.Listener
	pools     []elbtypes.TargetGroup
	// targets are instance IDs.
	targets []string
}

// readBalancer goes by a name that has the UID, since ELB cannot list by tag.
func (a *amazon) readBalancer(ctx context.Context, s *site) error {
	names := []string{provider.ShortName(s.uid)}
	err := provider.Together(
		collect(ctx, &s.fronts, elb.NewDescribeLoadBalancersPaginator(a.elb, &elb.DescribeLoadBalancersInput{Names: names}),
			func(p *elb.DescribeLoadBalancersOutput) []elbtypes.LoadBalancer { return p.LoadBalancers }),
		collect(ctx, &s.pools, elb.NewDescribeTargetGroupsPaginator(a.elb, &elb.DescribeTargetGroupsInput{Names: names}),
			func(p *elb.DescribeTargetGroupsOutput) []elbtypes.TargetGroup { return p.TargetGroups }))
	if err == nil && len(s.fronts) > 0 {
		err = collect(ctx, &s.listeners, elb.NewDescribeListenersPaginator(a.elb, &elb.DescribeListenersInput{LoadBalancerArn: s.fronts[0].LoadBalancerArn}),
			func(p *elb.DescribeListenersOutput) []elbtypes.Listener { return p.Listeners })()
	}
	if err != nil || len(s.pools) == 0 {
		return err
	}
	out, err := a.elb.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: s.pools[0].TargetGroupArn})
	if absent(err) {
		return nil
	} else if err != nil {
		return explain("list the load balancer's targets", err)
	}
	for _, target := range out.TargetHealthDescriptions {
		if target.TargetHealth.State != elbtypes.TargetHealthStateEnumDraining {
			s.targets = append(s.targets, *target.Target.Id)
		}
	}
	return nil
}

func (s *site) serving() (b provider.Balancer) {
	if len(s.listeners) == 0 || len(s.pools) == 0 {
		return b
	}
	b.Port, b.CheckPath = int(*s.listeners[0].Port), aws.ToString(s.pools[0].HealthCheckPath)
	for _, i := range s.instances {
		if slices.Contains(s.targets, *i.InstanceId) {
			b.Members = append(b.Members, nameOf(i))
		}
	}
	return b
}

// balance makes the balancer internal where no machine at all has a public address. It has no security
// group of its own: it keeps each client's address, so the machines' rules apply.
func (a *amazon) balance(ctx context.Context, s *site, want provider.Balancer) error {
	if len(want.Members) == 0 && len(s.fronts) == 0 || want.Port == 0 {
		return nil
	}
	name, port := provider.ShortName(s.uid), int32(want.Port)
	tags := []elbtypes.Tag{{Key: new(clusterTag), Value: &a.spec.Name}, {Key: new(uidTag), Value: &s.uid}}
	if len(s.pools) == 0 {
		out, err := use(ctx, "make the API's target group", a.elb.CreateTargetGroup, &elb.CreateTargetGroupInput{Name: &name, Tags: tags, VpcId: s.instances[0].VpcId,
			Protocol: elbtypes.ProtocolEnumTcp, Port: &port, TargetType: elbtypes.TargetTypeEnumInstance, HealthCheckProtocol: elbtypes.ProtocolEnumHttps, HealthCheckPath: &want.CheckPath,
			HealthCheckIntervalSeconds: new(int32(5)), HealthCheckTimeoutSeconds: new(int32(3)), HealthyThresholdCount: new(int32(2)), UnhealthyThresholdCount: new(int32(2))})
		if err != nil {
			return err
		}
		s.pools = out.TargetGroups
	}
	if err := a.makeFront(ctx, s, want.Members, tags); err != nil {
		return err
	}
	pool, front := s.pools[0].TargetGroupArn, s.fronts[0].LoadBalancerArn
	for _, i := range s.instances {
		var err error
		target := []elbtypes.TargetDescription{{Id: i.InstanceId}}
		if wanted, there := slices.Contains(want.Members, nameOf(i)), slices.Contains(s.targets, *i.InstanceId); wanted && !there {
			err = ensure(ctx, "add "+nameOf(i)+" to the load balancer", a.elb.RegisterTargets, &elb.RegisterTargetsInput{TargetGroupArn: pool, Targets: target})
		} else if there && !wanted {
			err = discard(ctx, nameOf(i)+" from the load balancer", a.elb.DeregisterTargets, &elb.DeregisterTargetsInput{TargetGroupArn: pool, Targets: target})
		}
		if err != nil {
			return err
		}
	}
	if len(s.listeners) > 0 {
		return nil
	}
	// The listener comes last, and so stands for all before it.
	if err := ensure(ctx, "balance across zones", a.elb.ModifyLoadBalancerAttributes, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerArn: front,
		Attributes: []elbtypes.LoadBalancerAttribute{{Key: new("load_balancing.cross_zone.enabled"), Value: new("true")}}}); err != nil {
		return err
	}
	return ensure(ctx, "make the API's listener", a.elb.CreateListener, &elb.CreateListenerInput{LoadBalancerArn: front, Protocol: elbtypes.ProtocolEnumTcp, Port: &port,
		DefaultActions: []elbtypes.Action{{Type: elbtypes.ActionTypeEnumForward, TargetGroupArn: pool}}})
}

// makeFront puts the balancer in each member's zone, since it sends nothing to others.
func (a *amazon) makeFront(ctx context.Context, s *site, members []string, tags []elbtypes.Tag) (err error) {
	scheme, subnets := elbtypes.LoadBalancerSchemeEnumInternal, map[string]string{}
	if len(s.fronts) > 0 {
		scheme = s.fronts[0].Scheme
		for _, zone := range s.fronts[0].AvailabilityZones {
			subnets[*zone.ZoneName] = *zone.SubnetId
		}
	} else if slices.ContainsFunc(s.instances, func(i types.Instance) bool { return i.PublicIpAddress != nil }) {
		scheme = elbtypes.LoadBalancerSchemeEnumInternetFacing
	}
	given, err := a.givenSubnets(ctx)
	if err != nil {
		return err
	}
	had, facesInternet := len(subnets), scheme == elbtypes.LoadBalancerSchemeEnumInternetFacing
	for _, member := range members {
		i := s.find(member)
		switch zone := *i.Placement.AvailabilityZone; {
		case subnets[zone] != "":
		case facesInternet && len(s.vpcs) == 0:
			if subnets[zone] = given.suiting(true)[zone]; subnets[zone] == "" {
				return errNoPublicSubnet(zone)
			}
		case facesInternet:
			if subnets[zone], err = a.subnet(ctx, s, public, zone); err != nil {
				return err
			}
		default:
			subnets[zone] = *i.SubnetId
		}
	}
	ids := slices.Sorted(maps.Values(subnets))
	if len(s.fronts) > 0 && len(ids) > had {
		return ensure(ctx, "add a zone to the load balancer", a.elb.SetSubnets, &elb.SetSubnetsInput{LoadBalancerArn: s.fronts[0].LoadBalancerArn, Subnets: ids})
	} else if len(s.fronts) > 0 {
		return nil
	}
	out, err := use(ctx, "make the API's load balancer", a.elb.CreateLoadBalancer, &elb.CreateLoadBalancerInput{
		Name: new(provider.ShortName(s.uid)), Tags: tags,
		Type: elbtypes.LoadBalancerTypeEnumNetwork, Scheme: scheme, Subnets: ids,
	})
	if err == nil {
		s.fronts = out.LoadBalancers
	}
	return err
}

func errNoPublicSubnet(zone string) error {
	return fmt.Errorf("the API's load balancer needs a subnet with a route to an internet gateway in zone %s: "+
		"add one to provider.aws.subnets, or give no machine a public address", zone)
}

func (a *amazon) deleteBalancer(ctx context.Context, s *site) error {
	for _, front := range s.fronts {
		if err := discard(ctx, "the API's load balancer", a.elb.DeleteLoadBalancer, &elb.DeleteLoadBalancerInput{LoadBalancerArn: front.LoadBalancerArn}); err != nil {
			return err
		}
	}
	return provider.Each(s.pools, func(pool elbtypes.TargetGroup) error {
		return discard(ctx, "the API's target group", a.elb.DeleteTargetGroup, &elb.DeleteTargetGroupInput{TargetGroupArn: pool.TargetGroupArn})
	})
}
