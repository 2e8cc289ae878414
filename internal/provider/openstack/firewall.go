package openstack

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/ports"
)

// A firewall is all that a stack admits. Each update replaces the whole template,
// so one that must shut nothing has to carry this over.
type firewall struct {
	rules   map[string]rule
	apiFrom []string
}

// A groupReference names a security group in a template.
type groupReference struct {
	Resource string `json:"get_resource"`
}

func (g groupReference) name() string { return strings.TrimPrefix(g.Resource, "secgroup-") }

// firewall reads back the rules and the load balancer's ranges that render wrote.
func (p parsed) firewall() *firewall {
	f := &firewall{rules: map[string]rule{}}
	for name, raw := range p.Resources {
		var resource struct {
			Type       string
			Properties struct {
				Group     groupReference `json:"security_group"`
				Remote    groupReference `json:"remote_group"`
				From      netip.Prefix   `json:"remote_ip_prefix"`
				Ethertype string
				Protocol  string
				First     int      `json:"port_range_min"`
				Last      int      `json:"port_range_max"`
				APIFrom   []string `json:"allowed_cidrs"`
			}
		}
		_ = json.Unmarshal(raw, &resource) // Other kinds of resource need not fit.
		switch was := resource.Properties; resource.Type {
		case "OS::Octavia::Listener":
			f.apiFrom = was.APIFrom
		case "OS::Neutron::SecurityGroupRule":
			opening := ports.Opening{
				Name: "from an earlier run", Protocol: ports.Protocol(was.Protocol), First: was.First, Last: was.Last,
				IPv6: was.Ethertype == "IPv6", FromRange: was.From,
			}
			f.rules[name] = rule{Opening: opening, Group: was.Group.name(), Remote: was.Remote.name()}
		}
	}
	return f
}

// keep adds a firewall, which may be nil, to a view that has no rules yet.
func (v *view) keep(f *firewall) {
	if f == nil {
		return
	}
	v.APIFrom = union(f.apiFrom, v.APIFrom)
	for name, r := range f.rules {
		v.Rules[name], v.Groups[r.Group] = r, true
		if r.Remote != "" {
			v.Groups[r.Remote] = true
		}
	}
}

// apiFrom returns the ranges that the spec lets through the load balancer.
func (o *openStack) apiFrom(front subnet) []string {
	ranges := []string{front.CIDR.String()}
	if o.spec.Firewall.APIFrom == nil {
		ranges = append(ranges, "0.0.0.0/0")
	}
	for _, from := range o.spec.Firewall.APIFrom {
		if from.Addr().Is4() {
			ranges = append(ranges, from.String())
		}
	}
	return ranges
}

// union returns wanted if that has all of old, and otherwise old with what it lacks.
func union[T comparable](old, wanted []T) []T {
	isDropped := func(item T) bool { return !slices.Contains(wanted, item) }
	if !slices.ContainsFunc(old, isDropped) {
		return wanted
	}
	isThere := func(item T) bool { return slices.Contains(old, item) }
	return slices.Concat(old, slices.DeleteFunc(slices.Clone(wanted), isThere))
}
