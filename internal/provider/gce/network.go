package gce

import (
	"context"
	"path"
	"strings"

	"google.golang.org/api/compute/v1"

	"slipway/internal/spec"
)

func (g *gce) ownNetwork() bool { return g.cfg.Network+g.cfg.Subnetwork == "" }

// networkLinks returns where the machines are, which is where the first of them is once there is one.
func (g *gce) networkLinks(ctx context.Context, s *site) (network, subnetwork string, err error) {
	if len(s.instances) > 0 {
		return s.instances[0].NetworkInterfaces[0].Network, s.instances[0].NetworkInterfaces[0].Subnetwork, nil
	}
	network, subnetwork = g.cfg.Network, g.cfg.Subnetwork
	if g.ownNetwork() {
		network, subnetwork = g.name(), g.name()
	}
	if network == "" {
		found, err := g.api.Subnetworks.Get(s.networkProject, s.region, path.Base(subnetwork)).Context(ctx).Do()
		if err != nil {
			return "", "", explain("subnetwork "+subnetwork, err)
		}
		network = found.Network
	}
	if !strings.Contains(network, "/") {
		network = path.Join("projects", s.networkProject, "global", "networks", network)
	}
	if subnetwork != "" && !strings.Contains(subnetwork, "/") {
		subnetwork = path.Join("projects", s.networkProject, "regions", s.region, "subnetworks", subnetwork)
	}
	return network, subnetwork, nil
}

// makeNetwork makes the cluster's own, if it is to have one. Its name lets only one of two first runs make it.
func (g *gce) makeNetwork(ctx context.Context, s *site) error {
	isDue := s.network == nil && g.ownNetwork() && len(s.instances) == 0
	network := &compute.Network{Name: g.name(), Description: g.mark(s)}
	network.ForceSendFields = []string{"AutoCreateSubnetworks"}
	call := g.api.Networks.Insert(g.project, network).Context(ctx)
	return g.inTurn(ctx, step{isDue, "make network " + g.name(), call})
}

// makeSubnetwork also gives the cluster's own network a way out for machines without a public address.
func (g *gce) makeSubnetwork(ctx context.Context, s *site, anyIsPrivate bool) error {
	if s.network == nil {
		return nil
	}
	name, network := g.name(), g.link("global", "networks", g.name())
	subnetwork := &compute.Subnetwork{Name: name, Description: g.mark(s), Network: network}
	subnetwork.IpCidrRange = spec.OwnRange(g.cfg.Subnet).String()
	router := &compute.Router{Name: name, Description: g.mark(s), Network: network, Nats: []*compute.RouterNat{{
		Name: name, NatIpAllocateOption: "AUTO_ONLY", SourceSubnetworkIpRangesToNat: "ALL_SUBNETWORKS_ALL_IP_RANGES",
	}}}
	return g.inTurn(ctx,
		step{s.subnetwork == nil, "make subnetwork " + name,
			g.api.Subnetworks.Insert(g.project, s.region, subnetwork).Context(ctx)},
		step{s.router == nil && anyIsPrivate, "make Cloud NAT " + name,
			g.api.Routers.Insert(g.project, s.region, router).Context(ctx)})
}
