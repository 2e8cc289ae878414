package gce

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/wait"
)

const startLimit = 5 * time.Minute

// ours surveys the cluster, and refuses one with another UID.
func (g *gce) ours(ctx context.Context, uid string) (*site, error) {
	s, err := g.survey(ctx)
	if err != nil {
		return nil, err
	}
	err = provider.CheckUID(g.spec.Name, s.uid, uid)
	s.uid = uid
	return s, err
}

func (g *gce) Apply(ctx context.Context, want provider.Want) (provider.Fleet, error) {
	s, err := g.ours(ctx, want.UID)
	if err != nil {
		return provider.Fleet{}, err
	}
	fresh, err := g.place(ctx, s, want)
	if err != nil {
		return provider.Fleet{}, err
	}
	prepare := func(progress.Task) (err error) {
		s, err = g.prepare(ctx, s, fresh, want.Balancer)
		return err
	}
	if err := progress.Do(g.Progress, "project "+g.project, "make the network and its rules", prepare); err != nil {
		return provider.Fleet{}, err
	}
	if err := errors.Join(g.create(ctx, s, fresh), g.start(ctx, s, want)); err != nil {
		return provider.Fleet{}, err
	}
	if s, err = g.awaitRunning(ctx, want); err != nil {
		return provider.Fleet{}, err
	}
	if err := errors.Join(g.reserveAddresses(ctx, s), g.balance(ctx, s, want.Balancer)); err != nil {
		return provider.Fleet{}, err
	}
	return g.List(ctx)
}

// prepare makes all that the new machines go into, and returns what there is by then.
func (g *gce) prepare(ctx context.Context, s *site, fresh []placed, balancer provider.Balancer) (*site, error) {
	all := g.machines(s)
	for _, p := range fresh {
		all = append(all, p.made)
	}
	if err := g.makeNetwork(ctx, s); err != nil {
		return nil, err
	}
	// Of two first runs, only one has made the network.
	s, err := g.ours(ctx, s.uid)
	if err != nil {
		return nil, err
	}
	isPrivate := func(m made) bool { return !g.spec.Public(m.Pool) }
	if err := g.makeSubnetwork(ctx, s, slices.ContainsFunc(all, isPrivate)); err != nil {
		return nil, err
	}
	if err := g.applyFirewalls(ctx, s, g.firewalls(s, all, balancer)); err != nil {
		return nil, err
	}
	if g.givesOwnAccount(s, fresh) {
		return s, g.makeIdentity(ctx, s)
	}
	return s, nil
}

// A placed machine is one to make.
type placed struct {
	made
	zone, image string
}

// place looks everything up before anything is made.
func (g *gce) place(ctx context.Context, s *site, want provider.Want) (fresh []placed, err error) {
	used, images := map[string][]string{}, map[string]string{}
	for _, instance := range s.instances {
		pool := g.madeWith(instance).Pool
		used[pool] = append(used[pool], path.Base(instance.Zone))
	}
	for _, wanted := range want.Machines {
		if s.find(wanted.Name) != nil {
			continue
		}
		p := placed{made: g.fromPool(wanted), zone: provider.LeastUsed(g.zones(wanted.Pool), used[wanted.Pool])}
		if regionOf(p.zone) != s.region {
			return nil, errOtherRegion(wanted.Pool, p.zone, s.region)
		}
		if images[p.Image] == "" {
			if _, err = g.Access(wanted.Pool); err == nil {
				images[p.Image], err = g.findImage(ctx, p.Image)
			}
			if err != nil {
				return nil, err
			}
		}
		p.image = images[p.Image]
		fresh, used[wanted.Pool] = append(fresh, p), append(used[wanted.Pool], p.zone)
	}
	return fresh, nil
}

func errOtherRegion(pool, zone, region string) error {
	return fmt.Errorf("pool %s: zone %s is outside the cluster's region, %s: choose zones of one region",
		pool, zone, region)
}

func (s *site) find(name string) *compute.Instance {
	if i := slices.IndexFunc(s.instances, func(i *compute.Instance) bool { return i.Name == name }); i >= 0 {
		return s.instances[i]
	}
	return nil
}

func (g *gce) create(ctx context.Context, s *site, fresh []placed) error {
	network, subnetwork, err := g.networkLinks(ctx, s)
	if err != nil {
		return err
	}
	nic := compute.NetworkInterface{Network: network, Subnetwork: subnetwork}
	return provider.Each(fresh, func(p placed) error {
		makeIn := func(zone string) error {
			return progress.Do(g.Progress, p.Name, "make machine in "+zone, func(progress.Task) error {
				return g.newInstance(ctx, s, p, zone, nic)
			})
		}
		if !g.spec.Pools[p.Pool].Preemptible {
			return makeIn(p.zone)
		}
		zones := provider.StartingWith(p.zone, g.zones(p.Pool))
		return g.shortfall.MakeAnywhere(provider.Wanted{Name: p.Name, Pool: p.Pool}, zones, makeIn, isFull)
	})
}

// start starts the wanted machines that have stopped, which Compute Engine calls terminated.
func (g *gce) start(ctx context.Context, s *site, want provider.Want) error {
	return provider.Each(want.Machines, func(wanted provider.Wanted) error {
		i := s.find(wanted.Name)
		if i == nil {
			return nil
		}
		account := &compute.InstancesSetServiceAccountRequest{Email: g.account(s, wanted.Pool)}
		account.Scopes = []string{compute.CloudPlatformScope}
		return g.inTurn(ctx,
			step{i.Status == "TERMINATED" && g.lacksAccount(i), "give " + i.Name + " its service account",
				g.api.Instances.SetServiceAccount(g.project, path.Base(i.Zone), i.Name, account).Context(ctx)},
			step{i.Status == "TERMINATED", "start " + i.Name,
				g.api.Instances.Start(g.project, path.Base(i.Zone), i.Name).Context(ctx)},
			step{i.Status == "SUSPENDED", "resume " + i.Name,
				g.api.Instances.Resume(g.project, path.Base(i.Zone), i.Name).Context(ctx)})
	})
}

func (g *gce) awaitRunning(ctx context.Context, want provider.Want) (s *site, err error) {
	err = wait.Patiently(ctx, startLimit, func(ctx context.Context) (err error) {
		if s, err = g.ours(ctx, want.UID); err != nil {
			return wait.Final(err)
		}
		for _, wanted := range g.shortfall.Remaining(want.Machines) {
			if i := s.find(wanted.Name); i == nil {
				return fmt.Errorf("%s is not among the cluster's instances; "+
					"see why it ended in the console, and run the command again", wanted.Name)
			} else if i.Status != "RUNNING" {
				return fmt.Errorf("%s is still %s; run the command again", i.Name, i.Status)
			}
		}
		return nil
	})
	return s, err
}
