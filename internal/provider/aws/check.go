package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"

	"slipway/internal/provider"
	"slipway/internal/spec"
)

// A checker gathers what stands in the way of some new machines.
type checker struct {
	*amazon
	provider.Report
	site  *site
	given userSubnets
	// cpus and addresses are what they take of the quotas.
	cpus, addresses int
}

// Check implements provider.Checker.
func (a *amazon) Check(ctx context.Context, fresh []provider.Wanted, withBalancer bool) provider.Report {
	c := &checker{amazon: a}
	var err error
	if c.site, err = a.survey(ctx); c.Fail(err) {
		return c.Report
	}
	if a.regionIsGuessed {
		c.Note("no region is named, so it is %s; set provider.aws.region to choose", a.region)
	}
	c.given, err = a.givenSubnets(ctx)
	c.Fail(err)
	pools, counts := provider.Pools(fresh)
	for _, pool := range pools {
		c.checkPool(ctx, pool, counts[pool], withBalancer)
	}
	c.checkNames(ctx)
	c.checkPermissions(ctx)
	c.checkQuotas(ctx, pools)
	return c.Report
}

// standardTypes are the instance types that count towards the quota of standard on-demand processors.
var standardTypes = regexp.MustCompile(`^([acdhimrtz]|im|is)\d`)

func (c *checker) checkPool(ctx context.Context, pool string, count int, withBalancer bool) {
	r, problems := c.recipe(ctx, pool, c.given)
	for _, problem := range problems {
		c.Fail(problem)
	}
	if !c.spec.Pools[pool].Preemptible && standardTypes.MatchString(string(c.instanceType(pool))) {
		c.cpus += count * r.cpus
	}
	if c.reservesAddress(c.site, pool) {
		c.addresses += count
	}
	isBalanced := withBalancer && slices.Contains(c.spec.Pools[pool].Roles, spec.ControlPlane)
	for _, zone := range r.zones[:min(count, len(r.zones))] {
		c.checkSubnet(pool, r.subnets[zone])
		if isBalanced && len(c.site.fronts) == 0 && c.balancerLacksSubnet(zone) {
			c.Fail(errNoPublicSubnet(zone))
		}
	}
	if len(problems) > 0 {
		return
	}
	p := placed{Wanted: provider.Wanted{Name: pool, Pool: pool}, image: r.image, subnets: r.subnets}
	in, err := c.launchInput(c.site, p, r.zones[0])
	if c.Fail(err) {
		return
	}
	if in.DryRun = new(true); c.spec.NeedsOwnIdentity(pool) {
		in.IamInstanceProfile = nil // It may not exist yet.
	}
	_, err = c.ec2.RunInstances(ctx, in)
	if isUnknownProfile(err) {
		c.Fail(fmt.Errorf("pool %s: there is no instance profile %s: correct machine.identity",
			pool, c.spec.NamedIdentity(pool)))
	}
	c.failIfDenied("ec2:RunInstances", err)
}

func (c *checker) checkSubnet(pool, id string) {
	for _, subnet := range c.given {
		hasWayOut := subnet.routed && (c.spec.Public(pool) || !subnet.public)
		if subnet.id == id && !hasWayOut {
			c.Note("pool %s has no way to the internet from %s, so it needs a mirror or a proxy for packages", pool, id)
		}
	}
}

func (c *checker) balancerLacksSubnet(zone string) bool {
	hasPublicMachines := func(pool string) bool { return c.spec.Pools[pool].Count > 0 && c.spec.Public(pool) }
	facesInternet := slices.ContainsFunc(slices.Collect(maps.Keys(c.spec.Pools)), hasPublicMachines)
	return len(c.given) > 0 && facesInternet && c.given.suiting(true)[zone] == ""
}

// checkNames looks for what the spec names besides.
func (c *checker) checkNames(ctx context.Context) {
	if c.cfg.KeyPair != "" {
		_, err := c.ec2.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{KeyNames: []string{c.cfg.KeyPair}})
		c.Fail(explain("provider.aws.keyPair", err))
	}
	if len(c.given) > 0 {
		_, err := c.userGroups(ctx, c.given[0].vpc)
		c.Fail(err)
	}
}

func (c *checker) needsVPC() bool { return len(c.cfg.Subnets) == 0 && len(c.site.vpcs) == 0 }

// checkPermissions makes dry runs of the first calls. IAM has none, so there it only tries to read.
func (c *checker) checkPermissions(ctx context.Context) {
	if c.needsVPC() {
		_, err := c.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{
			DryRun: new(true), CidrBlock: new(spec.OwnRange(c.cfg.Subnet).String()),
			TagSpecifications: c.tags(types.ResourceTypeVpc, c.site, ""),
		})
		c.failIfDenied("ec2:CreateVpc", err)
	}
	if len(c.given) > 0 && len(c.site.groups) == 0 {
		_, err := c.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
			DryRun: new(true), VpcId: &c.given[0].vpc, GroupName: new("slipway"), Description: new("A dry run"),
			TagSpecifications: c.tags(types.ResourceTypeSecurityGroup, c.site, ""),
		})
		c.failIfDenied("ec2:CreateSecurityGroup", err)
	}
	if c.addresses > 0 {
		_, err := c.ec2.AllocateAddress(ctx, &ec2.AllocateAddressInput{
			DryRun: new(true), TagSpecifications: c.tags(types.ResourceTypeElasticIp, c.site, ""),
		})
		c.failIfDenied("ec2:AllocateAddress", err)
	}
	if c.lacksRole(c.site) {
		_, err := c.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: new(provider.ShortName(c.site.uid))})
		if isDenied(err) {
			c.Fail(errors.New("services.cloud needs an IAM role, and the credentials may not use IAM: " +
				"allow what docs/aws.md lists under Identity, or set machine.identity in the control plane's pool"))
		}
	}
}

func (c *checker) failIfDenied(action string, err error) {
	if isDenied(err) {
		c.Fail(fmt.Errorf("the credentials may not use %s: allow that action; docs/aws.md has the policy", action))
	}
}

func (c *checker) checkQuotas(ctx context.Context, pools []string) {
	isPrivate := func(pool string) bool { return !c.spec.Public(pool) }
	if len(c.cfg.Subnets) == 0 && c.site.address("nat") == nil && slices.ContainsFunc(pools, isPrivate) {
		c.addresses++
	}
	c.checkQuota(ctx, "ec2", "L-1216C47A", provider.Quota{What: "on-demand processors", Needed: c.cpus}, c.cpusInUse)
	c.checkQuota(ctx, "ec2", "L-0263D0A3", provider.Quota{What: "Elastic IPs", Needed: c.addresses}, c.addressesInUse)
	if c.needsVPC() {
		c.checkQuota(ctx, "vpc", "L-F678F1CE", provider.Quota{What: "VPCs", Needed: 1}, c.vpcsInUse)
	}
	if users := len(c.cfg.SecurityGroups); users > 0 {
		clusters := func(context.Context) (int, error) { return 3, nil } // For all, for the nodes and for the pool.
		quota := provider.Quota{What: "security groups a machine", Needed: users}
		c.checkQuota(ctx, "vpc", "L-2AFB9258", quota, clusters)
	}
}

func (c *checker) checkQuota(
	ctx context.Context, service, quotaCode string, q provider.Quota, inUse func(context.Context) (int, error),
) {
	if q.Needed == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, asideLimit)
	defer cancel()
	out, err := c.quotas.GetServiceQuota(ctx,
		&servicequotas.GetServiceQuotaInput{ServiceCode: &service, QuotaCode: &quotaCode})
	if isDenied(err) {
		c.Note("the quotas are not checked, since that takes servicequotas:GetServiceQuota")
		return
	}
	if err == nil {
		q.Limit = int(aws.ToFloat64(out.Quota.Value))
		q.Used, err = inUse(ctx)
	}
	if !c.Skip("the quota of "+q.What, err) {
		c.Fit(q, "free some, or ask for more of "+quotaCode+" under Service Quotas")
	}
}

func (c *checker) cpusInUse(ctx context.Context) (cpus int, err error) {
	var running []types.Instance
	err = c.listInstances(ctx, &running)()
	for _, i := range running {
		counts := i.InstanceLifecycle == "" && i.State.Name == types.InstanceStateNameRunning
		if counts && standardTypes.MatchString(string(i.InstanceType)) && i.CpuOptions != nil {
			cpus += int(aws.ToInt32(i.CpuOptions.CoreCount) * aws.ToInt32(i.CpuOptions.ThreadsPerCore))
		}
	}
	return cpus, err
}

// addressesInUse leaves out those that do not count, as far as EC2 shows: a service's, and those of the user's ranges.
func (c *checker) addressesInUse(ctx context.Context) (n int, err error) {
	out, err := c.ec2.DescribeAddresses(ctx, nil)
	if err != nil {
		return 0, err
	}
	for _, address := range out.Addresses {
		isAmazons := address.PublicIpv4Pool == nil || *address.PublicIpv4Pool == "amazon"
		if isAmazons && address.ServiceManaged == "" && tagValue(address.Tags, clusterTag) != c.spec.Name {
			n++
		}
	}
	return n, nil
}

func (c *checker) vpcsInUse(ctx context.Context) (int, error) {
	var vpcs []types.Vpc
	err := collect(ctx, &vpcs, ec2.NewDescribeVpcsPaginator(c.ec2, nil),
		func(p *ec2.DescribeVpcsOutput) []types.Vpc { return p.Vpcs })()
	return len(vpcs), err
}
