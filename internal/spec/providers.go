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
	// A key pair of yours, for new machines to trust besides your own key.
	KeyPair string `yaml:"keyPair,omitempty"`
	// One security group for all machines, in place of one a role.
	FlatSecurityGroup bool `yaml:"flatSecurityGroup,omitempty"`
	// Octavia's provider for new load balancers, such as `amphora` or `ovn`. Unset, it is the cloud's default.
	BalancerProvider string `yaml:"balancerProvider,omitempty" check:"word"`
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

// GCEProvider makes Compute Engine instances. What is unset comes from `gce.ini`, then from the `GCE_*` variables.
type GCEProvider struct {
	// The project's ID. Unset everywhere, it is that of the credentials.
	Project string `yaml:"project,omitempty" check:"word"`
	// A service account's key, in JSON or PEM. Unset everywhere, Google's default credentials serve.
	CredentialsFile Path `yaml:"credentialsFile,omitempty"`
	// The service account that a PEM key belongs to.
	ServiceAccountEmail string `yaml:"serviceAccountEmail,omitempty" check:"word"`
	// The zone of pools that list none.
	Zone string `yaml:"zone,omitempty" check:"word"`
	// A network that exists, in place of one of the cluster's own.
	// For a Shared VPC, write `projects/HOST/global/networks/NAME`.
	Network string `yaml:"network,omitempty" check:"word"`
	// The subnetwork in it, unless it has automatic ones.
	Subnetwork string `yaml:"subnetwork,omitempty" check:"word"`
	// The range of the cluster's own network. Unset, it is `10.10.0.0/16`.
	Subnet netip.Prefix `yaml:"subnet,omitempty" check:"ipv4Range"`
	// The service account of all new machines. Prefer `machine.identity`, which a pool can have to itself.
	MachineAccount string `yaml:"machineAccount,omitempty" check:"word"`
}

// AWSProvider makes EC2 instances, with the usual credentials of AWS's tools.
type AWSProvider struct {
	// The region. Unset, it is that of the profile or `AWS_REGION`, or else `us-east-1`.
	Region string `yaml:"region,omitempty" check:"word"`
	// The profile in `~/.aws`. Unset, it is `AWS_PROFILE` or the default one.
	Profile string `yaml:"profile,omitempty"`
	// The IDs of subnets that exist, in place of a VPC of the cluster's own. Machines are spread over them.
	Subnets []string `yaml:"subnets,omitempty" check:"word" merge:"replace"`
	// The range of the cluster's own VPC. Unset, it is `10.10.0.0/16`.
	Subnet netip.Prefix `yaml:"subnet,omitempty" check:"ipv4Range"`
	// Security groups that exist, by name or ID, for new machines to have besides the cluster's.
	SecurityGroups []string `yaml:"securityGroups,omitempty" merge:"replace"`
	// A key pair that exists, for new machines to trust besides your own key.
	KeyPair string `yaml:"keyPair,omitempty"`
	// The instance profile of all new machines. Prefer `machine.identity`, which a pool can have to itself.
	InstanceProfile string `yaml:"instanceProfile,omitempty" check:"word"`
}

// LibvirtProvider makes QEMU virtual machines on a NAT network of their own.
type LibvirtProvider struct {
	// `qemu:///system`, the default, or `qemu+ssh://USER@HOST/system`.
	URI string `yaml:"uri,omitempty" check:"libvirtURI"`
	// The storage pool, which is made if it does not exist. Unset, it is `slipway-NAME`.
	Pool string `yaml:"pool,omitempty" check:"word"`
	// The folder of a pool that is made, on the libvirt host. Unset, it is `/var/lib/libvirt/images/POOL`.
	PoolPath string `yaml:"poolPath,omitempty" check:"hostPath"`
	// The network's range. Unset, it is the first free /24 from `192.168.55.0/24` on. It cannot change later.
	Subnet netip.Prefix `yaml:"subnet,omitempty" check:"ipv4Range"`
	// Emulate the processor where there is no KVM, which is many times slower.
	Emulate bool `yaml:"emulate,omitempty"`
}

// OwnRange is that of a cluster's own network on GCE and AWS.
func OwnRange(asked netip.Prefix) netip.Prefix {
	return cmp.Or(asked, netip.MustParsePrefix("10.10.0.0/16"))
}

// subnet returns the range that a provider makes a network of, if the spec tells.
func (p Provider) subnet() netip.Prefix {
	switch {
	case p.Local != nil:
		return p.Local.Subnet
	case p.OpenStack != nil:
		return p.OpenStack.Range()
	case p.GCE != nil && p.GCE.Network+p.GCE.Subnetwork == "":
		return OwnRange(p.GCE.Subnet)
	case p.AWS != nil && len(p.AWS.Subnets) == 0:
		return OwnRange(p.AWS.Subnet)
	case p.Libvirt != nil:
		return p.Libvirt.Subnet
	}
	return netip.Prefix{}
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
