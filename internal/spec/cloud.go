package spec

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// OpenStackProvider makes machines through one Heat stack.
type OpenStackProvider struct {
	// The entry of `clouds.yaml`. Unset, it is `$OS_CLOUD`, or else the credentials are in `nova.ini` or `OS_*`.
	Cloud string `yaml:"cloud,omitempty"`
	// The network that the router and floating IPs are on. Unset, it is the cloud's only external one. It cannot change later.
	ExternalNetwork string `yaml:"externalNetwork,omitempty"`
	// A network that exists, in place of a network, router and floating IPs of the cluster's own. It cannot change later.
	ProviderNetwork string `yaml:"providerNetwork,omitempty"`
	// The range of the cluster's own network. Unset, it is `192.168.100.0/24`. It cannot change later.
	Subnet netip.Prefix `yaml:"subnet,omitempty" check:"ipv4Range"`
	// That network's name servers. Unset, they are the cloud's.
	NameServers []netip.Addr `yaml:"nameServers,omitempty" merge:"replace"`
	// A key pair that exists. Unset, the stack makes one from your public key.
	KeyPair string `yaml:"keyPair,omitempty"`
	// One security group for all machines, in place of one a role.
	FlatSecurityGroup bool `yaml:"flatSecurityGroup,omitempty"`
	// How long Heat may take over one change. Unset, it is an hour.
	Timeout time.Duration `yaml:"timeout,omitempty"`
}

// Range returns the range of the cluster's own network; none on a provider network.
func (p *OpenStackProvider) Range() netip.Prefix {
	if p.ProviderNetwork != "" {
		return netip.Prefix{}
	}
	return cmp.Or(p.Subnet, netip.MustParsePrefix("192.168.100.0/24"))
}

// Machine is what a cloud makes a pool's new machines from. One that exists keeps what it was made with.
type Machine struct {
	// The flavor, by name or ID. Unset, it is `m1.medium`.
	Type string `yaml:"type,omitempty"`
	// The image, by name or ID. It needs cloud-init.
	Image string `yaml:"image,omitempty"`
	// The size in GiB of a volume for images, etcd and local volumes. Unset, they are on the root disk.
	Volume int `yaml:"volume,omitempty" range:"0,65536"`
	// The availability zones to spread the machines over.
	Zones []string `yaml:"zones,omitempty" check:"word" merge:"replace"`
	// The policy of a server group for the pool.
	ServerGroup ServerGroupPolicy `yaml:"serverGroup,omitempty"`
}

// ServerGroupPolicy says whether a pool's servers share hypervisors.
type ServerGroupPolicy string

func (ServerGroupPolicy) values() []string {
	return []string{"anti-affinity", "soft-anti-affinity", "affinity", "soft-affinity"}
}

// MachineOf returns a pool's settings over the cluster's.
func (c *Cluster) MachineOf(pool string) Machine {
	m, all := c.Pools[pool].Machine, c.Machine
	m.Type, m.Image, m.ServerGroup = cmp.Or(m.Type, all.Type), cmp.Or(m.Image, all.Image), cmp.Or(m.ServerGroup, all.ServerGroup)
	if m.Volume = cmp.Or(m.Volume, all.Volume); m.Zones == nil {
		m.Zones = all.Zones
	}
	return m
}

// Firewall says who outside may reach a cloud's machines. A list that is unset admits anyone, and an empty one no one.
type Firewall struct {
	// The ranges that may reach SSH and ping: on the bastion if there is one, and otherwise on every machine.
	SSHFrom []netip.Prefix `yaml:"sshFrom,omitempty" check:"ipRange" merge:"replace"`
	// The ranges that may reach the API.
	APIFrom []netip.Prefix `yaml:"apiFrom,omitempty" check:"ipRange" merge:"replace"`
	// The ranges that may reach NodePorts, and the hosts with role `dns`.
	NodePortsFrom []netip.Prefix `yaml:"nodePortsFrom,omitempty" check:"ipRange" merge:"replace"`
	// The ranges that may reach the router.
	RouterFrom []netip.Prefix `yaml:"routerFrom,omitempty" check:"ipRange" merge:"replace"`
	// Further ports to open.
	ExtraPorts []ExtraPort `yaml:"extraPorts,omitempty" merge:"replace"`
}

// ExtraPort is a port, or a range of them, for something of the user's.
type ExtraPort struct {
	// The port, or the first of a range.
	Port int `yaml:"port" required:"true" range:"1,65535"`
	// The last port of the range.
	LastPort int `yaml:"lastPort,omitempty" range:"1,65535"`
	// Unset, it is `tcp`.
	Protocol Protocol `yaml:"protocol,omitempty"`
	// The roles that listen. Unset, every machine does.
	Roles []Role `yaml:"roles,omitempty" merge:"replace"`
	// The ranges that may connect.
	From []netip.Prefix `yaml:"from,omitempty" check:"ipRange" merge:"replace"`
}

// Protocol is a transport protocol.
type Protocol string

func (Protocol) values() []string { return []string{"tcp", "udp"} }

// OnCloud reports whether the provider's machines are virtual servers behind its firewall.
func (c *Cluster) OnCloud() bool { return c.Provider.Local == nil && c.Provider.SSH == nil }

// Size returns how many hosts have a role.
func (c *Config) Size(role Role) (n int) {
	for _, pool := range c.Pools {
		if slices.Contains(pool.Roles, role) {
			n += pool.Count
		}
	}
	for name, host := range c.Hosts {
		if c.IsOwn(name) && slices.Contains(c.Pools[host.Pool].Roles, role) {
			n++
		}
	}
	return n
}

// BalancerPool is the pool that a cloud without load balancers gets, unless the spec has one by that name.
const BalancerPool = "lb"

// AddBalancerPool changes the spec in place, so that a provider that holds it sees the pool too.
func (c *Config) AddBalancerPool() {
	layer, _ := buildInput(Input{Name: "default", Data: []byte("pools: {" + BalancerPool + ": {roles: [lb], count: 1}}")}, new(problems))
	c.tree, c.Pools[BalancerPool] = merge(c.tree, layer), Pool{Roles: []Role{LB}, Count: 1}
}

func (v validator) checkCloud() {
	if !v.OnCloud() {
		if v.tree.get("firewall").isSet() {
			v.fail(keyPath{"firewall"}, "only a cloud has this firewall; provider %s would not enforce it, so remove it", v.ProviderName())
		}
		return
	}
	if v.API.VirtualAddress.IsValid() {
		v.fail(keyPath{"api", "virtualAddress"}, "a cloud drops packets from an address that it did not give out; remove this, and let Slipway make a load balancer")
	}
	if from := v.Firewall.SSHFrom; from != nil && len(from) == 0 {
		v.fail(keyPath{"firewall", "sshFrom"}, "this would shut Slipway out too; list your own range")
	}
	for _, extra := range v.Firewall.ExtraPorts {
		if last := cmp.Or(extra.LastPort, extra.Port); last < extra.Port {
			v.fail(keyPath{"firewall", "extraPorts"}, "lastPort %d is below port %d", last, extra.Port)
		} else if extra.Protocol != "udp" && extra.Port <= 2380 && last >= 2379 {
			v.fail(keyPath{"firewall", "extraPorts"}, "this would open etcd's ports, 2379 and 2380; leave them out of the range")
		}
	}
	if p := v.Provider.OpenStack; p != nil {
		v.checkOpenStack(p)
	}
}

func (v validator) checkOpenStack(p *OpenStackProvider) {
	at := keyPath{"provider", "openstack", "providerNetwork"}
	if p.ProviderNetwork != "" && (p.ExternalNetwork != "" || p.Subnet.IsValid() || len(p.NameServers) > 0) {
		v.fail(at, "with this the stack makes no network of its own; remove externalNetwork, subnet and nameServers")
	}
	if p.ProviderNetwork != "" && v.Size(Bastion) > 0 {
		v.fail(at, "no machine has a floating IP there, so a bastion would be of no use; drop the role, and set ssh.bastion for a jump host of your own")
	}
	for _, name := range slices.Sorted(maps.Keys(v.Pools)) {
		if v.Pools[name].Count > 0 && v.MachineOf(name).Image == "" {
			v.fail(keyPath{"pools", name}, "its machines need an image; set machine.image here or at the top, to one from `openstack image list`")
		}
	}
}
