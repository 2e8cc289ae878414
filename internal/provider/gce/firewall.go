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

// denyPriority ranks below the rules that anyone makes by default, at 1000, and above those of the network default.
const denyPriority = 65000

// groupTag is the network tag of a firewall group. It has the UID, since tags count across a whole network.
func groupTag(uid, group string) string {
	return fmt.Sprintf("slipway-%.4x-%s", sha256.Sum256([]byte(uid)), group)
}

// firewalls returns a rule for each group and source, named for all that it says,
// so that a rule is never changed but only replaced.
func (g *gce) firewalls(s *site, machines []made, balancer provider.Balancer) map[string]*compute.Firewall {
	var members []ports.Member
	for _, m := range machines {
		members = append(members, ports.Member{Roles: m.Roles})
	}
	for _, pool := range provider.PreemptiblePools(g.spec) {
		members = append(members, ports.Member{Roles: g.spec.Pools[pool].Roles})
	}
	openings, uid := ports.Openings(g.spec, members, g.strict(s)), s.uid
	description := mark{Format: s.format, Cluster: g.spec.Name, UID: uid}
	if s.networkProject != g.project {
		description.Project = g.project
	}
	for _, probes := range []string{"35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"} {
		if balancer.Port != 0 {
			openings = append(openings, ports.Opening{
				Protocol: ports.TCP, First: balancer.Port, Last: balancer.Port,
				To: string(spec.ControlPlane), FromRange: netip.MustParsePrefix(probes),
			})
		}
	}
	bySource := map[string]*compute.Firewall{}
	for _, o := range openings {
		if o.IPv6 {
			continue // the machines have no such address
		}
		key := fmt.Sprint(o.To, " ", o.FromGroup, " ", o.FromRange)
		rule := cmp.Or(bySource[key], newFirewall(description, o.To))
		if bySource[key] = rule; o.FromGroup != "" {
			rule.SourceTags = []string{groupTag(uid, o.FromGroup)}
		} else {
			rule.SourceRanges = []string{o.FromRange.String()}
		}
		allowed := &compute.FirewallAllowed{IPProtocol: string(o.Protocol)}
		if o.First != o.Last {
			allowed.Ports = []string{fmt.Sprintf("%d-%d", o.First, o.Last)}
		} else if o.First != 0 {
			allowed.Ports = []string{fmt.Sprint(o.First)}
		}
		rule.Allowed = append(rule.Allowed, allowed)
	}
	// Rules that admit add up, so those of someone else's network would open the machines too.
	if isOthers := s.network == nil && !g.ownNetwork(); isOthers && g.strict(s) {
		deny := newFirewall(description, ports.Common)
		deny.Priority, deny.SourceRanges = denyPriority, []string{"0.0.0.0/0"}
		deny.Denied = []*compute.FirewallDenied{{IPProtocol: "all"}}
		bySource["deny"] = deny
	}
	named := map[string]*compute.Firewall{}
	for _, rule := range bySource {
		text, _ := rule.MarshalJSON() // it is only text
		rule.Name = fmt.Sprintf("%s-%.4x", rule.TargetTags[0], sha256.Sum256(text))
		named[rule.Name] = rule
	}
	return named
}

func newFirewall(description mark, group string) *compute.Firewall {
	targets := []string{groupTag(description.UID, group)}
	return &compute.Firewall{Description: description.String(), Direction: "INGRESS", TargetTags: targets}
}

func denies(rule *compute.Firewall) bool { return len(rule.Denied) > 0 }

func describeFirewall(rule *compute.Firewall) string {
	return rule.Name + ", from " + strings.Join(slices.Concat(rule.SourceRanges, rule.SourceTags), ", ")
}

// missingFirewalls returns the wanted rules that do not exist: those that harm no one, and those that
// would take access away from machines that exist.
func (s *site) missingFirewalls(want map[string]*compute.Firewall) (harmless, narrowing []*compute.Firewall) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		switch {
		case slices.ContainsFunc(s.firewalls, func(rule *compute.Firewall) bool { return rule.Name == name }):
		case denies(want[name]) && len(s.instances) > 0:
			narrowing = append(narrowing, want[name])
		default:
			harmless = append(harmless, want[name])
		}
	}
	return harmless, narrowing
}

// staleFirewalls returns the rules that are not wanted: those whose loss shuts no one out, and the others.
func (s *site) staleFirewalls(want map[string]*compute.Firewall) (superseded, revoked []*compute.Firewall) {
	wanted := slices.Collect(maps.Values(want))
	for _, rule := range s.firewalls {
		coversIt := func(wider *compute.Firewall) bool { return covers(wider, rule) }
		switch {
		case want[rule.Name] != nil:
		case denies(rule), slices.ContainsFunc(wanted, coversIt):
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

func (g *gce) addFirewalls(ctx context.Context, s *site, rules []*compute.Firewall) error {
	if len(rules) == 0 {
		return nil
	}
	network, _, err := g.networkLinks(ctx, s)
	if err != nil {
		return err
	}
	return provider.Each(rules, func(rule *compute.Firewall) error {
		rule.Network = network
		call := g.api.Firewalls.Insert(s.networkProject, rule).Context(ctx)
		return g.inTurn(ctx, step{true, "make firewall rule " + rule.Name, call})
	})
}

// applyFirewalls shuts nothing: it deletes only rules that a wider one has replaced, and those last.
func (g *gce) applyFirewalls(ctx context.Context, s *site, want map[string]*compute.Firewall) error {
	missing, _ := s.missingFirewalls(want)
	superseded, _ := s.staleFirewalls(want)
	return provider.InTurn(
		func() error { return g.addFirewalls(ctx, s, missing) },
		func() error { return g.setTags(ctx, s, g.withMissingTags(s)) },
		func() error { return g.deleteFirewalls(ctx, s, superseded) },
	)
}

func (g *gce) deleteFirewalls(ctx context.Context, s *site, rules []*compute.Firewall) error {
	return provider.Each(rules, func(rule *compute.Firewall) error {
		err := g.do(ctx, g.api.Firewalls.Delete(s.networkProject, rule.Name).Context(ctx))
		return explain("delete firewall rule "+rule.Name, ignoreAbsent(err))
	})
}
