package gce

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	resourcemanager "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"

	"slipway/internal/provider"
)

// A checker gathers what stands in the way of some new machines.
type checker struct {
	*gce
	provider.Report
	site *site
	// needed is what they take of the region's quotas, by metric.
	needed map[string]int
}

// Check implements provider.Checker.
func (g *gce) Check(ctx context.Context, fresh []provider.Wanted, withBalancer bool) provider.Report {
	c := &checker{gce: g, needed: map[string]int{}}
	var err error
	if c.site, err = g.survey(ctx); c.Fail(err) {
		return c.Report
	}
	pools, counts := provider.Pools(fresh)
	for _, pool := range pools {
		c.checkPool(ctx, pool, counts[pool])
	}
	c.checkNetwork(ctx, pools)
	c.checkPermissions(ctx, pools, withBalancer)
	c.checkQuotas(ctx)
	return c.Report
}

func (c *checker) checkPool(ctx context.Context, pool string, count int) {
	_, err := c.Access(pool)
	c.Fail(err)
	m := c.fromPool(provider.Wanted{Pool: pool})
	_, err = c.findImage(ctx, m.Image)
	c.Fail(err)
	cpus := 0
	for _, zone := range c.zones(pool) {
		if regionOf(zone) != c.site.region {
			c.Fail(errOtherRegion(pool, zone, c.site.region))
			continue
		}
		kind, err := c.api.MachineTypes.Get(c.project, zone, c.machineType(pool)).Context(ctx).Do()
		if hasCode(err, http.StatusNotFound) || hasCode(err, http.StatusBadRequest) {
			c.Fail(fmt.Errorf("pool %s: zone %s has no machine type %s: "+
				"choose machine.type and machine.zones from `gcloud compute machine-types list`",
				pool, zone, c.machineType(pool)))
		} else if !c.Skip("the machine type of pool "+pool, explain("look it up", err)) && !kind.IsSharedCpu {
			cpus = int(kind.GuestCpus)
		}
	}
	c.needed["INSTANCES"] += count
	if !c.spec.Pools[pool].Preemptible {
		c.needed[cpuMetric(c.machineType(pool))] += count * cpus
	}
	if c.spec.Public(pool) {
		c.needed["IN_USE_ADDRESSES"] += count
	}
	if diskType := c.diskType(pool); diskType == "pd-balanced" || diskType == "pd-ssd" {
		c.needed["SSD_TOTAL_GB"] += count * (m.Disk + m.Volume)
	}
}

// cpuMetric returns the quota that a machine type's processors count towards.
func cpuMetric(machineType string) string {
	series, _, _ := strings.Cut(machineType, "-")
	if slices.Contains([]string{"e2", "n1", "f1", "g1", "custom"}, series) {
		return "CPUS"
	}
	return strings.ToUpper(series) + "_CPUS"
}

// checkNetwork looks at a network of the user's.
func (c *checker) checkNetwork(ctx context.Context, pools []string) {
	if c.ownNetwork() {
		return
	}
	network, subnetwork, err := c.networkLinks(ctx, c.site)
	if c.Fail(err) {
		return
	}
	project := c.site.networkProject
	found, err := c.api.Networks.Get(project, path.Base(network)).Context(ctx).Do()
	if hasCode(err, http.StatusNotFound) {
		c.Fail(fmt.Errorf("project %s has no network %s: correct provider.gce.network", project, path.Base(network)))
		return
	} else if c.Skip("the network", explain("look it up", err)) {
		return
	}
	isNamed := func(link string) bool { return strings.HasSuffix(link, subnetwork) }
	switch {
	case subnetwork == "" && !found.AutoCreateSubnetworks:
		c.Fail(fmt.Errorf("network %s has no automatic subnetworks: set provider.gce.subnetwork", found.Name))
	case subnetwork != "" && !slices.ContainsFunc(found.Subnetworks, isNamed):
		c.Fail(fmt.Errorf("network %s has no subnetwork %s in %s: correct provider.gce.subnetwork",
			found.Name, path.Base(subnetwork), c.site.region))
	}
	c.checkWayOut(ctx, found, slices.ContainsFunc(pools, func(pool string) bool { return !c.spec.Public(pool) }))
}

func (c *checker) checkWayOut(ctx context.Context, network *compute.Network, anyIsPrivate bool) {
	var hasRoute, hasNAT bool
	project := c.site.networkProject
	err := c.api.Routes.List(project).Pages(ctx, func(page *compute.RouteList) error {
		for _, route := range page.Items {
			hasRoute = hasRoute || route.Network == network.SelfLink && route.DestRange == "0.0.0.0/0"
		}
		return nil
	})
	if err == nil && anyIsPrivate {
		err = c.api.Routers.List(project, c.site.region).Pages(ctx, func(page *compute.RouterList) error {
			for _, router := range page.Items {
				hasNAT = hasNAT || router.Network == network.SelfLink && len(router.Nats) > 0
			}
			return nil
		})
	}
	switch {
	case c.Skip("the network's routes", explain("list them", err)):
	case !hasRoute:
		c.Note("network %s has no default route, so the machines need a mirror or a proxy for packages", network.Name)
	case anyIsPrivate && !hasNAT:
		c.Note("network %s has no Cloud NAT in %s, so machines without a public address "+
			"need a mirror or a proxy for packages", network.Name, c.site.region)
	}
}

// checkPermissions asks about those that begin each part of the work.
func (c *checker) checkPermissions(ctx context.Context, pools []string, withBalancer bool) {
	needed := map[string][]string{c.project: {
		"compute.instances.create", "compute.instances.setMetadata", "compute.instances.setTags",
		"compute.disks.create",
	}}
	add := func(due bool, project string, permissions ...string) {
		if due {
			needed[project] = append(needed[project], permissions...)
		}
	}
	isNew := len(c.site.instances) == 0
	add(isNew, c.site.networkProject, "compute.firewalls.create", "compute.networks.updatePolicy")
	add(isNew && c.ownNetwork(), c.project, "compute.networks.create", "compute.subnetworks.create")
	add(withBalancer && c.site.forwarding == nil, c.project, "compute.forwardingRules.create",
		"compute.regionBackendServices.create", "compute.regionHealthChecks.create", "compute.instanceGroups.create")
	reserves := c.site.format > provider.FirstFormat && slices.ContainsFunc(pools, c.spec.IsEndpoint)
	add(reserves, c.project, "compute.addresses.create")
	add(slices.ContainsFunc(pools, c.spec.NeedsOwnIdentity), c.project, "iam.serviceAccounts.create",
		"iam.serviceAccounts.actAs", "iam.serviceAccounts.setIamPolicy", "iam.roles.create",
		"resourcemanager.projects.setIamPolicy")

	for _, project := range slices.Sorted(maps.Keys(needed)) {
		request := &resourcemanager.TestIamPermissionsRequest{Permissions: needed[project]}
		held, err := c.projects.Projects.TestIamPermissions(project, request).Context(ctx).Do()
		if c.Skip("the permissions in project "+project, explain("ask for them", err)) {
			continue
		}
		isHeld := func(permission string) bool { return slices.Contains(held.Permissions, permission) }
		if lacking := slices.DeleteFunc(needed[project], isHeld); len(lacking) > 0 {
			c.Fail(fmt.Errorf("the credentials lack %s in project %s: grant the roles that docs/gce.md lists",
				strings.Join(lacking, ", "), project))
		}
	}
}

func (c *checker) checkQuotas(ctx context.Context) {
	region, err := c.api.Regions.Get(c.project, c.site.region).Context(ctx).Do()
	if c.Skip("the quotas", explain("look up region "+c.site.region, err)) {
		return
	}
	for _, q := range region.Quotas {
		quota := provider.Quota{What: q.Metric + " in " + region.Name, Limit: int(q.Limit), Used: int(q.Usage)}
		quota.Needed = c.needed[q.Metric]
		c.Fit(quota, "free some, or ask for more under IAM & Admin > Quotas")
	}
}
