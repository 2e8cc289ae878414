// Package spec is cluster.yaml: its types, defaults, layers, validation and JSON Schema.
//
// The types are the only list of keys. To add one, add a field with a comment and run go generate.
// Beside `yaml`, a field can have these tags:
//
//	merge:"replace"  a higher layer replaces the value; for every list that grants something
//	required:"true"  the merged spec must give it a value that is not empty
//	range:"MIN,MAX"  the bounds of a whole number
//	check:"RULE"     the syntax of a text, or of each one in a list or map (see textRule)
//	keys:"RULE"      the syntax of a map's keys
//
// A string type with a values method is an enumeration. Rules that span keys are in validate.go.
package spec

import "net/netip"

// APIVersion is the format of cluster.yaml that this Slipway reads.
const APIVersion = "slipway/v1"

// Cluster is the whole of cluster.yaml.
type Cluster struct {
	// Always `slipway/v1`. Only the first file needs it.
	APIVersion string `yaml:"apiVersion" required:"true"`
	// Always `Cluster`. Only the first file needs it.
	Kind string `yaml:"kind" required:"true"`
	// The cluster's name: at most 40 lower-case letters, digits and hyphens.
	Name string `yaml:"name" required:"true" check:"clusterName"`
	// The DNS domain of the hosts.
	Domain string `yaml:"domain,omitempty" check:"dnsName"`
	// A word for a cloud's `environment` tag. Unset, it is `dev`.
	Environment string `yaml:"environment,omitempty" check:"dnsLabel"`
	// The version and the cluster's own address ranges.
	Kubernetes Kubernetes `yaml:"kubernetes"`
	// Where binaries and images come from. Unset, it is what the cluster was made with,
	// and `upstream` for a new one.
	Source Source `yaml:"source,omitempty"`
	// Replacements for the `upstream` source's base URLs and registries, such as
	// `https://dl.k8s.io` or `registry.k8s.io`.
	Mirrors map[string]string `yaml:"mirrors,omitempty" keys:"word" check:"word"`
	// Who makes the machines: exactly one.
	Provider Provider `yaml:"provider" required:"true"`
	// What a cloud makes machines from, where a pool does not say.
	Machine Machine `yaml:"machine,omitempty"`
	// Who outside may reach a cloud's machines.
	Firewall Firewall `yaml:"firewall,omitempty"`
	// How people and nodes reach the Kubernetes API.
	API API `yaml:"api"`
	// Groups of hosts that have the same roles, by name.
	Pools map[string]Pool `yaml:"pools" required:"true" keys:"dnsLabel"`
	// Single hosts, by name. Provider `ssh` lists every host here.
	Hosts map[string]Host `yaml:"hosts,omitempty" keys:"address"`
	// Isolated networks, by name. Every host is also on `ctlplane`, its own first network.
	Networks map[string]Network `yaml:"networks,omitempty" keys:"networkName"`
	// The network that each kind of traffic uses. Unset, it is `ctlplane`.
	ServiceNetworks ServiceNetworks `yaml:"serviceNetworks,omitempty"`
	// Settings and variables for the hosts of one OS family, beneath all other levels.
	OSFamilies map[OSFamily]FamilyLayer `yaml:"osFamilies,omitempty"`
	// What the cluster hosts.
	Services Services `yaml:"services,omitempty"`
	// How a change goes through a serving cluster.
	Rollout Rollout `yaml:"rollout,omitempty"`
	// How backups are encrypted, and when the hosts take their own.
	Backup Backup `yaml:"backup,omitempty"`
	// An intermediate CA of your own, for a new cluster or for `slipway certs rotate-ca`.
	CA *Issuer `yaml:"ca,omitempty"`
	// Images of your own to put on every node and into a bundle, each by a tag that never moves.
	Images []string `yaml:"images,omitempty" check:"image"`
	// Components at versions of your choice, such as `runc`, `containerd` or `traefik`.
	Components map[string]Pin `yaml:"components,omitempty" keys:"dnsLabel"`
	// Put `crictl` on every node and `etcdctl` on every etcd host, ready to use as root.
	HostTools bool `yaml:"hostTools,omitempty"`
	// `strict` adds the CIS Benchmark's checks that ordinary workloads notice.
	Hardening Hardening `yaml:"hardening,omitempty"`
	// `true` makes `down` and `restore` refuse, also with a spec that lacks this key. Only `false` lifts it.
	Protect *bool `yaml:"protect,omitempty"`
	// Scripts and commands to run around installing and removing hosts, in this order.
	Hooks []Hook `yaml:"hooks,omitempty"`

	Layer `yaml:",inline"`
}

// Source is where binaries and images come from.
type Source string

// The sources.
const (
	Upstream Source = "upstream"
	Packages Source = "packages"
)

func (Source) values() []string { return texts(Upstream, Packages) }

// OSFamily groups distributions that share a package manager.
type OSFamily string

// The OS families.
const (
	Debian OSFamily = "debian"
	RHEL   OSFamily = "rhel"
)

func (OSFamily) values() []string { return texts(Debian, RHEL) }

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

func (Role) values() []string {
	return texts(ControlPlane, Etcd, Worker, Infra, LB, DNS, Bastion, NFS)
}

// Kubernetes is the version and the address ranges inside the cluster.
type Kubernetes struct {
	// A minor version such as `"1.37"`, or a patch such as `1.37.3`. Unset, a cluster keeps the version that it has,
	// and a new one gets the newest; a new `local` one on `packages` gets the newest prebuilt one.
	Version string `yaml:"version,omitempty" check:"version"`
	// `flat`, the default, lets all pods reach each other. `multitenant` keeps namespaces apart.
	// `none` leaves the network to a CNI plugin of your own; only an adopted cluster can change that later.
	PodNetwork PodNetwork `yaml:"podNetwork,omitempty"`
	// `false` leaves Services to your own pod network, as Cilium can serve them. It needs `podNetwork: none`.
	KubeProxy *bool `yaml:"kubeProxy,omitempty"`
	// `false` leaves the cluster's DNS to you, as an adopted cluster's is.
	CoreDNS *bool `yaml:"coreDNS,omitempty"`
	// Serve the metrics of etcd, the controller manager, the scheduler and kube-proxy to the nodes and their pods.
	ExposeMetrics bool `yaml:"exposeMetrics,omitempty"`
	// The range that pod addresses come from. It cannot change later.
	PodCIDR netip.Prefix `yaml:"podCIDR" required:"true" check:"ipv4Range"`
	// The prefix length of each node's share of `podCIDR`. It cannot change later.
	NodePrefix int `yaml:"nodePrefix" range:"8,28"`
	// The range that Service addresses come from. It cannot change later.
	ServiceCIDR netip.Prefix `yaml:"serviceCIDR" required:"true" check:"ipv4Range"`
	// With `serviceIPv6CIDR`, it makes pods dual-stack. Each node gets a /64 of it. It cannot change later.
	PodIPv6CIDR netip.Prefix `yaml:"podIPv6CIDR,omitempty" check:"ipv6Range"`
	// The IPv6 range of Services, a /108 or narrower. It cannot change later.
	ServiceIPv6CIDR netip.Prefix `yaml:"serviceIPv6CIDR,omitempty" check:"ipv6Range"`
	// The DNS suffix of Services. It cannot change later.
	DNSDomain string `yaml:"dnsDomain" required:"true" check:"dnsName"`
}

// RunsKubeProxy reports whether the nodes run kube-proxy.
func (k Kubernetes) RunsKubeProxy() bool { return k.KubeProxy == nil || *k.KubeProxy }

// RunsCoreDNS reports whether Slipway brings the cluster's DNS.
func (k Kubernetes) RunsCoreDNS() bool { return k.CoreDNS == nil || *k.CoreDNS }

// DNSServiceIP is the tenth address of the Service range, as is usual.
func (k Kubernetes) DNSServiceIP() netip.Addr {
	address := k.ServiceCIDR.Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// PodNetwork is how pods reach each other.
type PodNetwork string

// The pod networks. Unset is Flat.
const (
	Flat        PodNetwork = "flat"
	Multitenant PodNetwork = "multitenant"
	NoNetwork   PodNetwork = "none"
)

func (PodNetwork) values() []string {
	return []string{string(Flat), string(Multitenant), string(NoNetwork)}
}

// Provider names who makes the machines.
type Provider struct {
	// System containers on this Linux machine.
	Local *LocalProvider `yaml:"local,omitempty"`
	// The user's own servers, listed under `hosts`.
	SSH *SSHProvider `yaml:"ssh,omitempty"`
	// Servers in an OpenStack project.
	OpenStack *OpenStackProvider `yaml:"openstack,omitempty"`
	// Instances in a Google Cloud project.
	GCE *GCEProvider `yaml:"gce,omitempty"`
	// EC2 instances in an AWS account.
	AWS *AWSProvider `yaml:"aws,omitempty"`
	// Virtual machines on one libvirt host.
	Libvirt *LibvirtProvider `yaml:"libvirt,omitempty"`
}

// SSHProvider makes no machines, and so has no settings.
type SSHProvider struct{}

// LocalProvider makes hosts as system containers on this machine.
type LocalProvider struct {
	// The hosts' IPv4 subnet. Unset, Slipway picks one that overlaps no route of this machine.
	Subnet netip.Prefix `yaml:"subnet,omitempty" check:"ipv4Range"`
}

// API is how the Kubernetes API is reached.
type API struct {
	// The port that API servers and load balancers listen on.
	Port int `yaml:"port" range:"1,65535"`
	// The name or address that people outside use. It goes into kubeconfigs and certificates.
	PublicName string `yaml:"publicName,omitempty" check:"nameOrIP"`
	// Further names and addresses for the API servers' certificates.
	ExtraNames []string `yaml:"extraNames,omitempty" check:"certName"`
	// A free IPv4 address that the `lb` hosts share through keepalived; without `lb` hosts, the control-plane hosts do.
	VirtualAddress netip.Addr `yaml:"virtualAddress,omitempty"`
	// Certificates from another CA, each served to clients that ask for one of its names.
	NamedCertificates []NamedCertificate `yaml:"namedCertificates,omitempty"`
	// Log who did what to `/var/log/kubernetes/audit.log` on each control-plane host.
	AuditLog bool `yaml:"auditLog,omitempty"`
	// An OpenID Connect provider whose tokens the API accepts.
	OIDC *OIDC `yaml:"oidc,omitempty"`
	// The https URL that service-account tokens name as their issuer, so that outside services can verify them.
	// It opens the discovery document and the public keys to anyone. Tokens of earlier issuers stay valid.
	ServiceAccountIssuer string `yaml:"serviceAccountIssuer,omitempty" check:"issuer"`
}

// NamedCertificate is a certificate that the user brings.
type NamedCertificate struct {
	// The certificate in PEM, followed by any intermediates.
	Certificate Secret `yaml:"certificate" required:"true"`
	// Its key in PEM.
	Key Secret `yaml:"key" required:"true"`
	// The names to serve it for. Unset, they are the certificate's own.
	Names []string `yaml:"names,omitempty" check:"certName"`
}

// OIDC is an OpenID Connect provider.
type OIDC struct {
	// The issuer's https URL.
	IssuerURL string `yaml:"issuerURL" required:"true" check:"httpsURL"`
	// The audience that tokens must have.
	ClientID string `yaml:"clientID" required:"true"`
	// The claim with the user's name. Unset, it is `sub`.
	UsernameClaim string `yaml:"usernameClaim,omitempty"`
	// What goes before each user's name. Unset, it is `oidc:`, so that no token can name a system user.
	UsernamePrefix *string `yaml:"usernamePrefix,omitempty"`
	// The claim with the user's groups.
	GroupsClaim string `yaml:"groupsClaim,omitempty"`
	// What goes before each group. Unset, it is `oidc:`.
	GroupsPrefix *string `yaml:"groupsPrefix,omitempty"`
	// The CA of the issuer's certificate in PEM, if the hosts do not trust it already.
	CA *Secret `yaml:"ca,omitempty"`
}

// Pool is a group of hosts with the same roles.
type Pool struct {
	// What the pool's hosts do.
	Roles []Role `yaml:"roles" required:"true" merge:"replace"`
	// How many machines the provider makes. Provider `ssh` takes `hosts` instead.
	Count int `yaml:"count,omitempty" range:"0,10000"`
	// What a cloud makes its machines from.
	Machine Machine `yaml:"machine,omitempty"`
	// The isolated networks that its hosts join. Unset, a machine of your own is on each one in which it has an address.
	Networks []string `yaml:"networks,omitempty" merge:"replace"`

	NodeOptions `yaml:",inline"`
	Layer       `yaml:",inline"`
}

// Host is one host's own entry.
type Host struct {
	// The pool that the host belongs to.
	Pool string `yaml:"pool,omitempty"`
	// The address or name that SSH connects to. Unset, it is the host's name.
	// With a provider that makes machines, it marks a machine of your own that joins them.
	Address string `yaml:"address,omitempty" check:"address"`
	// The address that other hosts use, if the host has several.
	InternalAddress netip.Addr `yaml:"internalAddress,omitempty"`
	// The name or address that people outside use, if it is not `address`.
	PublicAddress string `yaml:"publicAddress,omitempty" check:"nameOrIP"`
	// The Node's name. Unset, it is the machine's host name in lower case.
	NodeName string `yaml:"nodeName,omitempty" check:"dnsName"`

	NodeOptions `yaml:",inline"`
	Layer       `yaml:",inline"`
}

// NodeOptions is what a pool or a host says about its Node objects.
type NodeOptions struct {
	// Labels for the Node. Dropping one here removes it; those set by others stay.
	Labels map[string]string `yaml:"labels,omitempty" keys:"labelKey" check:"labelValue"`
	// Annotations for the Node, kept as labels are.
	Annotations map[string]string `yaml:"annotations,omitempty" keys:"annotationKey"`
	// Taints for the Node, each `KEY[=VALUE]:EFFECT`, kept as labels are.
	Taints []Taint `yaml:"taints,omitempty"`
	// `false` cordons the Node. `true` on a control-plane host lets workloads run there.
	Schedulable *bool `yaml:"schedulable,omitempty"`
	// Whether the machine may vanish at any time. Its Node is labelled `slipway/preemptible=true`.
	Preemptible bool `yaml:"preemptible,omitempty"`
	// Leave the host alone, whatever differs there.
	Paused bool `yaml:"paused,omitempty"`
	// Free words. Each makes a group `tag_WORD` in the exported inventory.
	Tags []string `yaml:"tags,omitempty" check:"word"`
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
	User string `yaml:"user,omitempty" check:"word"`
	// The port of sshd.
	Port int `yaml:"port,omitempty" range:"1,65535"`
	// A private key file. The agent's keys are tried as well.
	KeyFile Path `yaml:"keyFile,omitempty"`
	// Public keys that the login user trusts, such as your colleagues'. Dropping one here revokes it.
	AuthorizedKeys []string `yaml:"authorizedKeys,omitempty" check:"publicKey" merge:"replace"`
	// The key file's passphrase. Unset, a terminal is asked.
	Passphrase *Secret `yaml:"passphrase,omitempty"`
	// The password that sudo asks for.
	SudoPassword *Secret `yaml:"sudoPassword,omitempty"`
	// Jump hosts, as OpenSSH's ProxyJump takes them: `[USER@]HOST[:PORT]`, several joined by commas.
	Bastion string `yaml:"bastion,omitempty" check:"jumpHosts"`
	// Refuse a host whose key is not known yet, instead of pinning the key on first use.
	StrictHostKeys bool `yaml:"strictHostKeys,omitempty"`
	// What logs in. `auto`, the default, is the built-in client, and your own `ssh` where that cannot.
	Client SSHClient `yaml:"client,omitempty"`
}

// SSHClient says what logs in to a host.
type SSHClient string

// The SSH clients.
const (
	AutoClient SSHClient = "auto"
	OpenSSH    SSHClient = "openssh"
)

func (SSHClient) values() []string { return texts(AutoClient, OpenSSH) }
