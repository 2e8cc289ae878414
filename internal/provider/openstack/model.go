package openstack

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"slipway/internal/ports"
	"slipway/internal/provider"
	"slipway/internal/spec"
)

// A model is all that a stack remembers. With the spec's firewall, it gives the whole template.
type model struct {
	UID      string
	Site     site
	Machines map[string]machine
	Balancer provider.Balancer
	// BalancerProvider is Octavia's, or "" for the cloud's default. Another would replace the balancer.
	BalancerProvider string
	// FirstFormat is the one that the cluster was made in.
	FirstFormat int
}

func (m *model) clone() *model {
	copied := *m
	copied.Machines, copied.Balancer.Members = maps.Clone(m.Machines), slices.Clone(m.Balancer.Members)
	return &copied
}

// format is the oldest that holds the model. An earlier Slipway would replace whatever it does not know.
func (m *model) format() int {
	hasNewTemplate := func(made machine) bool { return made.Template != "" }
	if m.BalancerProvider != "" || slices.ContainsFunc(slices.Collect(maps.Values(m.Machines)), hasNewTemplate) {
		return provider.Format
	}
	return m.FirstFormat
}

// A site is where the cluster's ports are. None of it can change without replacing them all.
type site struct {
	Subnet          netip.Prefix
	ExternalNetwork string
	ProviderNetwork string
}

// A machine is what a server was made with. Heat would rebuild, resize or replace it if any of this changed, but for Roles.
// Names are resolved to IDs once, since Heat takes an image that was uploaded again under its old name for a change too.
type machine struct {
	Pool        string                  `json:"pool"`
	Roles       []spec.Role             `json:"roles"`
	Flavor      string                  `json:"flavor"`
	FlavorID    string                  `json:"flavor_id"`
	Image       string                  `json:"image"`
	ImageID     string                  `json:"image_id"`
	Zone        string                  `json:"zone,omitempty"`
	Volume      int                     `json:"volume,omitempty"`
	ServerGroup spec.ServerGroupPolicy  `json:"server_group,omitempty"`
	Floating    bool                    `json:"floating_ip"`
	Networks    map[string]netip.Prefix `json:"networks,omitempty"`
	// Template is the server's, or "" for the first.
	Template string `json:"template,omitempty"`
	// Root is the size of the volume that it boots from, if its flavor has no disk.
	Root       int    `json:"root,omitempty"`
	VolumeZone string `json:"volume_zone,omitempty"`
	// KeyPair is one of the user's. With OwnKeyPair, it is one that the stack has made for the first template.
	KeyPair    string `json:"key_pair,omitempty"`
	OwnKeyPair bool   `json:"own_key_pair,omitempty"`
	provider.Access
}

func (m machine) member() ports.Member {
	return ports.Member{Roles: m.Roles, Networks: slices.Sorted(maps.Keys(m.Networks))}
}

// fromPool returns what the spec says of a pool's machines, before anything is looked up.
func (o *openStack) fromPool(pool string) machine {
	cfg, roles := o.spec.MachineOf(pool), o.spec.Pools[pool].Roles
	m := machine{Pool: pool, Roles: roles, Flavor: cmp.Or(cfg.Type, "m1.medium"), Image: cfg.Image, Volume: cfg.Volume,
		ServerGroup: cfg.ServerGroup, KeyPair: o.cfg.KeyPair, Template: serverFile, Networks: map[string]netip.Prefix{}}
	for _, name := range o.spec.Joined(pool) {
		m.Networks[name] = o.spec.Networks[name].CIDR
	}
	m.Floating = o.cfg.ProviderNetwork == "" && o.spec.Public(pool)
	return m
}

// outdated says how a pool has changed since one of its machines was made.
func (o *openStack) outdated(m machine) (changes provider.Changes) {
	if _, listed := o.spec.Pools[m.Pool]; !listed {
		return nil
	}
	now := o.fromPool(m.Pool)
	if m.OwnKeyPair {
		m.KeyPair = ""
	}
	changes.Zone(m.Zone, o.spec.MachineOf(m.Pool).Zones)
	changes.Compare("flavor", m.Flavor, now.Flavor)
	changes.Compare("image", m.Image, now.Image)
	changes.Compare("volume", m.Volume, now.Volume)
	changes.Compare("server group", m.ServerGroup, now.ServerGroup)
	changes.Compare("key pair", m.KeyPair, now.KeyPair)
	changes.Compare("floating IP", m.Floating, now.Floating)
	changes.Compare("networks", m.member().Networks, now.member().Networks)
	return changes
}

// checkFixed refuses a change that Heat would carry out by replacing every port on a network.
func (o *openStack) checkFixed(m *model) error {
	refuse := func(key string, was, now any) error {
		return fmt.Errorf("%s is %q in stack %s and cannot become %q without replacing its servers: change it back, or make a new cluster", key, was, o.stackName(), now)
	}
	switch {
	case m.Site.ProviderNetwork != o.cfg.ProviderNetwork:
		return refuse("provider.openstack.providerNetwork", m.Site.ProviderNetwork, o.cfg.ProviderNetwork)
	case m.Site.Subnet != o.cfg.Range():
		return refuse("provider.openstack.subnet", m.Site.Subnet, o.cfg.Range())
	case m.Site.ExternalNetwork != cmp.Or(o.cfg.ExternalNetwork, m.Site.ExternalNetwork):
		return refuse("provider.openstack.externalNetwork", m.Site.ExternalNetwork, o.cfg.ExternalNetwork)
	}
	for _, made := range m.Machines {
		for name, cidr := range made.Networks {
			if now, listed := o.spec.Networks[name]; listed && now.CIDR != cidr {
				return refuse("networks."+name+".cidr", cidr, now.CIDR)
			}
		}
	}
	return nil
}
