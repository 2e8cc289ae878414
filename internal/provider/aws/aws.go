// Package aws makes a cluster's machines on EC2.
package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
	"slipway/internal/wait"
)

type amazon struct {
	provider.Options
	spec *spec.Cluster
	cfg  *spec.AWSProvider

	connecting sync.Mutex
	ec2        *ec2.Client
	elb        *elb.Client
	region     string
}

// New returns the provider of one cluster. It connects to nothing yet.
func New(cfg *spec.Cluster, opts provider.Options) provider.Provider {
	return &amazon{Options: opts, spec: cfg, cfg: cfg.Provider.AWS}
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
	fleet := provider.Fleet{UID: s.uid, Balancer: s.serving()}
	for _, front := range s.fronts {
		fleet.Endpoint = *front.DNSName
	}
	for _, i := range s.instances {
		fleet.Machines = append(fleet.Machines, a.describe(i))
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
	for _, r := range stale {
		fleet.Revocations = append(fleet.Revocations, "security group rule "+r.String())
	}
	for _, name := range slices.Sorted(maps.Keys(a.withoutSurplusGroups(s, w))) {
		fleet.Revocations = append(fleet.Revocations, "the security groups of roles that "+name+" no longer has")
	}
	return fleet, err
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

func (a *amazon) wallFor(ctx context.Context, s *site, fresh []placed, balancer provider.Balancer, vpc string) (w wall, err error) {
	var roles [][]spec.Role
	for _, i := range s.instances {
		roles = append(roles, a.roles(i))
	}
	for _, p := range fresh {
		roles = append(roles, a.spec.Pools[p.Pool].Roles)
	}
	var probes string
	if balancer.Port != 0 {
		probes, err = a.vpcRange(ctx, vpc)
	}
	return a.wall(roles, balancer, probes), err
}

func (a *amazon) Apply(ctx context.Context, want provider.Want) (provider.Fleet, error) {
	s, err := a.survey(ctx)
	if err == nil {
		err = provider.CheckUID(a.spec.Name, s.uid, want.UID)
	}
	if err != nil {
		return provider.Fleet{}, err
	}
	s.uid = want.UID
	var fresh []placed
	if err := progress.Do(a.Progress, a.region, "make the network and its rules", func(progress.Task) (err error) {
		fresh, err = a.prepare(ctx, s, want)
		return err
	}); err != nil {
		return provider.Fleet{}, err
	}
	if err := provider.Each(fresh, func(p placed) error {
		return progress.Do(a.Progress, p.Name, "make machine in "+p.zone, func(progress.Task) error { return a.launch(ctx, want.UID, p) })
	}); err != nil {
		return provider.Fleet{}, err
	}
	if err := progress.Do(a.Progress, a.region, "wait until the machines run", func(progress.Task) (err error) {
		if s, err = a.awaitRunning(ctx, want); err != nil {
			return err
		}
		return a.balance(ctx, s, want.Balancer)
	}); err != nil {
		return provider.Fleet{}, err
	}
	return a.List(ctx)
}

// prepare makes all that the new machines go into, and returns them.
func (a *amazon) prepare(ctx context.Context, s *site, want provider.Want) ([]placed, error) {
	given, err := a.givenSubnets(ctx)
	if err != nil {
		return nil, err
	}
	fresh, err := a.place(ctx, s, want, given)
	if err != nil {
		return nil, err
	}
	if len(s.instances) > 0 && (len(given) == 0 && len(s.vpcs) == 0 || len(given) > 0 && *given[0].VpcId != *s.instances[0].VpcId) {
		return nil, fmt.Errorf("the cluster is in %s and cannot move: change provider.aws.subnets back", *s.instances[0].VpcId)
	}
	var vpc string
	if len(given) > 0 {
		vpc = *given[0].VpcId
	} else if err = a.makeVPC(ctx, s); err != nil {
		return nil, err
	} else {
		vpc = *s.vpcs[0].VpcId
	}
	w, err := a.wallFor(ctx, s, fresh, want.Balancer, vpc)
	if err == nil {
		err = a.build(ctx, s, w, vpc)
	}
	if err != nil || len(fresh) == 0 {
		return nil, err
	}
	extra, err := a.userGroups(ctx, vpc)
	for i := 0; i < len(fresh) && err == nil; i++ {
		p, tier := &fresh[i], private
		if p.groups = append(s.groupsFor(w, a.spec.Pools[p.Pool].Roles), extra...); a.spec.Public(p.Pool) {
			tier = public
		}
		if p.subnet == "" {
			p.subnet, err = a.subnet(ctx, s, tier, p.zone)
		}
	}
	return fresh, err
}

// place looks everything up before anything is made.
func (a *amazon) place(ctx context.Context, s *site, want provider.Want, given []types.Subnet) (fresh []placed, err error) {
	used, recipes := map[string][]string{}, map[string]recipe{}
	for _, i := range s.instances {
		pool := tagValue(i.Tags, poolTag)
		used[pool] = append(used[pool], *i.Placement.AvailabilityZone)
	}
	for _, wanted := range want.Machines {
		if s.find(wanted.Name) != nil {
			continue
		}
		r, known := recipes[wanted.Pool]
		if !known {
			if r, err = a.recipe(ctx, wanted.Pool, given); err != nil {
				return nil, err
			}
			recipes[wanted.Pool] = r
		}
		zone := provider.LeastUsed(r.zones, used[wanted.Pool])
		fresh, used[wanted.Pool] = append(fresh, placed{Wanted: wanted, image: r.image, zone: zone, subnet: r.subnets[zone]}), append(used[wanted.Pool], zone)
	}
	return fresh, nil
}

// awaitRunning also starts those that have stopped.
func (a *amazon) awaitRunning(ctx context.Context, want provider.Want) (s *site, err error) {
	err = wait.Patiently(ctx, workLimit, func(ctx context.Context) (late error) {
		var err error
		if s, err = a.survey(ctx); err != nil {
			return wait.Final(err)
		}
		for _, wanted := range want.Machines {
			switch i := s.find(wanted.Name); {
			case i == nil:
				late = fmt.Errorf("EC2 does not list %s; see why it ended in the console, and run the command again", wanted.Name)
			case i.State.Name == types.InstanceStateNameStopped:
				if _, err := a.ec2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: []string{*i.InstanceId}}); err != nil {
					return wait.Final(explain("start "+wanted.Name, err))
				}
				fallthrough
			case a.describe(*i).State != provider.Running:
				late = fmt.Errorf("%s is still %s; run the command again", wanted.Name, i.State.Name)
			}
		}
		return late
	})
	return s, err
}

// terminate does not wait: what the instances still hold cannot be deleted until they are gone, and that waits.
func (a *amazon) terminate(ctx context.Context, instances ...types.Instance) error {
	return provider.Each(instances, func(i types.Instance) error {
		return discard(ctx, nameOf(i), a.ec2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: []string{*i.InstanceId}})
	})
}

func (a *amazon) Remove(ctx context.Context, uid, name string) error {
	s, err := a.survey(ctx)
	if err != nil || s.uid != uid || s.find(name) == nil {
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
		if err := provider.Together(func() error { return a.deleteBalancer(ctx, s) }, func() error { return a.terminate(ctx, s.instances...) }); err != nil {
			return err
		}
		if err := a.deleteGroups(ctx, s); err != nil {
			return err
		}
		return a.deleteNetwork(ctx, s)
	})
}
