package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/wait"
)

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
	if err := provider.Each(fresh, func(p placed) error { return a.create(ctx, s, p) }); err != nil {
		return provider.Fleet{}, err
	}
	if err := progress.Do(a.Progress, a.region, "wait until the machines run", func(progress.Task) (err error) {
		if s, err = a.awaitRunning(ctx, a.shortfall.Remaining(want.Machines)); err != nil {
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
	vpc, err := a.chooseVPC(ctx, s, given)
	if err != nil {
		return nil, err
	}
	w, err := a.wallFor(ctx, s, fresh, want.Balancer, vpc)
	if err != nil {
		return nil, err
	}
	return fresh, provider.InTurn(
		func() error { return a.build(ctx, s, w, vpc) },
		func() error { return a.makeIdentity(ctx, s) },
		func() error { return a.makeSubnets(ctx, s, fresh) },
		func() error { return a.reserveAddresses(ctx, s, fresh) },
		func() error { return a.assignGroups(ctx, s, w, vpc, fresh) },
	)
}

// chooseVPC returns the user's, or makes the cluster's own.
func (a *amazon) chooseVPC(ctx context.Context, s *site, given userSubnets) (string, error) {
	if len(s.instances) > 0 {
		vpc := *s.instances[0].VpcId
		if len(given) == 0 && len(s.vpcs) == 0 || len(given) > 0 && given[0].vpc != vpc {
			return "", fmt.Errorf("the cluster is in %s and cannot move: change provider.aws.subnets back", vpc)
		}
	}
	if len(given) > 0 {
		return given[0].vpc, nil
	}
	if err := a.makeVPC(ctx, s); err != nil {
		return "", err
	}
	return *s.vpcs[0].VpcId, nil
}

// makeSubnets makes those of the cluster's own VPC.
// A Service's load balancer reaches only the zones that have a public one.
func (a *amazon) makeSubnets(ctx context.Context, s *site, fresh []placed) (err error) {
	if len(a.cfg.Subnets) > 0 {
		return nil
	}
	var zones []string
	for _, i := range s.instances {
		zones = append(zones, *i.Placement.AvailabilityZone)
	}
	for _, p := range fresh {
		tier := private
		if a.spec.Public(p.Pool) {
			tier = public
		}
		for _, zone := range p.zones {
			if p.subnets[zone], err = a.subnet(ctx, s, tier, zone); err != nil {
				return err
			}
		}
		zones = append(zones, p.zones...)
	}
	if a.spec.Services.Cloud == nil {
		return nil
	}
	for _, zone := range zones {
		if _, err := a.subnet(ctx, s, public, zone); err != nil {
			return err
		}
	}
	return nil
}

func (a *amazon) reserveAddresses(ctx context.Context, s *site, fresh []placed) (err error) {
	for _, p := range fresh {
		if err == nil && a.reservesAddress(s, p.Pool) {
			err = a.reserve(ctx, s, p.Name)
		}
	}
	for _, i := range s.instances {
		if err == nil && s.awaitsAddress(i) {
			err = a.reserve(ctx, s, nameOf(i))
		}
	}
	return err
}

func (a *amazon) assignGroups(ctx context.Context, s *site, w wall, vpc string, fresh []placed) error {
	if len(fresh) == 0 {
		return nil
	}
	users, err := a.userGroups(ctx, vpc)
	for i, p := range fresh {
		fresh[i].groups = append(s.groupsFor(w, member{p.Pool, a.spec.Pools[p.Pool].Roles}), users...)
	}
	return err
}

// place looks everything up before anything is made.
func (a *amazon) place(ctx context.Context, s *site, want provider.Want, given userSubnets) ([]placed, error) {
	used, recipes := map[string][]string{}, map[string]recipe{}
	for _, i := range s.instances {
		pool := tagValue(i.Tags, poolTag)
		used[pool] = append(used[pool], *i.Placement.AvailabilityZone)
	}
	var fresh []placed
	for _, wanted := range want.Machines {
		if s.find(wanted.Name) != nil {
			continue
		}
		r, known := recipes[wanted.Pool]
		if !known {
			var problems []error
			if r, problems = a.recipe(ctx, wanted.Pool, given); len(problems) > 0 {
				return nil, errors.Join(problems...)
			}
			recipes[wanted.Pool] = r
		}
		zone := provider.LeastUsed(r.zones, used[wanted.Pool])
		p := placed{Wanted: wanted, image: r.image, zones: []string{zone}, subnets: maps.Clone(r.subnets)}
		if a.spec.Pools[wanted.Pool].Preemptible {
			p.zones = provider.StartingWith(zone, r.zones)
		}
		fresh, used[wanted.Pool] = append(fresh, p), append(used[wanted.Pool], zone)
	}
	return fresh, nil
}

// awaitRunning also gives each machine what it can get only once it exists.
func (a *amazon) awaitRunning(ctx context.Context, machines []provider.Wanted) (s *site, err error) {
	err = wait.Patiently(ctx, workLimit, func(ctx context.Context) (late error) {
		var err error
		if s, err = a.survey(ctx); err != nil {
			return wait.Final(err)
		}
		for _, wanted := range machines {
			i := s.find(wanted.Name)
			if i == nil {
				late = fmt.Errorf("EC2 does not list %s; see why it ended in the console, "+
					"and run the command again", wanted.Name)
			} else if err := a.bringOn(ctx, s, *i); err != nil {
				return wait.Final(err)
			} else if a.describe(s, *i).State != provider.Running || a.lacksProfile(*i) {
				late = fmt.Errorf("%s is %s and not yet usable; run the command again", wanted.Name, i.State.Name)
			}
		}
		return late
	})
	return s, err
}

// bringOn takes an instance one step closer to being usable.
func (a *amazon) bringOn(ctx context.Context, s *site, i types.Instance) error {
	address := s.address(nameOf(i))
	switch {
	case i.State.Name == types.InstanceStateNameStopped:
		_, err := a.ec2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: []string{*i.InstanceId}})
		return explain("start "+nameOf(i), err)
	case i.State.Name != types.InstanceStateNameRunning:
		return nil
	case s.awaitsAddress(i) && address != nil:
		return a.associate(ctx, i, address)
	case a.lacksProfile(i):
		return a.attachProfile(ctx, s, i)
	}
	return nil
}
