// Package spec is cluster.yaml: its types, defaults, layers, validation and JSON Schema.
package spec

import "net/netip"

// Cluster is the whole of cluster.yaml.
type Cluster struct {
	// Always `slipway/v1`. Only the first file needs it.
	APIVersion string `yaml:"apiVersion"`
	// Always `Cluster`. Only the first file needs it.
	Kind string `yaml:"kind"`
	// The cluster's name: lower-case letters, digits and hyphens.
	Name string `yaml:"name"`
	// The DNS domain of the hosts.
	Domain string `yaml:"domain,omitempty"`
	// The version and the cluster's own address ranges.
	Kubernetes Kubernetes `yaml:"kubernetes"`
	// Where binaries and images come from. Unset, it is what the cluster was made with,
	// and `upstream` for a new one.
	Source Source `yaml:"source,omitempty"`
	// Replacements for the `upstream` source's base URLs and registries, such as
	// `https://dl.k8s.io` or `registry.k8s.io`.
	Mirrors map[string]string `yaml:"mirrors,omitempty"`
	// Who makes the machines: exactly one.
	Provider Provider `yaml:"provider"`
	// How people and nodes reach the Kubernetes API.
	API API `yaml:"api"`
	// Groups of hosts that have the same roles, by name.
	Pools map[string]Pool `yaml:"pools"`
	// Single hosts, by name. Provider `ssh` lists every host here.
	Hosts map[string]Host `yaml:"hosts,omitempty"`
	// Settings and variables for the hosts of one OS family, beneath all other levels.
	OSFamilies map[OSFamily]FamilyLayer `yaml:"osFamilies,omitempty"`

	Layer `yaml:",inline"`
}

// Source is where binaries and images come from.
type Source string

// The sources.
const (
	Upstream Source = "upstream"
	Packages Source = "packages"
)

// OSFamily groups distributions that share a package manager.
type OSFamily string

// The OS families.
const (
	Debian OSFamily = "debian"
	RHEL   OSFamily = "rhel"
)

// Role is a job that a host does.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Etcd         Role = "etcd"
	Worker       Role = "worker"
	Infra        Role = "infra"
	LB           Role = "lb"
	DNS          Role = "dns"
	Bastion      Role = "bastion"
	NFS          Role = "nfs"
)

// Kubernetes is the version and the address ranges inside the cluster.
type Kubernetes struct {
	// A minor version such as `"1.34"`, or a patch such as `1.34.3`.
	Version string `yaml:"version"`
	// The range that pod addresses come from. It cannot change later.
	PodCIDR netip.Prefix `yaml:"podCIDR"`
	// The prefix length of each node's share of `podCIDR`. It cannot change later.
	NodePrefix int `yaml:"nodePrefix"`
	// The range that Service addresses come from. It cannot change later.
	ServiceCIDR netip.Prefix `yaml:"serviceCIDR"`
	// The DNS suffix of Services. It cannot change later.
	DNSDomain string `yaml:"dnsDomain"`
}

// Provider names who makes the machines.
type Provider struct {
	// System containers on this Linux machine.
	Local *LocalProvider `yaml:"local,omitempty"`
}

// LocalProvider makes hosts as system containers on this machine.
type LocalProvider struct {
	// The hosts' IPv4 subnet. Unset, Slipway picks one that overlaps no route of this machine.
	Subnet netip.Prefix `yaml:"subnet,omitempty"`
}

// API is how the Kubernetes API is reached.
type API struct {
	// The port that API servers and load balancers listen on.
	Port int `yaml:"port"`
	// The name or address that people outside use. It goes into kubeconfigs and certificates.
	PublicName string `yaml:"publicName,omitempty"`
	// Further names and addresses for the API servers' certificates.
	ExtraNames []string `yaml:"extraNames,omitempty"`
}

// Pool is a group of hosts with the same roles.
type Pool struct {
	// What the pool's hosts do. A higher layer replaces this list.
	Roles []Role `yaml:"roles"`
	// How many machines the provider makes. Provider `ssh` takes `hosts` instead.
	Count int `yaml:"count,omitempty"`

	NodeOptions `yaml:",inline"`
	Layer       `yaml:",inline"`
}

// Host is one host's own entry.
type Host struct {
	// The pool that the host belongs to.
	Pool string `yaml:"pool,omitempty"`
	// The address or name that SSH connects to. Unset, it is the host's name.
	Address string `yaml:"address,omitempty"`
	// The address that other hosts use, if the host has several.
	InternalAddress netip.Addr `yaml:"internalAddress,omitempty"`
	// The name or address that people outside use, if it is not `address`.
	PublicAddress string `yaml:"publicAddress,omitempty"`
	// The Node's name. Unset, it is the machine's host name in lower case.
	NodeName string `yaml:"nodeName,omitempty"`

	NodeOptions `yaml:",inline"`
	Layer       `yaml:",inline"`
}

// NodeOptions is what a pool or a host says about its Node objects.
type NodeOptions struct {
	// Labels for the Node. Dropping one here removes it; those set by others stay.
	Labels map[string]string `yaml:"labels,omitempty"`
	// Annotations for the Node, kept as labels are.
	Annotations map[string]string `yaml:"annotations,omitempty"`
	// Taints for the Node, each `KEY[=VALUE]:EFFECT`, kept as labels are.
	Taints []Taint `yaml:"taints,omitempty"`
	// `false` cordons the Node. `true` on a control-plane host lets workloads run there.
	Schedulable *bool `yaml:"schedulable,omitempty"`
}

// Layer holds the keys that the cluster, a pool and a host can each set; the narrowest wins.
type Layer struct {
	// How to log in.
	SSH SSH `yaml:"ssh,omitempty"`
	// How the components are configured.
	Settings Settings `yaml:"settings,omitempty"`
	// Free-form values for hooks and the exported inventory.
	Vars Vars `yaml:"vars,omitempty"`
}

// FamilyLayer is what an OS family can set. The family is known only after logging in, so `ssh` is absent.
type FamilyLayer struct {
	// How the components are configured.
	Settings Settings `yaml:"settings,omitempty"`
	// Free-form values for hooks.
	Vars Vars `yaml:"vars,omitempty"`
}

// Vars are values whose shape only the user knows.
type Vars map[string]any

// SSH is how to log in to a host. What is unset comes from `~/.ssh/config`.
type SSH struct {
	// The login user. Any user but root needs sudo.
	User string `yaml:"user,omitempty"`
	// The port of sshd.
	Port int `yaml:"port,omitempty"`
	// A private key file. The agent's keys are tried as well.
	KeyFile Path `yaml:"keyFile,omitempty"`
	// The key file's passphrase. Unset, a terminal is asked.
	Passphrase *Secret `yaml:"passphrase,omitempty"`
	// The password that sudo asks for.
	SudoPassword *Secret `yaml:"sudoPassword,omitempty"`
	// Jump hosts, as OpenSSH's ProxyJump takes them: `[USER@]HOST[:PORT]`, several joined by commas.
	Bastion string `yaml:"bastion,omitempty"`
	// Refuse a host whose key is not known yet, instead of pinning the key on first use.
	StrictHostKeys bool `yaml:"strictHostKeys,omitempty"`
}
