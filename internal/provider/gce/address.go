package gce

import (
	"context"

	"google.golang.org/api/compute/v1"

	"slipway/internal/provider"
)

// readReserved finds the addresses that are reserved for machines. The first format has none.
func (g *gce) readReserved(ctx context.Context, s *site) error {
	if s.uid == "" || s.format == provider.FirstFormat {
		return nil
	}
	err := g.api.Addresses.List(g.project, s.region).Pages(ctx, func(page *compute.AddressList) error {
		for _, address := range page.Items {
			if readMark(address.Description).UID == s.uid && address.Name != g.name() {
				s.reserved[address.Name] = address
			}
		}
		return nil
	})
	return explain("list the addresses of project "+g.project, err)
}

// unreserved returns the running instances that kubeconfigs lead to, and whose address would change at a stop.
func (g *gce) unreserved(s *site) (instances []*compute.Instance) {
	for _, i := range s.instances {
		isEndpoint := s.format > provider.FirstFormat && g.spec.IsEndpoint(g.madeWith(i).Pool)
		if isEndpoint && publicAddress(i) != "" && s.reserved[i.Name] == nil {
			instances = append(instances, i)
		}
	}
	return instances
}

func publicAddress(i *compute.Instance) string {
	for _, config := range i.NetworkInterfaces[0].AccessConfigs {
		return config.NatIP
	}
	return ""
}

// reserveAddresses keeps the addresses that the instances have, so none of them changes.
func (g *gce) reserveAddresses(ctx context.Context, s *site) error {
	return provider.Each(g.unreserved(s), func(i *compute.Instance) error {
		address := &compute.Address{Name: i.Name, Description: g.mark(s), Address: publicAddress(i)}
		call := g.api.Addresses.Insert(g.project, s.region, address).Context(ctx)
		return g.inTurn(ctx, step{true, "reserve the address of " + i.Name, call})
	})
}

// releaseAddress gives up that of a machine which is gone.
func (g *gce) releaseAddress(ctx context.Context, s *site, name string) error {
	if s.reserved[name] == nil {
		return nil
	}
	err := g.do(ctx, g.api.Addresses.Delete(g.project, s.region, name).Context(ctx))
	return explain("release the address of "+name, ignoreAbsent(err))
}
