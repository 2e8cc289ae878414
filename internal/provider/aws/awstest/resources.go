package awstest

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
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
	for _, role := range ask(t, a.IAM.ListRoles).Roles {
		ids = append(ids, *role.Arn)
	}
	for _, profile := range ask(t, a.IAM.ListInstanceProfiles).InstanceProfiles {
		ids = append(ids, *profile.Arn)
	}
	ids = append(ids, a.classicBalancers(t)...)
	slices.Sort(ids)
	return ids
}

// classicBalancers asks without the SDK, since Slipway has no use for that service's. Only a Service makes one.
func (a *Account) classicBalancers(t *testing.T) []string {
	t.Helper()
	const query = "Action=DescribeLoadBalancers&Version=2012-06-01"
	request, err := http.NewRequest(http.MethodPost, a.url, strings.NewReader(query))
	check(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	payload := fmt.Sprintf("%x", sha256.Sum256([]byte(query)))
	keys, err := a.cfg.Credentials.Retrieve(context.Background())
	check(t, err)
	check(t, v4.NewSigner().SignHTTP(context.Background(), keys, request, payload,
		"elasticloadbalancing", a.cfg.Region, time.Now()))
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	var list struct {
		XMLName xml.Name `xml:"DescribeLoadBalancersResponse"`
		Names   []string `xml:"DescribeLoadBalancersResult>LoadBalancerDescriptions>member>DNSName"`
	}
	check(t, xml.NewDecoder(response.Body).Decode(&list))
	return list.Names
}

// Real is the account that the environment's credentials lead to, of which only the resources can be listed.
// A list must fit in one page.
func Real(t *testing.T) *Account {
	cfg, err := config.LoadDefaultConfig(t.Context())
	check(t, err)
	a := &Account{url: "https://elasticloadbalancing." + cfg.Region + ".amazonaws.com/"}
	a.connect(cfg)
	return a
}

func (a *Account) connect(cfg aws.Config) {
	a.cfg, a.EC2, a.ELB, a.IAM = cfg, ec2.NewFromConfig(cfg), elb.NewFromConfig(cfg), iam.NewFromConfig(cfg)
}

func ask[In, Out, Options any](t *testing.T, describe func(context.Context, *In, ...func(*Options)) (*Out, error)) *Out {
	t.Helper()
	out, err := describe(context.Background(), nil)
	check(t, err)
	return out
}
