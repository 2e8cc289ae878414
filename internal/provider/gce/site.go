package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"slipway/internal/provider"
)

// A mark is the description of all that Slipway makes, since most kinds of resource take no labels.
type mark struct {
	Format  int    `json:"slipway"`
	Cluster string `json:"cluster"`
	UID     string `json:"uid"`
	// Project is the cluster's, on a firewall rule that is in another.
	Project string `json:"project,omitempty"`
	// Made is on instances.
	Made *made `json:"made,omitempty"`
}

func (m mark) String() string {
	text, _ := json.Marshal(m) // it is only text
	return string(text)
}

func readMark(description string) (m mark) {
	_ = json.Unmarshal([]byte(description), &m) // what is not ours has no cluster
	return m
}

func (g *gce) mark(s *site) string {
	return mark{Format: s.format, Cluster: g.spec.Name, UID: s.uid}.String()
}

func (g *gce) strict(s *site) bool { return provider.Strict(g.spec, s.format) }

// A site is all that exists of a cluster. What does not is nil.
type site struct {
	uid, region string
	format      int
	// networkProject is that of the machines' network, which holds the firewall rules. A Shared VPC's is another.
	networkProject string
	instances      []*compute.Instance // sorted by name
	firewalls      []*compute.Firewall
	network        *compute.Network
	subnetwork     *compute.Subnetwork
	router         *compute.Router
	address        *compute.Address
	check          *compute.HealthCheck
	backend        *compute.BackendService
	forwarding     *compute.ForwardingRule
	// reserved are the machines' own addresses, by their names.
	reserved map[string]*compute.Address
	// groups has the members of the instance group in each zone, by their names.
	groups map[string][]string
}

func regionOf(zone string) string {
	zone = path.Base(zone)
	return zone[:max(0, strings.LastIndex(zone, "-"))]
}

func (g *gce) zones(pool string) []string {
	if zones := g.spec.MachineOf(pool).Zones; len(zones) > 0 {
		return zones
	}
	return []string{cmp.Or(g.cfg.Zone, "us-central1-a")}
}

func (g *gce) instances(ctx context.Context, filter string) (found []*compute.Instance, err error) {
	err = g.api.Instances.AggregatedList(g.project).Filter(filter).Pages(ctx, func(page *compute.InstanceAggregatedList) error {
		// A zone that does not answer may have some of the machines.
		if len(page.Unreachables) > 0 {
			return fmt.Errorf("%s cannot be asked now; run the command again later", strings.Join(page.Unreachables, ", "))
		}
		for _, scoped := range page.Items {
			found = append(found, scoped.Instances...)
		}
		return nil
	})
	slices.SortFunc(found, func(a, b *compute.Instance) int { return strings.Compare(a.Name, b.Name) })
	return found, explain("list the instances of project "+g.project, err)
}

// survey finds the cluster by its marks.
func (g *gce) survey(ctx context.Context) (*site, error) {
	if err := g.connect(ctx); err != nil {
		return nil, err
	}
	s := &site{format: g.newFormat, groups: map[string][]string{}, reserved: map[string]*compute.Address{}}
	api, project, name := g.api, g.project, g.name()
	var groups []*compute.InstanceGroup
	err := provider.Together(
		func() (err error) {
			s.instances, err = g.instances(ctx, "labels.slipway-cluster="+g.spec.Name)
			return err
		},
		func() error {
			return explain("list instance groups", api.InstanceGroups.AggregatedList(project).Filter("name="+name).Pages(ctx, func(page *compute.InstanceGroupAggregatedList) error {
				for _, scoped := range page.Items {
					groups = append(groups, scoped.InstanceGroups...)
				}
				return nil
			}))
		},
		get(&s.network, api.Networks.Get(project, name).Context(ctx).Do))
	if err != nil {
		return nil, err
	}
	s.region, s.networkProject = g.region(s, groups), g.networkProject(s)
	jobs := []func() error{
		func() error { return g.readFirewalls(ctx, s) },
		get(&s.subnetwork, api.Subnetworks.Get(project, s.region, name).Context(ctx).Do),
		get(&s.router, api.Routers.Get(project, s.region, name).Context(ctx).Do),
		get(&s.address, api.Addresses.Get(project, s.region, name).Context(ctx).Do),
		get(&s.check, api.RegionHealthChecks.Get(project, s.region, name).Context(ctx).Do),
		get(&s.backend, api.RegionBackendServices.Get(project, s.region, name).Context(ctx).Do),
		get(&s.forwarding, api.ForwardingRules.Get(project, s.region, name).Context(ctx).Do),
	}
	if err := errors.Join(provider.Together(jobs...), g.readGroups(ctx, s, groups)); err != nil {
		return nil, err
	}
	if err := g.identify(s, groups); err != nil {
		return nil, err
	}
	return s, g.readReserved(ctx, s)
}

func (g *gce) networkProject(s *site) string {
	if len(s.instances) > 0 {
		return projectOf(s.instances[0].NetworkInterfaces[0].Network)
	}
	return cmp.Or(projectOf(g.cfg.Network), projectOf(g.cfg.Subnetwork), g.project)
}

// readFirewalls passes over a namesake in another project of a Shared VPC.
func (g *gce) readFirewalls(ctx context.Context, s *site) error {
	err := g.api.Firewalls.List(s.networkProject).Pages(ctx, func(page *compute.FirewallList) error {
		for _, rule := range page.Items {
			m := readMark(rule.Description)
			if m.Cluster == g.spec.Name && cmp.Or(m.Project, s.networkProject) == g.project {
				s.firewalls = append(s.firewalls, rule)
			}
		}
		return nil
	})
	return explain("list the firewall rules of project "+s.networkProject, err)
}

func get[T any](into **T, do func(...googleapi.CallOption) (*T, error)) func() error {
	return func() (err error) {
		*into, err = do()
		return explain("look for the cluster's resources", ignoreAbsent(err))
	}
}

// region is where the cluster is, or else where the spec would put it.
func (g *gce) region(s *site, groups []*compute.InstanceGroup) string {
	switch {
	case len(s.instances) > 0:
		return regionOf(s.instances[0].Zone)
	case len(groups) > 0:
		return regionOf(groups[0].Zone)
	case s.network != nil && len(s.network.Subnetworks) > 0:
		return path.Base(path.Dir(path.Dir(s.network.Subnetworks[0])))
	}
	return regionOf(g.zones(slices.Min(slices.Collect(maps.Keys(g.spec.Pools))))[0])
}

func (g *gce) readGroups(ctx context.Context, s *site, groups []*compute.InstanceGroup) error {
	for _, group := range groups {
		zone := path.Base(group.Zone)
		s.groups[zone] = []string{}
		call := g.api.InstanceGroups.ListInstances(g.project, zone, group.Name, &compute.InstanceGroupsListInstancesRequest{InstanceState: "ALL"})
		if err := call.Pages(ctx, func(page *compute.InstanceGroupsListInstances) error {
			for _, member := range page.Items {
				s.groups[zone] = append(s.groups[zone], path.Base(member.Instance))
			}
			return nil
		}); ignoreAbsent(err) != nil {
			return explain("list the load balancer's members", err)
		}
	}
	return nil
}

// identify finds the one UID, and refuses anything that has one of the cluster's names without being the cluster's.
func (g *gce) identify(s *site, groups []*compute.InstanceGroup) (err error) {
	descriptions := []string{
		cmp.Or(s.network, new(compute.Network)).Description, cmp.Or(s.subnetwork, new(compute.Subnetwork)).Description, cmp.Or(s.router, new(compute.Router)).Description,
		cmp.Or(s.address, new(compute.Address)).Description, cmp.Or(s.check, new(compute.HealthCheck)).Description,
		cmp.Or(s.backend, new(compute.BackendService)).Description, cmp.Or(s.forwarding, new(compute.ForwardingRule)).Description,
	}
	var marks []mark
	for i, exists := range []bool{s.network != nil, s.subnetwork != nil, s.router != nil, s.address != nil, s.check != nil, s.backend != nil, s.forwarding != nil} {
		if exists {
			marks = append(marks, readMark(descriptions[i]))
		}
	}
	for _, group := range groups {
		marks = append(marks, readMark(group.Description))
	}
	for _, firewall := range s.firewalls {
		marks = append(marks, readMark(firewall.Description))
	}
	// A copy of a machine, made from its machine image, has its labels but not its name.
	s.instances = slices.DeleteFunc(s.instances, func(i *compute.Instance) bool {
		m := readMark(i.Description)
		return m.Format <= provider.Format && (m.Made == nil || m.Made.Name != i.Name)
	})
	for _, instance := range s.instances {
		marks = append(marks, readMark(instance.Description))
	}
	var uids []string
	for _, m := range marks {
		if m.Format > provider.Format {
			return fmt.Errorf("cluster %s has format %d and this Slipway reads up to %d: use a newer Slipway",
				g.spec.Name, m.Format, provider.Format)
		} else if m.Cluster != g.spec.Name {
			return fmt.Errorf("project %s has a resource named %s that is not this cluster's, and is left alone: give the cluster another name", g.project, g.name())
		}
		uids, s.format = append(uids, m.UID), m.Format
	}
	s.uid, err = provider.OnlyUID(g.spec.Name, uids)
	return err
}
