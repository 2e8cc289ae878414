package render

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const metalLBName = "MetalLB"

// loadBalancerService has a speaker on every node, and a controller on any.
func loadBalancerService() hostedService {
	return hostedService{
		name:   metalLBName,
		wanted: func(c *spec.Cluster) bool { return c.Services.LoadBalancer != nil },
		images: []string{release.MetalLBController, release.MetalLBSpeaker},
		add:    (*cluster).metalLB,
	}
}

func (c *cluster) metalLB(state *desired.State) error {
	if hasForeignDefinitions(release.MetalLBDefinitions, c.Live) {
		return errors.New("the cluster has MetalLB's definitions from someone else: remove services.loadBalancer, " +
			"or uninstall that MetalLB and delete its CustomResourceDefinitions")
	}
	controller, err := c.image(release.MetalLBController)
	if err != nil {
		return err
	}
	speaker, err := c.image(release.MetalLBSpeaker)
	if err != nil {
		return err
	}
	addresses, err := c.loadBalancerAddresses()
	if err != nil {
		return err
	}
	announcers := c.nodesBeside(addresses)
	if len(announcers) == 0 {
		state.Notes = append(state.Notes, "services.loadBalancer.addresses are in no node's subnet, "+
			"so clients reach them only if a router sends them to the nodes' network")
	}
	if len(announcers) == len(c.nodes) {
		announcers = nil
	}
	state.Services = append(state.Services, desired.Service{
		Name: metalLBName, Needs: []string{desired.Definitions}, BeforeCharts: true, Key: "services.loadBalancer",
	})
	return c.addTemplate(state, metalLBName, "metallb.yaml", struct {
		Controller, Speaker, MembersKey string
		Addresses                       []spec.AddressRange
		Announcers                      []string
		Anywhere                        bool
	}{controller, speaker, c.derive("metallb members"), addresses, announcers, c.workloadNodes == 0})
}

// loadBalancerAddresses returns the spec's, or for local hosts the top eighth of their subnet, which is filled from
// the bottom. A host's own address must not be among them, or a speaker would draw that host's traffic.
func (c *cluster) loadBalancerAddresses() ([]spec.AddressRange, error) {
	addresses := c.Spec.Services.LoadBalancer.Addresses
	if len(addresses) == 0 {
		i := slices.IndexFunc(c.nodes, func(h *topology.Host) bool { return h.Login == nil })
		if i < 0 {
			return nil, errors.New("no node is a local host: set services.loadBalancer.addresses")
		}
		subnet := c.nodes[i].Addresses.On(c.Spec.ServiceNetworks.Ingress)
		broadcast := spec.RangeOf(subnet).Last
		top := netip.PrefixFrom(broadcast, min(subnet.Bits()+3, broadcast.BitLen()-1)).Masked()
		addresses = []spec.AddressRange{{First: top.Addr(), Last: broadcast.Prev()}}
	}
	for _, h := range c.Hosts {
		for _, own := range h.Addresses {
			if slices.ContainsFunc(addresses, func(r spec.AddressRange) bool { return r.Contains(own.Addr()) }) {
				return nil, fmt.Errorf("%s has the address %s, which is among the load balancer's %v: "+
					"set services.loadBalancer.addresses to ones that no host has", h.Name, own.Addr(), addresses)
			}
		}
	}
	return addresses, nil
}

// nodesBeside returns the Nodes that are on the network of any of the addresses, and so can announce them.
func (c *cluster) nodesBeside(addresses []spec.AddressRange) (names []string) {
	for _, h := range c.nodes {
		for _, subnet := range h.Addresses {
			if subnet.IsValid() && slices.ContainsFunc(addresses, spec.RangeOf(subnet).Overlaps) {
				names = append(names, h.Node)
				break
			}
		}
	}
	return names
}
