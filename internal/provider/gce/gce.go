// Package gce makes a cluster's machines on Google Compute Engine.
package gce

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
	"slipway/internal/wait"
)

const startLimit = 5 * time.Minute

type gce struct {
	provider.Options
	spec *spec.Cluster
	cfg  spec.GCEProvider

	connecting sync.Mutex
	api        *compute.Service
	project    string
}

// New returns the provider of one cluster. It connects to nothing yet.
func New(cluster *spec.Cluster, cfg spec.GCEProvider, opts provider.Options) provider.Provider {
	return &gce{Options: opts, spec: cluster, cfg: cfg}
}

// name is that of each kind of resource that a cluster has one of.
func (g *gce) name() string { return "slipway-" + g.spec.Name }

func (g *gce) link(parts ...string) string {
	return "projects/" + g.project + "/" + path.Join(parts...)
}

func (g *gce) Name(pool string, taken func(string) bool) string {
	return provider.Hashed(g.spec, pool, taken)
}

func (g *gce) HasBalancer(context.Context) (bool, error) { return true, nil }

func (g *gce) Clusters(ctx context.Context) (names []string, err error) {
	if err := g.connect(ctx); err != nil {
		return nil, err
	}
	instances, err := g.instances(ctx, "labels.slipway-cluster:*")
	for _, instance := range instances {
		names = append(names, instance.Labels["slipway-cluster"])
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

func (g *gce) List(ctx context.Context) (provider.Fleet, error) {
	s, err := g.survey(ctx)
	if err != nil || s.uid == "" {
		return provider.Fleet{}, err
	}
	fleet := provider.Fleet{UID: s.uid, Balancer: s.serving()}
	if s.address != nil {
		fleet.Endpoint = s.address.Address
	}
	for _, instance := range s.instances {
		fleet.Machines = append(fleet.Machines, g.describe(instance))
	}
	want := g.firewalls(s.uid, g.machines(s), fleet.Balancer)
	for _, rule := range s.missingFirewalls(want) {
		fleet.Additions = append(fleet.Additions, "firewall: add "+describeFirewall(rule))
	}
	for _, name := range slices.Sorted(maps.Keys(g.withMissingTags(s))) {
		fleet.Additions = append(fleet.Additions, "the network tags of "+name)
	}
	superseded, revoked := s.staleFirewalls(want)
	for _, rule := range superseded {
		fleet.Additions = append(fleet.Additions, "firewall: replace "+describeFirewall(rule))
	}
	for _, rule := range revoked {
		fleet.Revocations = append(fleet.Revocations, "firewall rule "+describeFirewall(rule))
	}
	for _, name := range slices.Sorted(maps.Keys(g.withoutSurplusTags(s))) {
		fleet.Revocations = append(fleet.Revocations, "the network tags of roles that "+name+" no longer has")
	}
	return fleet, nil
}

func (g *gce) Revoke(ctx context.Context, uid string) error {
	s, err := g.survey(ctx)
	if err != nil || s.uid != uid {
		return err
	}
	if err := g.setTags(ctx, s, g.withoutSurplusTags(s)); err != nil {
		return err
	}
	_, revoked := s.staleFirewalls(g.firewalls(uid, g.machines(s), s.serving()))
	return g.deleteFirewalls(ctx, revoked)
}

func (g *gce) machines(s *site) (all []made) {
	for _, instance := range s.instances {
		all = append(all, g.madeWith(instance))
	}
	return all
}

// A step is a change that is made if it is due.
type step struct {
	due  bool
	what string
	call change
}

// inTurn takes a thing that exists already for one that a killed run was making. The next survey shows whose it is.
func (g *gce) inTurn(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if !s.due {
			continue
		}
		if err := g.do(ctx, s.call); err != nil && !hasCode(err, http.StatusConflict) {
			return explain(s.what, err)
		}
	}
	return nil
}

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
	all := g.machines(s)
	for _, p := range fresh {
		all = append(all, p.made)
	}
	if err := progress.Do(g.Progress, "project "+g.project, "make the network and its rules", func(progress.Task) (err error) {
		if err := g.makeNetwork(ctx, s, g.mark(want.UID), slices.ContainsFunc(all, func(m made) bool { return !g.spec.Public(m.Pool) })); err != nil {
			return err
		}
		// Of two first runs, only one has made the network.
		if s, err = g.ours(ctx, want.UID); err != nil {
			return err
		}
		return g.applyFirewalls(ctx, s, g.firewalls(want.UID, all, want.Balancer))
	}); err != nil {
		return provider.Fleet{}, err
	}
	if err := errors.Join(g.create(ctx, s, fresh), g.start(ctx, s, want)); err != nil {
		return provider.Fleet{}, err
	}
	if s, err = g.awaitRunning(ctx, want); err != nil {
		return provider.Fleet{}, err
	}
	if err := g.balance(ctx, s, want.Balancer); err != nil {
		return provider.Fleet{}, err
	}
	return g.List(ctx)
}

// applyFirewalls shuts nothing: it deletes only rules that a wider one has replaced, and those last.
func (g *gce) applyFirewalls(ctx context.Context, s *site, want map[string]*compute.Firewall) error {
	network, _, err := g.networkLinks(ctx, s)
	if err != nil {
		return err
	}
	if err := g.addFirewalls(ctx, s.missingFirewalls(want), network); err != nil {
		return err
	}
	if err := g.setTags(ctx, s, g.withMissingTags(s)); err != nil {
		return err
	}
	superseded, _ := s.staleFirewalls(want)
	return g.deleteFirewalls(ctx, superseded)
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
			return nil, fmt.Errorf("pool %s: zone %s is outside the cluster's region, %s: choose zones of one region", wanted.Pool, p.zone, s.region)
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
	return provider.Each(fresh, func(p placed) error {
		return progress.Do(g.Progress, p.Name, "make machine in "+p.zone, func(progress.Task) error {
			return g.newInstance(ctx, s.uid, p.made, p.zone, p.image, compute.NetworkInterface{Network: network, Subnetwork: subnetwork})
		})
	})
}

// start starts the wanted machines that have stopped, which Compute Engine calls terminated.
func (g *gce) start(ctx context.Context, s *site, want provider.Want) error {
	return provider.Each(want.Machines, func(wanted provider.Wanted) error {
		i := s.find(wanted.Name)
		if i == nil {
			return nil
		}
		return g.inTurn(ctx,
			step{i.Status == "TERMINATED", "start " + i.Name, g.api.Instances.Start(g.project, path.Base(i.Zone), i.Name).Context(ctx)},
			step{i.Status == "SUSPENDED", "resume " + i.Name, g.api.Instances.Resume(g.project, path.Base(i.Zone), i.Name).Context(ctx)})
	})
}

func (g *gce) awaitRunning(ctx context.Context, want provider.Want) (s *site, err error) {
	err = wait.Patiently(ctx, startLimit, func(ctx context.Context) (err error) {
		if s, err = g.ours(ctx, want.UID); err != nil {
			return wait.Final(err)
		}
		for _, wanted := range want.Machines {
			if i := s.find(wanted.Name); i == nil {
				return fmt.Errorf("%s is not among the cluster's instances; see why it ended in the console, and run the command again", wanted.Name)
			} else if i.Status != "RUNNING" {
				return fmt.Errorf("%s is still %s; run the command again", i.Name, i.Status)
			}
		}
		return nil
	})
	return s, err
}

func (g *gce) deleteInstance(ctx context.Context, i *compute.Instance) error {
	return explain("delete "+i.Name, ignoreAbsent(g.do(ctx, g.api.Instances.Delete(g.project, path.Base(i.Zone), i.Name).Context(ctx))))
}

func (g *gce) Remove(ctx context.Context, uid, name string) error {
	s, err := g.survey(ctx)
	if err != nil || s.uid != uid || s.find(name) == nil {
		return err
	}
	return g.deleteInstance(ctx, s.find(name))
}

// Destroy goes against the order of making. The disks go with their instances.
func (g *gce) Destroy(ctx context.Context, uid string) error {
	s, err := g.survey(ctx)
	if err != nil || s.uid != uid {
		return err
	}
	api, project, name := g.api, g.project, g.name()
	deleteAll := func(steps ...step) error {
		for _, s := range steps {
			if s.due {
				if err := ignoreAbsent(g.do(ctx, s.call)); err != nil {
					return explain("delete "+s.what, err)
				}
			}
		}
		return nil
	}
	front := []step{
		{s.forwarding != nil, "the API's forwarding rule", api.ForwardingRules.Delete(project, s.region, name).Context(ctx)},
		{s.backend != nil, "the API's backend service", api.RegionBackendServices.Delete(project, s.region, name).Context(ctx)},
		{s.check != nil, "the API's health check", api.RegionHealthChecks.Delete(project, s.region, name).Context(ctx)},
		{s.address != nil, "the API's address", api.Addresses.Delete(project, s.region, name).Context(ctx)},
	}
	for _, zone := range slices.Sorted(maps.Keys(s.groups)) {
		front = append(front, step{true, "the instance group in " + zone, api.InstanceGroups.Delete(project, zone, name).Context(ctx)})
	}
	rules := s.firewalls
	return progress.Do(g.Progress, "project "+project, "delete the machines and all around them", func(progress.Task) error {
		if err := deleteAll(front...); err != nil {
			return err
		}
		if err := errors.Join(provider.Each(s.instances, func(i *compute.Instance) error { return g.deleteInstance(ctx, i) }), g.deleteFirewalls(ctx, rules)); err != nil {
			return err
		}
		return deleteAll(step{s.router != nil, "Cloud NAT " + name, api.Routers.Delete(project, s.region, name).Context(ctx)},
			step{s.subnetwork != nil, "subnetwork " + name, api.Subnetworks.Delete(project, s.region, name).Context(ctx)},
			step{s.network != nil, "network " + name, api.Networks.Delete(project, name).Context(ctx)})
	})
}
