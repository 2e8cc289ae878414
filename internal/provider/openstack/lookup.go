package openstack

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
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

// one returns the ID of the only thing that has a name or ID.
func one[T any](kind, wanted string, items []T, identify func(T) (id, name string)) (string, error) {
	var ids, names []string
	for _, item := range items {
		id, name := identify(item)
		if names = append(names, name); id == wanted || name == wanted {
			ids = append(ids, id)
		}
	}
	slices.Sort(names)
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("the cloud has no %s %q; choose from `openstack %[1]s list`, such as %[3]s", kind, wanted, strings.Join(names[:min(len(names), 10)], ", "))
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("the cloud has several of %s %q; write one's ID instead: %s", kind, wanted, strings.Join(ids, ", "))
}

// A catalog has what new machines are made from.
type catalog struct {
	flavors []flavors.Flavor
	images  []images.Image
}

func (o *openStack) catalog(ctx context.Context) (c *catalog, err error) {
	c = new(catalog)
	if c.flavors, err = all(ctx, flavors.ListDetail(o.nova, flavors.ListOpts{}), flavors.ExtractFlavors); err == nil {
		c.images, err = all(ctx, images.List(o.glance, images.ListOpts{Status: images.ImageStatusActive, Limit: 1000}), images.ExtractImages)
	}
	return c, err
}

func (c *catalog) resolve(m *machine) (err error) {
	if m.FlavorID, err = one("flavor", m.Flavor, c.flavors, func(f flavors.Flavor) (string, string) { return f.ID, f.Name }); err == nil {
		m.ImageID, err = one("image", m.Image, c.images, func(i images.Image) (string, string) { return i.ID, i.Name })
	}
	return err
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
	if m.Site.ProviderNetwork == "" || m.Balancer.Port == 0 {
		return subnet{CIDR: m.Site.Subnet}, nil
	}
	found, err := all(ctx, networks.List(o.neutron, networks.ListOpts{}), networks.ExtractNetworks)
	if err != nil {
		return subnet{}, err
	}
	id, err := one("network", m.Site.ProviderNetwork, found, func(n networks.Network) (string, string) { return n.ID, n.Name })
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
