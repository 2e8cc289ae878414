package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	volumelimits "github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"

	"slipway/internal/provider"
)

// A checker gathers what stands in the way of some new machines.
type checker struct {
	*openStack
	provider.Report
	// stack is nil if there is none yet, and next is what it would become.
	stack *stack
	next  *model
	// These are what the new machines take of the quotas.
	servers, cores, memory, floatingIPs, volumes, gigabytes int
}

// Check implements provider.Checker.
func (o *openStack) Check(ctx context.Context, fresh []provider.Wanted, withBalancer bool) provider.Report {
	c := &checker{openStack: o}
	var err error
	if c.stack, err = o.find(ctx); c.Fail(err) {
		return c.Report
	}
	if c.stack == nil {
		c.next = o.newModel(provider.Want{UID: "uid"})
		c.checkLogin()
		c.checkNetworks(ctx)
	} else {
		c.next = c.stack.clone()
	}
	if withBalancer && c.next.Balancer.Port == 0 {
		_, err := o.balancerProvider(ctx)
		c.Fail(err)
	}
	known, err := o.catalog(ctx)
	if c.Fail(err); len(known.images) > 0 {
		for _, wanted := range fresh {
			c.checkMachine(known, wanted)
		}
	}
	c.checkZones(ctx, fresh)
	c.checkComputeQuotas(ctx)
	c.checkNetworkQuotas(ctx)
	c.checkVolumes(ctx)
	return c.Report
}

func (c *checker) checkLogin() {
	switch {
	case c.Credential != nil && c.Credential.Restricted:
		c.Fail(errors.New("the credentials will not do: " + passwordRemedy))
	case c.Credential != nil:
		c.Note("a recent Keystone does not let even an unrestricted application credential make a stack; " +
			"if that is refused, log in with a password")
	}
	if c.issues() {
		_, err := c.grantableRoles()
		c.Fail(err)
	}
	if c.spec.Services.Cloud != nil && c.octavia == nil {
		c.Note("this cloud has no Octavia, so Services of type LoadBalancer will stay pending")
	}
}

func (c *checker) checkNetworks(ctx context.Context) {
	var err error
	if named := cmp.Or(c.cfg.ProviderNetwork, c.cfg.ExternalNetwork); named != "" {
		_, err = c.networkID(ctx, named)
	} else {
		_, err = c.onlyExternalNetwork(ctx)
	}
	c.Fail(err)
	if c.cfg.ProviderNetwork == "" && len(c.cfg.NameServers) == 0 {
		c.Note("the machines resolve names only if this cloud forwards their queries; " +
			"if it does not, set provider.openstack.nameServers")
	}
}

func (c *checker) checkMachine(known *catalog, wanted provider.Wanted) {
	made, err := c.newMachine(c.next, wanted)
	c.Fail(err)
	fail := func(err error) bool { return err != nil && c.Fail(fmt.Errorf("pool %s: %w", wanted.Pool, err)) }
	flavor, noFlavor := known.flavor(made.Flavor)
	image, noImage := known.image(made.Image)
	lacksFlavor, lacksImage := fail(noFlavor), fail(noImage)
	if !lacksFlavor && !lacksImage {
		c.Fail(known.resolve(&made, c.spec.MachineOf(wanted.Pool).Disk))
		if image.MinDiskGigabytes > cmp.Or(flavor.Disk, made.Root) || image.MinRAMMegabytes > flavor.RAM {
			fail(fmt.Errorf("image %s needs %d GiB of disk and %d MiB of memory: choose a larger machine.type",
				made.Image, image.MinDiskGigabytes, image.MinRAMMegabytes))
		}
	}
	c.next.Machines[wanted.Name] = made
	c.servers, c.cores, c.memory = c.servers+1, c.cores+flavor.VCPUs, c.memory+flavor.RAM
	c.volumes, c.gigabytes = c.volumes+min(made.Root, 1)+min(made.Volume, 1), c.gigabytes+made.Root+made.Volume
	if made.Floating {
		c.floatingIPs++
	}
}

func (c *checker) checkZones(ctx context.Context, fresh []provider.Wanted) {
	zones, err := single(ctx, availabilityzones.List(c.nova), availabilityzones.ExtractAvailabilityZones)
	if c.Skip("the zones", err) {
		return
	}
	var names []string
	for _, zone := range zones {
		names = append(names, zone.ZoneName)
	}
	for _, wanted := range fresh {
		for _, zone := range c.spec.MachineOf(wanted.Pool).Zones {
			// An administrator may add a host, as in ZONE:HOST.
			if name, _, _ := strings.Cut(zone, ":"); !slices.Contains(names, name) {
				c.Fail(fmt.Errorf("pool %s: there is no zone %s: choose machine.zones from %s",
					wanted.Pool, zone, strings.Join(names, ", ")))
			}
		}
	}
}

func (c *checker) fit(what string, limit, used, needed int) {
	remedy := quotaRemedy
	if what == "security groups" && !c.cfg.FlatSecurityGroup {
		remedy = flatRemedy
	}
	c.Fit(provider.Quota{What: what, Limit: limit, Used: used, Needed: needed}, remedy)
}

func (c *checker) checkComputeQuotas(ctx context.Context) {
	found, err := limits.Get(ctx, c.nova, nil).Extract()
	if c.Skip("Nova's quotas", explain(err)) {
		return
	}
	have := found.Absolute
	c.fit("instances", have.MaxTotalInstances, have.TotalInstancesUsed, c.servers)
	c.fit("cores", have.MaxTotalCores, have.TotalCoresUsed, c.cores)
	c.fit("memory in MiB", have.MaxTotalRAMSize, have.TotalRAMUsed, c.memory)
}

func (c *checker) checkNetworkQuotas(ctx context.Context) {
	have, err := quotas.GetDetail(ctx, c.neutron, c.Project.ID).Extract()
	if c.Skip("Neutron's quotas", explain(err)) {
		return
	}
	// The load balancer is left out, so these are the least that the stack needs.
	c.next.Balancer = provider.Balancer{}
	text, err := c.render(c.next, subnet{CIDR: c.next.Site.Subnet}, keepFirewall(c.stack))
	if c.Skip("Neutron's quotas", err) {
		return
	}
	next, _ := parse(text) // What cannot be parsed has nothing to count.
	fit := func(what string, q quotas.QuotaDetail, kind string, more int) {
		needed := next.count("OS::Neutron::"+kind) + more
		if c.stack != nil {
			needed -= c.stack.template.count("OS::Neutron::" + kind)
		}
		c.fit(what, q.Limit, q.Used, needed)
	}
	fit("security groups", have.SecurityGroup, "SecurityGroup", 0)
	fit("security group rules", have.SecurityGroupRule, "SecurityGroupRule", 0)
	fit("networks", have.Network, "Net", 0)
	fit("routers", have.Router, "Router", 0)
	fit("ports", have.Port, "Port", c.servers)
	c.fit("floating IPs", have.FloatingIP.Limit, have.FloatingIP.Used, c.floatingIPs)
}

// count returns how many resources of a type a template has, without the nested ones.
func (p parsed) count(kind string) (n int) {
	for _, raw := range p.Resources {
		var resource struct{ Type string }
		if json.Unmarshal(raw, &resource) == nil && resource.Type == kind {
			n++
		}
	}
	return n
}

func (c *checker) checkVolumes(ctx context.Context) {
	if c.cinder == nil && c.spec.Services.CloudDisks() {
		c.Fail(errors.New(noCinder))
	}
	if c.volumes == 0 {
		return
	}
	if c.cinder == nil {
		c.Fail(errors.New("this cloud has no block storage: remove machine.volume, and choose a flavor with a disk"))
		return
	}
	found, err := volumelimits.Get(ctx, c.cinder).Extract()
	if c.Skip("Cinder's quotas", explain(err)) {
		return
	}
	have := found.Absolute
	c.fit("volumes", have.MaxTotalVolumes, have.TotalVolumesUsed, c.volumes)
	c.fit("volumes' size in GiB", have.MaxTotalVolumeGigabytes, have.TotalGigabytesUsed, c.gigabytes)
}
