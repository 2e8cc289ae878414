// Package aws makes a cluster's machines on EC2.
package aws

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
	"slipway/internal/wait"
)

type amazon struct {
	provider.Options
	spec *spec.Cluster
	cfg  *spec.AWSProvider
	// newFormat is that of a cluster which does not exist yet.
	newFormat int
	shortfall provider.Shortfall

	connecting      sync.Mutex
	ec2             *ec2.Client
	elb             *elb.Client
	iam             *iam.Client
	sts             *sts.Client
	quotas          *servicequotas.Client
	region          string
	regionIsGuessed bool
}

// New returns the provider of one cluster. It connects to nothing yet.
func New(cfg *spec.Cluster, opts provider.Options) provider.Provider {
	return &amazon{Options: opts, spec: cfg, cfg: cfg.Provider.AWS, newFormat: provider.Format}
}

func (a *amazon) Name(pool string, taken func(string) bool) string {
	return provider.Hashed(a.spec, pool, taken)
}

func (a *amazon) HasBalancer(context.Context) (bool, error) { return true, nil }

func (a *amazon) Clusters(ctx context.Context) (names []string, err error) {
	var instances []types.Instance
	if err = a.connect(ctx); err == nil {
		err = a.listInstances(ctx, &instances, filter("tag-key", clusterTag))()
	}
	for _, i := range instances {
		names = append(names, tagValue(i.Tags, clusterTag))
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

func (a *amazon) List(ctx context.Context) (provider.Fleet, error) {
	s, err := a.survey(ctx)
	if err != nil || s.uid == "" {
		return provider.Fleet{}, err
	}
	fleet := provider.Fleet{UID: s.uid, Balancer: s.serving(), Unavailable: a.shortfall.Machines()}
	fleet.Cloud = a.cloud(s)
	for _, front := range s.fronts {
		fleet.Endpoint = *front.DNSName
	}
	for _, i := range s.instances {
		fleet.Machines = append(fleet.Machines, a.describe(s, i))
	}
	if len(s.instances) == 0 {
		return fleet, nil
	}
	w, err := a.wallFor(ctx, s, nil, fleet.Balancer, *s.instances[0].VpcId)
	add, stale := s.ruleChanges(w)
	for _, r := range add {
		fleet.Additions = append(fleet.Additions, "security groups: allow "+r.String())
	}
	for _, name := range slices.Sorted(maps.Keys(a.withMissingGroups(s, w))) {
		fleet.Additions = append(fleet.Additions, "the security groups of "+name)
	}
	fleet.Additions = append(fleet.Additions, a.identityAdditions(s)...)
	for _, r := range stale {
		fleet.Revocations = append(fleet.Revocations, "security group rule "+r.String())
	}
	for _, name := range slices.Sorted(maps.Keys(a.withoutSurplusGroups(s, w))) {
		fleet.Revocations = append(fleet.Revocations, "the security groups of roles that "+name+" no longer has")
	}
	return fleet, err
}

// cloud names the first subnet, which stays the same for the cluster's life.
func (a *amazon) cloud(s *site) provider.Cloud {
	cloud := provider.Cloud{Loose: !provider.Strict(a.spec, s.format), Region: a.region, HasBalancers: true}
	if len(s.instances) > 0 {
		cloud.Network = *s.instances[0].VpcId
	}
	if len(a.cfg.Subnets) > 0 {
		cloud.Subnet = a.cfg.Subnets[0]
	}
	for _, subnet := range s.subnets {
		firstAddress, _, _ := strings.Cut(*subnet.CidrBlock, "/")
		if len(s.vpcs) > 0 && strings.HasPrefix(*s.vpcs[0].CidrBlock, firstAddress+"/") {
			cloud.Subnet = *subnet.SubnetId
		}
	}
	return cloud
}

func (a *amazon) Revoke(ctx context.Context, uid string) error {
	s, err := a.survey(ctx)
	if err != nil || s.uid != uid || len(s.instances) == 0 {
		return err
	}
	w, err := a.wallFor(ctx, s, nil, s.serving(), *s.instances[0].VpcId)
	if err != nil {
		return err
	}
	if err := a.setGroups(ctx, s, a.withoutSurplusGroups(s, w)); err != nil {
		return err
	}
	_, stale := s.ruleChanges(w)
	return a.revoke(ctx, s, stale)
}

func (a *amazon) wallFor(
	ctx context.Context, s *site, fresh []placed, balancer provider.Balancer, vpc string,
) (w wall, err error) {
	var members []member
	for _, i := range s.instances {
		members = append(members, a.member(i))
	}
	for _, p := range fresh {
		members = append(members, member{p.Pool, a.spec.Pools[p.Pool].Roles})
	}
	for _, pool := range provider.PreemptiblePools(a.spec) {
		members = append(members, member{pool, a.spec.Pools[pool].Roles})
	}
	var probes netip.Prefix
	if balancer.Port != 0 {
		probes, err = a.vpcRange(ctx, vpc)
	}
	return a.wall(s, members, balancer, probes), err
}

// terminate does not wait: what the instances still hold cannot be deleted until they are gone, and that waits.
func (a *amazon) terminate(ctx context.Context, instances ...types.Instance) error {
	return provider.Each(instances, func(i types.Instance) error {
		return discard(ctx, nameOf(i), a.ec2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: []string{*i.InstanceId}})
	})
}

func (a *amazon) Remove(ctx context.Context, uid, name string) error {
	s, err := a.survey(ctx)
	if err != nil || s.uid != uid {
		return err
	}
	if err := a.release(ctx, s.address(name)); err != nil || s.find(name) == nil {
		return err
	}
	if err := a.terminate(ctx, *s.find(name)); err != nil {
		return err
	}
	return wait.Patiently(ctx, lagLimit, func(ctx context.Context) error {
		if s, err = a.survey(ctx); err == nil && s.find(name) != nil {
			return fmt.Errorf("EC2 still lists %s; run the command again", name)
		}
		return wait.Final(err)
	})
}

// Destroy goes against the order of making. The volumes go with their instances.
func (a *amazon) Destroy(ctx context.Context, uid string) error {
	s, err := a.survey(ctx)
	if err != nil || s.uid != uid {
		return err
	}
	return progress.Do(a.Progress, a.region, "delete the machines and all around them", func(progress.Task) error {
		return provider.InTurn(
			func() error { return a.deleteBalancer(ctx, s) },
			func() error { return a.releaseMachineAddresses(ctx, s) },
			func() error { return a.terminate(ctx, s.instances...) },
			func() error { return a.deleteIdentity(ctx, s) },
			func() error { return a.deleteGroups(ctx, s) },
			func() error { return a.deleteNetwork(ctx, s) },
		)
	})
}
