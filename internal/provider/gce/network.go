package gce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"slipway/internal/ports"
	"slipway/internal/provider"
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
		found, err := g.api.Subnetworks.Get(g.project, s.region, subnetwork).Context(ctx).Do()
		if err != nil {
			return "", "", explain("subnetwork "+subnetwork, err)
		}
		network = found.Network
	}
	if !strings.Contains(network, "/") {
		network = g.link("global", "networks", network)
	}
	if subnetwork != "" && !strings.Contains(subnetwork, "/") {
		subnetwork = g.link("regions", s.region, "subnetworks", subnetwork)
	}
	return network, subnetwork, nil
}

// makeNetwork gives the cluster's own network a way out for machines without a public address.
func (g *gce) makeNetwork(ctx context.Context, s *site, mark string, private bool) error {
	if s.network == nil && (!g.ownNetwork() || len(s.instances) > 0) {
		return nil
	}
	name, network := g.name(), g.link("global", "networks", g.name())
	return g.inTurn(ctx,
		step{s.network == nil, "make network " + name, g.api.Networks.Insert(g.project,
			&compute.Network{Name: name, Description: mark, ForceSendFields: []string{"AutoCreateSubnetworks"}}).Context(ctx)},
		step{s.subnetwork == nil, "make subnetwork " + name, g.api.Subnetworks.Insert(g.project, s.region,
			&compute.Subnetwork{Name: name, Description: mark, Network: network, IpCidrRange: spec.OwnRange(g.cfg.Subnet).String()}).Context(ctx)},
		step{s.router == nil && private, "make Cloud NAT " + name, g.api.Routers.Insert(g.project, s.region, &compute.Router{Name: name, Description: mark, Network: network,
			Nats: []*compute.RouterNat{{Name: name, NatIpAllocateOption: "AUTO_ONLY", SourceSubnetworkIpRangesToNat: "ALL_SUBNETWORKS_ALL_IP_RANGES"}}}).Context(ctx)})
}

// groupTag is the network tag of a firewall group. It has the UID, since tags count across a whole network.
func groupTag(uid, group string) string {
	return fmt.Sprintf("slipway-%.4x-%s", sha256.Sum256([]byte(uid)), group)
}

// firewalls returns a rule for each group and source, named for all that it says, so that a rule is never changed but only replaced.
func (g *gce) firewalls(uid string, machines []made, balancer provider.Balancer) map[string]*compute.Firewall {
	var members []ports.Member
	for _, m := range machines {
		members = append(members, ports.Member{Roles: m.Roles})
	}
	openings := ports.Openings(g.spec, members)
	for _, probes := range []string{"35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"} {
		if balancer.Port != 0 {
			openings = append(openings, ports.Opening{Protocol: ports.TCP, First: balancer.Port, Last: balancer.Port, To: string(spec.ControlPlane), FromRange: netip.MustParsePrefix(probes)})
		}
	}
	bySource := map[string]*compute.Firewall{}
	for _, o := range openings {
		if o.IPv6 {
			continue // the machines have no such address
		}
		key := fmt.Sprint(o.To, " ", o.FromGroup, " ", o.FromRange)
		rule := cmp.Or(bySource[key], &compute.Firewall{Description: g.mark(uid), Direction: "INGRESS", TargetTags: []string{groupTag(uid, o.To)}})
		if bySource[key] = rule; o.FromGroup != "" {
			rule.SourceTags = []string{groupTag(uid, o.FromGroup)}
		} else {
			rule.SourceRanges = []string{o.FromRange.String()}
		}
		allowed := &compute.FirewallAllowed{IPProtocol: string(o.Protocol)}
		if o.First != 0 {
			allowed.Ports = []string{strings.TrimSuffix(fmt.Sprintf("%d-%d", o.First, o.Last), fmt.Sprintf("-%d", o.First))}
		}
		rule.Allowed = append(rule.Allowed, allowed)
	}
	named := map[string]*compute.Firewall{}
	for _, rule := range bySource {
		text, _ := rule.MarshalJSON() // it is only text
		rule.Name = fmt.Sprintf("%s-%.4x", rule.TargetTags[0], sha256.Sum256(text))
		named[rule.Name] = rule
	}
	return named
}

func describeFirewall(rule *compute.Firewall) string {
	return rule.Name + ", from " + strings.Join(slices.Concat(rule.SourceRanges, rule.SourceTags), ", ")
}

// missingFirewalls returns the wanted rules that do not exist.
func (s *site) missingFirewalls(want map[string]*compute.Firewall) (missing []*compute.Firewall) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if !slices.ContainsFunc(s.firewalls, func(rule *compute.Firewall) bool { return rule.Name == name }) {
			missing = append(missing, want[name])
		}
	}
	return missing
}

// staleFirewalls returns the rules that are not wanted: those that a wanted one covers, and those that admit more.
func (s *site) staleFirewalls(want map[string]*compute.Firewall) (superseded, revoked []*compute.Firewall) {
	wanted := slices.Collect(maps.Values(want))
	for _, rule := range s.firewalls {
		switch {
		case want[rule.Name] != nil:
		case slices.ContainsFunc(wanted, func(wider *compute.Firewall) bool { return covers(wider, rule) }):
			superseded = append(superseded, rule)
		default:
			revoked = append(revoked, rule)
		}
	}
	return superseded, revoked
}

// covers reports whether one rule admits all that another does.
func covers(wider, rule *compute.Firewall) bool {
	sameSource := slices.Equal(wider.SourceRanges, rule.SourceRanges) && slices.Equal(wider.SourceTags, rule.SourceTags)
	isLost := func(allowed *compute.FirewallAllowed) bool {
		return !slices.ContainsFunc(wider.Allowed, func(other *compute.FirewallAllowed) bool {
			return other.IPProtocol == allowed.IPProtocol && slices.Equal(other.Ports, allowed.Ports)
		})
	}
	return sameSource && slices.Equal(wider.TargetTags, rule.TargetTags) && !slices.ContainsFunc(rule.Allowed, isLost)
}

func (g *gce) addFirewalls(ctx context.Context, rules []*compute.Firewall, network string) error {
	return provider.Each(rules, func(rule *compute.Firewall) error {
		rule.Network = network
		return g.inTurn(ctx, step{true, "make firewall rule " + rule.Name, g.api.Firewalls.Insert(g.project, rule).Context(ctx)})
	})
}

func (g *gce) deleteFirewalls(ctx context.Context, rules []*compute.Firewall) error {
	return provider.Each(rules, func(rule *compute.Firewall) error {
		err := g.do(ctx, g.api.Firewalls.Delete(g.project, rule.Name).Context(ctx))
		return explain("delete firewall rule "+rule.Name, ignoreAbsent(err))
	})
}
