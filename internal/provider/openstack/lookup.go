package openstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	volumezones "github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/providers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// all reads every page of a list.
func all[T any](ctx context.Context, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) (items []T, err error) {
	err = pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		some, err := extract(page)
		items = append(items, some...)
		return true, err
	})
	return items, explain(err)
}

// single reads a list that has no pages.
func single[T any](
	ctx context.Context, pager pagination.Pager, extract func(pagination.Page) ([]T, error),
) ([]T, error) {
	page, err := pager.AllPages(ctx)
	if err != nil {
		return nil, explain(err)
	}
	return extract(page)
}

// one returns the only thing that has a name or ID.
func one[T any](kind, wanted string, items []T, identify func(T) (id, name string)) (found T, err error) {
	var ids, names []string
	for _, item := range items {
		id, name := identify(item)
		if names = append(names, name); id == wanted || name == wanted {
			ids, found = append(ids, id), item
		}
	}
	slices.Sort(names)
	switch len(ids) {
	case 0:
		err = fmt.Errorf("the cloud has no %s %q; choose from `openstack %[1]s list`, such as %[3]s",
			kind, wanted, strings.Join(names[:min(len(names), 10)], ", "))
	case 1:
	default:
		err = fmt.Errorf("the cloud has several of %s %q; write one's ID instead: %s",
			kind, wanted, strings.Join(ids, ", "))
	}
	return found, err
}

// A catalog has what new machines are made from.
type catalog struct {
	flavors []flavors.Flavor
	images  []images.Image
	// volumeZones are Cinder's. They are looked up only if the spec names zones.
	volumeZones []string
	// pairKey is the public key of the spec's key pair.
	pairKey string
}

func (o *openStack) catalog(ctx context.Context) (c *catalog, err error) {
	c = new(catalog)
	if c.flavors, err = all(ctx, flavors.ListDetail(o.nova, flavors.ListOpts{}), flavors.ExtractFlavors); err == nil {
		c.images, err = all(ctx, images.List(o.glance, images.ListOpts{Status: images.ImageStatusActive, Limit: 1000}), images.ExtractImages)
	}
	hasZones := func(pool string) bool { return len(o.spec.MachineOf(pool).Zones) > 0 }
	if err == nil && slices.ContainsFunc(slices.Collect(maps.Keys(o.spec.Pools)), hasZones) {
		c.volumeZones, err = o.volumeZones(ctx)
	}
	if err != nil || o.cfg.KeyPair == "" {
		return c, err
	}
	pair, err := keypairs.Get(ctx, o.nova, o.cfg.KeyPair, nil).Extract()
	if err != nil {
		return c, fmt.Errorf("provider.openstack.keyPair: %w; name one from `openstack keypair list`", explain(err))
	}
	c.pairKey = strings.TrimSpace(pair.PublicKey)
	return c, nil
}

func (o *openStack) volumeZones(ctx context.Context) (names []string, err error) {
	if o.cinder == nil {
		return nil, nil
	}
	zones, err := single(ctx, volumezones.List(o.cinder), volumezones.ExtractAvailabilityZones)
	for _, zone := range zones {
		names = append(names, zone.ZoneName)
	}
	return names, err
}

func (c *catalog) flavor(name string) (flavors.Flavor, error) {
	return one("flavor", name, c.flavors, func(f flavors.Flavor) (string, string) { return f.ID, f.Name })
}

func (c *catalog) image(name string) (images.Image, error) {
	return one("image", name, c.images, func(i images.Image) (string, string) { return i.ID, i.Name })
}

// resolve completes a new machine. disk is the size of its root volume, should it need one.
func (c *catalog) resolve(m *machine, disk int) error {
	flavor, noFlavor := c.flavor(m.Flavor)
	image, noImage := c.image(m.Image)
	m.FlavorID, m.ImageID = flavor.ID, image.ID
	if flavor.Disk == 0 {
		m.Root, m.Template = disk, volumeServerFile
	}
	// A cloud may forbid attaching a volume across zones. Where Cinder has other zones than Nova, it does not.
	if m.Root+m.Volume > 0 && slices.Contains(c.volumeZones, m.Zone) {
		m.VolumeZone = m.Zone
	}
	if c.pairKey != "" && !slices.Contains(m.Keys, c.pairKey) {
		m.Keys = append(slices.Clone(m.Keys), c.pairKey)
	}
	return errors.Join(noFlavor, noImage)
}

func (o *openStack) networkID(ctx context.Context, name string) (string, error) {
	found, err := all(ctx, networks.List(o.neutron, networks.ListOpts{}), networks.ExtractNetworks)
	if err != nil {
		return "", err
	}
	network, err := one("network", name, found, func(n networks.Network) (string, string) { return n.ID, n.Name })
	return network.ID, err
}

// balancerProvider returns the spec's, or ovn where the cloud has no other, or else "" for its default.
func (o *openStack) balancerProvider(ctx context.Context) (string, error) {
	if o.cfg.BalancerProvider != "" || o.octavia == nil {
		return o.cfg.BalancerProvider, nil
	}
	offered, err := all(ctx, providers.List(o.octavia, nil), providers.ExtractProviders)
	if err != nil {
		return "", fmt.Errorf("list Octavia's providers: %w; set provider.openstack.balancerProvider", err)
	}
	if len(offered) == 1 && offered[0].Name == "ovn" {
		return "ovn", nil
	}
	return "", nil
}

func (o *openStack) onlyExternalNetwork(ctx context.Context) (string, error) {
	found, err := all(ctx, networks.List(o.neutron, external.ListOptsExt{ListOptsBuilder: networks.ListOpts{}, External: new(true)}), networks.ExtractNetworks)
	if err != nil {
		return "", err
	}
	if len(found) != 1 {
		return "", fmt.Errorf("the cloud has %d external networks: set provider.openstack.externalNetwork to one from `openstack network list --external`, or else providerNetwork", len(found))
	}
	return found[0].Name, nil
}

// front returns the subnet that a load balancer goes on.
func (o *openStack) front(ctx context.Context, m *model) (subnet, error) {
	if m.Site.ProviderNetwork == "" || m.Balancer.Port == 0 && o.spec.Services.Cloud == nil {
		return subnet{CIDR: m.Site.Subnet}, nil
	}
	id, err := o.networkID(ctx, m.Site.ProviderNetwork)
	if err != nil {
		return subnet{}, err
	}
	// The oldest, so that one which is added later does not move the balancer.
	ranges, err := all(ctx, subnets.List(o.neutron, subnets.ListOpts{NetworkID: id, IPVersion: 4}), subnets.ExtractSubnets)
	if err != nil {
		return subnet{}, err
	}
	if len(ranges) == 0 {
		return subnet{}, fmt.Errorf("network %s has no IPv4 subnet: choose another providerNetwork", m.Site.ProviderNetwork)
	}
	oldest := slices.MinFunc(ranges, func(a, b subnets.Subnet) int { return a.CreatedAt.Compare(b.CreatedAt) })
	cidr, err := netip.ParsePrefix(oldest.CIDR)
	return subnet{oldest.ID, cidr}, err
}
