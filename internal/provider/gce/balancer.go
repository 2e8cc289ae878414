package gce

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"

	"google.golang.org/api/compute/v1"

	"slipway/internal/provider"
)

// serving returns what the balancer does now.
func (s *site) serving() (b provider.Balancer) {
	if s.forwarding == nil || s.check == nil || s.check.HttpsHealthCheck == nil || s.backend == nil {
		return b
	}
	b.Port, b.CheckPath = int(s.check.HttpsHealthCheck.Port), s.check.HttpsHealthCheck.RequestPath
	for _, backend := range s.backend.Backends {
		b.Members = append(b.Members, s.groups[path.Base(path.Dir(path.Dir(backend.Group)))]...)
	}
	slices.Sort(b.Members)
	return b
}

const neverPersist = "NEVER_PERSIST"

func (s *site) keepsFailedSessions() bool {
	if s.backend == nil {
		return false
	}
	policy := s.backend.ConnectionTrackingPolicy
	return policy == nil || policy.ConnectionPersistenceOnUnhealthyBackends != neverPersist
}

// balance makes a passthrough load balancer. It is internal where no machine at all has a public address.
func (g *gce) balance(ctx context.Context, s *site, want provider.Balancer) error {
	if want.Port == 0 || len(want.Members) == 0 {
		return nil
	}
	name, mark, scheme, first := g.name(), g.mark(s), "INTERNAL", s.instances[0].NetworkInterfaces[0]
	if s.address != nil {
		scheme = s.address.AddressType
	} else if slices.ContainsFunc(s.instances, func(i *compute.Instance) bool { return len(i.NetworkInterfaces[0].AccessConfigs) > 0 }) {
		scheme = "EXTERNAL"
	}
	regional := func(kind string) string { return g.link("regions", s.region, kind, name) }
	address := &compute.Address{Name: name, Description: mark, AddressType: scheme}
	service := &compute.BackendService{Name: name, Description: mark, LoadBalancingScheme: scheme, Protocol: "TCP", HealthChecks: []string{regional("healthChecks")}}
	// Otherwise a connection stays on a member that has failed, and a watch hangs there.
	service.ConnectionTrackingPolicy = &compute.BackendServiceConnectionTrackingPolicy{
		ConnectionPersistenceOnUnhealthyBackends: neverPersist,
	}
	rule := &compute.ForwardingRule{Name: name, Description: mark, LoadBalancingScheme: scheme, IPProtocol: "TCP", Ports: []string{strconv.Itoa(want.Port)},
		IPAddress: regional("addresses"), BackendService: regional("backendServices")}
	if scheme == "INTERNAL" {
		address.Subnetwork, rule.Subnetwork, rule.Network = first.Subnetwork, first.Subnetwork, first.Network
	}
	if err := g.fillGroups(ctx, s, want.Members); err != nil {
		return err
	}
	for _, zone := range slices.Sorted(maps.Keys(s.groups)) {
		service.Backends = append(service.Backends, &compute.Backend{Group: g.link("zones", zone, "instanceGroups", name), BalancingMode: "CONNECTION"})
	}
	differs := s.backend != nil && len(s.backend.Backends) != len(service.Backends) || s.keepsFailedSessions()
	if differs {
		service.Fingerprint = s.backend.Fingerprint
	}
	return g.inTurn(ctx,
		step{s.address == nil, "reserve the API's address", g.api.Addresses.Insert(g.project, s.region, address).Context(ctx)},
		step{s.check == nil, "make the API's health check", g.api.RegionHealthChecks.Insert(g.project, s.region, &compute.HealthCheck{
			Name: name, Description: mark, Type: "HTTPS", CheckIntervalSec: 1, TimeoutSec: 1, HealthyThreshold: 1, UnhealthyThreshold: 3,
			HttpsHealthCheck: &compute.HTTPSHealthCheck{Port: int64(want.Port), RequestPath: want.CheckPath}}).Context(ctx)},
		step{s.backend == nil, "make the API's backend service", g.api.RegionBackendServices.Insert(g.project, s.region, service).Context(ctx)},
		step{differs, "change the API's backend service",
			g.api.RegionBackendServices.Patch(g.project, s.region, name, service).Context(ctx)},
		step{s.forwarding == nil, "make the API's forwarding rule", g.api.ForwardingRules.Insert(g.project, s.region, rule).Context(ctx)})
}

// fillGroups puts the members, and only them, in the instance group of their zone.
func (g *gce) fillGroups(ctx context.Context, s *site, members []string) error {
	for _, instance := range s.instances {
		zone, reference := path.Base(instance.Zone), []*compute.InstanceReference{{Instance: instance.SelfLink}}
		wanted, there := slices.Contains(members, instance.Name), slices.Contains(s.groups[zone], instance.Name)
		groups, group := g.api.InstanceGroups, &compute.InstanceGroup{Name: g.name(), Description: g.mark(s)}
		if err := g.inTurn(ctx,
			step{wanted && s.groups[zone] == nil, "make an instance group in " + zone,
				groups.Insert(g.project, zone, group).Context(ctx)},
			step{wanted && !there, "add " + instance.Name + " to the load balancer",
				groups.AddInstances(g.project, zone, g.name(), &compute.InstanceGroupsAddInstancesRequest{Instances: reference}).Context(ctx)},
			step{there && !wanted, "take " + instance.Name + " from the load balancer",
				groups.RemoveInstances(g.project, zone, g.name(), &compute.InstanceGroupsRemoveInstancesRequest{Instances: reference}).Context(ctx)},
		); err != nil {
			return err
		}
		if wanted {
			s.groups[zone] = append(s.groups[zone], instance.Name)
		}
	}
	return nil
}
