// Package gce makes a cluster's machines on Google Compute Engine.
package gce

import (
	"context"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"

	resourcemanager "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/iam/v1"

	"slipway/internal/ports"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
)

type gce struct {
	provider.Options
	spec *spec.Cluster
	cfg  spec.GCEProvider
	// newFormat is that of a cluster which does not exist yet.
	newFormat int
	shortfall provider.Shortfall

	connecting sync.Mutex
	api        *compute.Service
	iam        *iam.Service
	projects   *resourcemanager.Service
	project    string
}

// New returns the provider of one cluster. It connects to nothing yet.
func New(cluster *spec.Cluster, cfg spec.GCEProvider, opts provider.Options) provider.Provider {
	return &gce{Options: opts, spec: cluster, cfg: cfg, newFormat: provider.Format}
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
	fleet := provider.Fleet{UID: s.uid, Balancer: s.serving(), Cloud: g.cloud(s)}
	fleet.Obstacles, fleet.Unavailable = g.obstacles(s), g.shortfall.Machines()
	if s.address != nil {
		fleet.Endpoint = s.address.Address
	}
	for _, instance := range s.instances {
		fleet.Machines = append(fleet.Machines, g.describe(s, instance))
	}
	for _, instance := range g.unreserved(s) {
		fleet.Additions = append(fleet.Additions, "reserve the address of "+instance.Name)
	}
	if s.keepsFailedSessions() && len(fleet.Balancer.Members) > 0 {
		fleet.Additions = append(fleet.Additions, "the API's load balancer, to drop the sessions of a failed member")
	}
	want := g.firewalls(s, g.machines(s), fleet.Balancer)
	missing, narrowing := s.missingFirewalls(want)
	for _, rule := range missing {
		fleet.Additions = append(fleet.Additions, "firewall: add "+describeFirewall(rule))
	}
	if len(narrowing) > 0 {
		fleet.Revocations = append(fleet.Revocations, "access to the machines through the network's default rules")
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

func (g *gce) cloud(s *site) provider.Cloud {
	cloud := provider.Cloud{
		Loose: !g.strict(s), Region: s.region, Project: g.project, NetworkProject: s.networkProject,
		NodeTag: groupTag(s.uid, ports.Nodes), HasBalancers: true,
	}
	for _, i := range s.instances {
		nic := i.NetworkInterfaces[0]
		cloud.Network, cloud.Subnet = nic.Network, nic.Subnetwork
		if cloud.DiskType == "" || slices.Contains(g.madeWith(i).Roles, spec.Worker) {
			cloud.DiskType = defaultDiskType(path.Base(i.MachineType))
		}
	}
	return cloud
}

func (g *gce) Revoke(ctx context.Context, uid string) error {
	s, err := g.survey(ctx)
	if err != nil || s.uid != uid {
		return err
	}
	want := g.firewalls(s, g.machines(s), s.serving())
	_, narrowing := s.missingFirewalls(want)
	_, revoked := s.staleFirewalls(want)
	return provider.InTurn(
		func() error { return g.setTags(ctx, s, g.withoutSurplusTags(s)) },
		func() error { return g.deleteFirewalls(ctx, s, revoked) },
		func() error { return g.addFirewalls(ctx, s, narrowing) },
	)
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

func (g *gce) deleteInstance(ctx context.Context, i *compute.Instance) error {
	return explain("delete "+i.Name, ignoreAbsent(g.do(ctx, g.api.Instances.Delete(g.project, path.Base(i.Zone), i.Name).Context(ctx))))
}

func (g *gce) Remove(ctx context.Context, uid, name string) error {
	s, err := g.survey(ctx)
	if err != nil || s.uid != uid {
		return err
	}
	if i := s.find(name); i != nil {
		if err := g.deleteInstance(ctx, i); err != nil {
			return err
		}
	}
	return g.releaseAddress(ctx, s, name)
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
	network := []step{
		{s.router != nil, "Cloud NAT " + name, api.Routers.Delete(project, s.region, name).Context(ctx)},
		{s.subnetwork != nil, "subnetwork " + name, api.Subnetworks.Delete(project, s.region, name).Context(ctx)},
		{s.network != nil, "network " + name, api.Networks.Delete(project, name).Context(ctx)},
	}
	deleteInstance := func(i *compute.Instance) error { return g.deleteInstance(ctx, i) }
	releaseAddress := func(name string) error { return g.releaseAddress(ctx, s, name) }
	return progress.Do(g.Progress, "project "+project, "delete the machines and all around them", func(progress.Task) error {
		return provider.InTurn(
			func() error { return deleteAll(front...) },
			func() error { return g.deleteIdentity(ctx, s) },
			func() error { return provider.Each(s.instances, deleteInstance) },
			func() error { return provider.Each(slices.Collect(maps.Keys(s.reserved)), releaseAddress) },
			func() error { return g.deleteFirewalls(ctx, s, s.firewalls) },
			func() error { return deleteAll(network...) },
		)
	})
}
