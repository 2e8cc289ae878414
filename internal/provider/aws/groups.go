package aws

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/ports"
	"slipway/internal/provider"
	"slipway/internal/spec"
)

// ruleMark starts the description of each rule of Slipway's. Others, such as a cloud controller's, are left alone.
const ruleMark = "slipway: "

// A rule is one permission of a group. From is a range, or another group's name.
type rule struct {
	to, protocol string
	first, last  int32
	from         string
}

func (r rule) String() string {
	return fmt.Sprintf("%s %d-%d to %s from %s", r.protocol, r.first, r.last, r.to, r.from)
}

// A wall is the security groups that some machines need.
type wall struct {
	format int
	groups []string
	rules  []rule
}

// A member is a machine, as far as its groups go.
type member struct {
	pool  string
	roles []spec.Role
}

// group returns the security group that stands for one of package ports' groups on a machine. An interface takes
// five, so all of a pool's roles share one. A cluster of the first format has one for each role.
func (w wall) group(m member, name string) string {
	if w.format == provider.FirstFormat || name == ports.Common || name == ports.Nodes {
		return name
	}
	return "pool." + m.pool
}

// groupsOf returns the security groups that together stand for one of package ports' groups.
func (w wall) groupsOf(name string, members []member) (groups []string) {
	for _, m := range members {
		if slices.Contains(ports.Member{Roles: m.roles}.Groups(), name) {
			groups = append(groups, w.group(m, name))
		}
	}
	return groups
}

func (w *wall) add(r rule, groups ...string) {
	if !slices.Contains(w.rules, r) {
		w.rules, w.groups = append(w.rules, r), append(w.groups, groups...)
	}
}

// wall takes the VPC's range where a load balancer's health checks must be let in.
func (a *amazon) wall(s *site, members []member, balancer provider.Balancer, vpcRange netip.Prefix) wall {
	var byRoles []ports.Member
	for _, m := range members {
		byRoles = append(byRoles, ports.Member{Roles: m.roles})
	}
	openings := ports.Openings(a.spec, byRoles, provider.Strict(a.spec, s.format))
	if balancer.Port != 0 {
		probes := ports.Opening{Protocol: ports.TCP, To: string(spec.ControlPlane), FromRange: vpcRange}
		probes.First, probes.Last = balancer.Port, balancer.Port
		openings = append(openings, probes)
	}
	w := wall{format: s.format, groups: []string{ports.Common}}
	for _, o := range openings {
		r := rule{protocol: string(o.Protocol), first: int32(o.First), last: int32(o.Last)}
		if o.Protocol == ports.ICMP {
			r.first, r.last = -1, -1
		}
		for _, r.to = range w.groupsOf(o.To, members) {
			for _, r.from = range w.groupsOf(o.FromGroup, members) {
				w.add(r, r.to, r.from)
			}
			if o.FromRange.Addr().Is4() { // The machines have no other address.
				r.from = o.FromRange.String()
				w.add(r, r.to)
			}
		}
	}
	slices.Sort(w.groups)
	w.groups = slices.Compact(w.groups)
	return w
}

// group returns a zero one if there is none of that name.
func (s *site) group(name string) types.SecurityGroup {
	for _, group := range s.groups {
		if tagValue(group.Tags, partTag) == name {
			return group
		}
	}
	return types.SecurityGroup{}
}

func (s *site) groupID(name string) string { return aws.ToString(s.group(name).GroupId) }

// groupsFor returns the IDs of the groups that a machine is in.
func (s *site) groupsFor(w wall, m member) (ids []string) {
	for _, name := range (ports.Member{Roles: m.roles}).Groups() {
		group := w.group(m, name)
		if slices.Contains(w.groups, group) && !slices.Contains(ids, s.groupID(group)) {
			ids = append(ids, s.groupID(group))
		}
	}
	return ids
}

// ruleChanges compares the groups with a wall.
func (s *site) ruleChanges(w wall) (add, stale []rule) {
	names := map[string]string{}
	for _, group := range s.groups {
		names[*group.GroupId] = tagValue(group.Tags, partTag)
	}
	add = slices.Clone(w.rules)
	see := func(r rule, description *string) {
		add = slices.DeleteFunc(add, func(wanted rule) bool { return wanted == r })
		if strings.HasPrefix(aws.ToString(description), ruleMark) && !slices.Contains(w.rules, r) {
			stale = append(stale, r)
		}
	}
	for _, group := range s.groups {
		for _, p := range group.IpPermissions {
			r := rule{to: names[*group.GroupId], protocol: aws.ToString(p.IpProtocol), first: aws.ToInt32(p.FromPort), last: aws.ToInt32(p.ToPort)}
			for _, source := range p.IpRanges {
				r.from = *source.CidrIp
				see(r, source.Description)
			}
			for _, source := range p.UserIdGroupPairs {
				r.from = names[*source.GroupId]
				see(r, source.Description)
			}
		}
	}
	return add, stale
}

func (a *amazon) permission(s *site, r rule) []types.IpPermission {
	p, description := types.IpPermission{IpProtocol: &r.protocol, FromPort: &r.first, ToPort: &r.last}, ruleMark+"cluster "+a.spec.Name
	if id := s.groupID(r.from); id != "" {
		p.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: &id, Description: &description}}
	} else {
		p.IpRanges = []types.IpRange{{CidrIp: &r.from, Description: &description}}
	}
	return []types.IpPermission{p}
}

// primary is the interface that an instance was made with. A CNI plugin may have attached more.
func primary(i types.Instance) types.InstanceNetworkInterface {
	for _, nic := range i.NetworkInterfaces {
		if nic.Attachment != nil && aws.ToInt32(nic.Attachment.DeviceIndex) == 0 {
			return nic
		}
	}
	return types.InstanceNetworkInterface{}
}

func groupIDs(i types.Instance) (ids []string) {
	for _, group := range primary(i).Groups {
		ids = append(ids, *group.GroupId)
	}
	return ids
}

// withMissingGroups returns, for each instance that lacks a group, those that it has and those that it lacks.
func (a *amazon) withMissingGroups(s *site, w wall) map[string][]string {
	changes := map[string][]string{}
	for _, i := range s.instances {
		have := groupIDs(i)
		isMember := func(id string) bool { return slices.Contains(have, id) }
		if missing := slices.DeleteFunc(s.groupsFor(w, a.member(i)), isMember); len(missing) > 0 {
			changes[nameOf(i)] = append(have, missing...)
		}
	}
	return changes
}

// withoutSurplusGroups returns the groups that stay, for each instance that has one too many. The user's own stay.
func (a *amazon) withoutSurplusGroups(s *site, w wall) map[string][]string {
	changes := map[string][]string{}
	for _, i := range s.instances {
		wanted := s.groupsFor(w, a.member(i))
		isSurplus := func(id string) bool {
			ours := slices.ContainsFunc(s.groups, func(g types.SecurityGroup) bool { return *g.GroupId == id })
			return ours && !slices.Contains(wanted, id)
		}
		if have := groupIDs(i); slices.ContainsFunc(have, isSurplus) {
			changes[nameOf(i)] = slices.DeleteFunc(have, isSurplus)
		}
	}
	return changes
}

func (a *amazon) setGroups(ctx context.Context, s *site, byInstance map[string][]string) error {
	for name, groups := range byInstance {
		nic := primary(*s.find(name)).NetworkInterfaceId
		input := &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: nic, Groups: groups}
		err := ensure(ctx, "set the security groups of "+name, a.ec2.ModifyNetworkInterfaceAttribute, input)
		if err != nil {
			return err
		}
	}
	return nil
}

// build adds the groups and rules that are missing. A group that is no longer needed stays, empty.
func (a *amazon) build(ctx context.Context, s *site, w wall, vpc string) error {
	// A group's name is its VPC's alone, so of two first runs only one gets past the first.
	for _, name := range w.groups {
		if s.groupID(name) != "" {
			continue
		}
		tags := a.tags(types.ResourceTypeSecurityGroup, s, name)
		out, err := use(ctx, "make security group "+name, a.ec2.CreateSecurityGroup, &ec2.CreateSecurityGroupInput{VpcId: &vpc, TagSpecifications: tags,
			GroupName: new("slipway." + a.spec.Name + "." + name), Description: new("Kubernetes cluster " + a.spec.Name + ": " + name)})
		if err != nil {
			return err
		}
		s.groups = append(s.groups, types.SecurityGroup{GroupId: out.GroupId, Tags: tags[0].Tags})
	}
	add, _ := s.ruleChanges(w)
	for _, r := range add {
		if err := ensure(ctx, "allow "+r.String(), a.ec2.AuthorizeSecurityGroupIngress,
			&ec2.AuthorizeSecurityGroupIngressInput{GroupId: new(s.groupID(r.to)), IpPermissions: a.permission(s, r)}); err != nil {
			return err
		}
	}
	return a.setGroups(ctx, s, a.withMissingGroups(s, w))
}

func (a *amazon) revoke(ctx context.Context, s *site, rules []rule) error {
	for _, r := range rules {
		if err := discard(ctx, "rule "+r.String(), a.ec2.RevokeSecurityGroupIngress,
			&ec2.RevokeSecurityGroupIngressInput{GroupId: new(s.groupID(r.to)), IpPermissions: a.permission(s, r)}); err != nil {
			return err
		}
	}
	return nil
}

// deleteGroups first takes out the rules by which they hold each other.
func (a *amazon) deleteGroups(ctx context.Context, s *site) error {
	_, all := s.ruleChanges(wall{})
	if err := a.revoke(ctx, s, slices.DeleteFunc(all, func(r rule) bool { return s.groupID(r.from) == "" })); err != nil {
		return err
	}
	return provider.Each(s.groups, func(g types.SecurityGroup) error {
		return discard(ctx, "security group "+*g.GroupId, a.ec2.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{GroupId: g.GroupId})
	})
}

// userGroups returns the IDs of the spec's own groups.
func (a *amazon) userGroups(ctx context.Context, vpc string) (ids []string, err error) {
	if len(a.cfg.SecurityGroups) == 0 {
		return nil, nil
	}
	var all []types.SecurityGroup
	if err := collect(ctx, &all, ec2.NewDescribeSecurityGroupsPaginator(a.ec2, &ec2.DescribeSecurityGroupsInput{Filters: []types.Filter{filter("vpc-id", vpc)}}),
		func(p *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return p.SecurityGroups })(); err != nil {
		return nil, err
	}
	for _, name := range a.cfg.SecurityGroups {
		i := slices.IndexFunc(all, func(g types.SecurityGroup) bool { return *g.GroupId == name || *g.GroupName == name })
		if i < 0 {
			return nil, fmt.Errorf("%s has no security group %s: correct provider.aws.securityGroups, or name that group's subnets under provider.aws.subnets", vpc, name)
		}
		ids = append(ids, *all[i].GroupId)
	}
	return ids, nil
}
