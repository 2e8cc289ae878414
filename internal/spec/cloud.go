package spec

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Machine is what a cloud makes a pool's new machines from. One that exists keeps what it was made with.
type Machine struct {
	// The flavor, machine type or instance type. Unset, it is `m1.medium`, `e2-standard-2` or `m6i.large`.
	Type string `yaml:"type,omitempty"`
	// The image; each provider's page says how to name one. Unset, it is Debian 13, or on libvirt Ubuntu 24.04.
	Image string `yaml:"image,omitempty"`
	// On libvirt, the image's SHA-256. Unset, it is read from `SHA256SUMS` beside the image.
	ImageSHA256 string `yaml:"imageSHA256,omitempty" check:"sha256"`
	// On libvirt, the number of processors. Unset, it is 2.
	CPUs int `yaml:"cpus,omitempty" range:"1,1024"`
	// On libvirt, the memory in MiB. Unset, it is 2048.
	Memory int `yaml:"memory,omitempty" range:"256,16777216"`
	// The size of the root disk in GiB. Unset, it is 30. On OpenStack it counts only for a flavor without a disk.
	Disk int `yaml:"disk,omitempty" range:"1,65536"`
	// On GCE and AWS, the type of its disks.
	// Unset, it is `gp3`, or `pd-balanced` or `hyperdisk-balanced` as the machine type needs.
	DiskType string `yaml:"diskType,omitempty" check:"word"`
	// On AWS, the IOPS of its disks, for a type that takes them.
	DiskIOPS int `yaml:"diskIOPS,omitempty" range:"100,256000"`
	// The size in GiB of a volume for images, etcd and local volumes. Unset, they are on the root disk.
	Volume int `yaml:"volume,omitempty" range:"0,65536"`
	// The availability zones to spread the machines over.
	Zones []string `yaml:"zones,omitempty" check:"word" merge:"replace"`
	// Whether it gets a public address. Unset, all do, but behind a bastion only those with role `bastion`, `infra`, `lb` or `dns`.
	PublicAddress *bool `yaml:"publicAddress,omitempty"`
	// On AWS the instance profile, and on GCE the service account, that it runs as. Unset, it has none,
	// except that with `services.cloud` Slipway makes one for the control plane.
	Identity string `yaml:"identity,omitempty" check:"word"`
	// On OpenStack, the policy of a server group for the pool.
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
	if m.Image == "" {
		m.Image, m.ImageSHA256 = all.Image, all.ImageSHA256
	}
	if m.Zones == nil {
		m.Zones = all.Zones
	}
	m.Type, m.DiskType, m.ServerGroup = cmp.Or(m.Type, all.Type), cmp.Or(m.DiskType, all.DiskType), cmp.Or(m.ServerGroup, all.ServerGroup)
	m.CPUs, m.Memory, m.PublicAddress = cmp.Or(m.CPUs, all.CPUs, 2), cmp.Or(m.Memory, all.Memory, 2048), cmp.Or(m.PublicAddress, all.PublicAddress)
	m.Disk, m.DiskIOPS, m.Volume = cmp.Or(m.Disk, all.Disk, 30), cmp.Or(m.DiskIOPS, all.DiskIOPS), cmp.Or(m.Volume, all.Volume)
	m.Identity = cmp.Or(m.Identity, all.Identity)
	return m
}

// Public reports whether a pool's new machines get a public address.
func (c *Cluster) Public(pool string) bool {
	if asked := c.MachineOf(pool).PublicAddress; asked != nil {
		return *asked
	}
	facing := slices.ContainsFunc(c.Pools[pool].Roles, func(r Role) bool { return r == Bastion || r == Infra || r == LB || r == DNS })
	return facing || !slices.ContainsFunc(slices.Collect(maps.Values(c.Pools)), func(p Pool) bool { return p.Count > 0 && slices.Contains(p.Roles, Bastion) })
}

// HostType returns a pool's host type and subtype, as bin/cluster had them. Only a node has a subtype.
func (c *Cluster) HostType(pool string) (kind, subtype string) {
	switch roles := c.Pools[pool].Roles; {
	case slices.Contains(roles, ControlPlane):
		return "master", ""
	case slices.Contains(roles, Worker), slices.Contains(roles, Infra):
		return "node", pool
	case slices.Contains(roles, Etcd):
		return "etcd", ""
	}
	return pool, ""
}

// HashedNames reports whether machines are named CLUSTER-TYPE[-SUBTYPE]-HEX, and not POOL-N.
func (c *Cluster) HashedNames() bool { return c.OnCloud() && c.Provider.OpenStack == nil }

// NamePrefix returns such a name up to its five hex digits.
func (c *Cluster) NamePrefix(pool string) string {
	kind, subtype := c.HostType(pool)
	return strings.TrimSuffix(c.Name+"-"+kind+"-"+subtype, "-") + "-"
}

// IsEndpoint reports whether kubeconfigs lead to the public address of a pool's machine, and not to a load balancer.
func (c *Cluster) IsEndpoint(pool string) bool {
	sizes := map[Role]int{}
	for _, p := range c.Pools {
		for _, role := range p.Roles {
			sizes[role] += p.Count
		}
	}
	roles := c.Pools[pool].Roles
	isOnlyServer := slices.Contains(roles, ControlPlane) && sizes[ControlPlane] == 1 && sizes[LB] == 0
	return c.Public(pool) && (isOnlyServer || slices.Contains(roles, LB))
}

// Firewall says who outside may reach a cloud's machines. An empty list admits no one.
type Firewall struct {
	// The ranges that may reach SSH and ping: on the bastion if there is one, and otherwise on every machine.
	// Unset, anyone may.
	SSHFrom []netip.Prefix `yaml:"sshFrom,omitempty" check:"ipRange" merge:"replace"`
	// The ranges that may reach the API. Unset, anyone may.
	APIFrom []netip.Prefix `yaml:"apiFrom,omitempty" check:"ipRange" merge:"replace"`
	// The ranges that may reach NodePorts, and the hosts with role `dns`.
	// Unset, anyone may reach those hosts, and NodePorts follow `strict`.
	NodePortsFrom []netip.Prefix `yaml:"nodePortsFrom,omitempty" check:"ipRange" merge:"replace"`
	// The ranges that may reach the router. Unset, anyone may.
	RouterFrom []netip.Prefix `yaml:"routerFrom,omitempty" check:"ipRange" merge:"replace"`
	// Further ports to open.
	ExtraPorts []ExtraPort `yaml:"extraPorts,omitempty" merge:"replace"`
	// Whether NodePorts are closed and, on GCE, the project's SSH keys, the network's default rules and
	// pods' access to the metadata server are shut out. Unset, that is so unless an earlier Slipway made the cluster.
	Strict *bool `yaml:"strict,omitempty"`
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
	// The ranges that may connect. Unset, anyone may.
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
	if v.tree.get("firewall").isSet() && (!v.OnCloud() || v.Provider.Libvirt != nil) {
		v.fail(keyPath{"firewall"}, "only a cloud has this firewall; provider %s would not enforce it, so remove it", v.ProviderName())
	}
	v.checkCloudControllers()
	if !v.OnCloud() {
		return
	}
	if len(v.Networks) > 0 && (v.Provider.GCE != nil || v.Provider.AWS != nil) {
		v.fail(keyPath{"networks"}, "provider %s gives a machine one network; remove these", v.ProviderName())
	}
	for _, name := range slices.Sorted(maps.Keys(v.Pools)) {
		if v.HashedNames() && len(v.NamePrefix(name))+5 > 63 && len(v.Name) <= maxNameLength {
			v.fail(keyPath{"pools", name}, "a machine's name, %s and five digits, would be over 63 characters; shorten the pool's name", v.NamePrefix(name))
		}
	}
	if v.API.VirtualAddress.IsValid() && v.Provider.Libvirt == nil {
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
	if p := v.Provider.GCE; p != nil && p.Subnet.IsValid() && p.Network+p.Subnetwork != "" {
		v.fail(keyPath{"provider", "gce", "subnet"}, "this is for a network of the cluster's own; remove it, or network and subnetwork")
	}
	if p := v.Provider.AWS; p != nil && p.Subnet.IsValid() && (len(p.Subnets) > 0 || p.Subnet.Bits() < 16 || p.Subnet.Bits() > 24) {
		v.fail(keyPath{"provider", "aws", "subnet"}, "this is the range of a VPC of the cluster's own, from /16 to /24; it does not go with subnets")
	}
}
