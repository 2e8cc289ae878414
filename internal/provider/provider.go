// Package provider is the contract for whoever makes machines. A provider knows nothing of Kubernetes.
package provider

import (
	"context"
	"net/netip"
	"time"

	"slipway/internal/progress"
)

// A Provider keeps the machines of one cluster, which it is told at construction.
// Every method can be killed at any moment and called again.
type Provider interface {
	// List finds the cluster's machines and changes nothing. With no cluster, the Fleet is zero.
	List(ctx context.Context) (Fleet, error)
	// Clusters names all that the provider has at its site, sorted.
	Clusters(ctx context.Context) ([]string, error)
	// Name returns a name for a new machine of the pool, one that is not taken.
	Name(pool string, taken func(name string) bool) string
	// HasBalancer reports whether Apply can make a load balancer.
	HasBalancer(ctx context.Context) (bool, error)
	// Apply makes or starts each wanted machine, and the network and balancer around them.
	// A preemptible machine that the cloud has no room for is no error, and is listed as Unavailable.
	// It removes no machine and no firewall rule, and returns before sshd answers.
	Apply(ctx context.Context, want Want) (Fleet, error)
	// Remove destroys one machine of the cluster with that UID. An absent one is no error.
	Remove(ctx context.Context, uid, name string) error
	// Destroy removes all that carries the UID. An absent cluster is no error.
	Destroy(ctx context.Context, uid string) error
}

// A Revoker is a Provider with a firewall.
type Revoker interface {
	// Revoke carries out the Revocations of the cluster with that UID.
	Revoke(ctx context.Context, uid string) error
}

// A Publisher is a Provider that learns its machines' SSH host keys as they boot.
type Publisher interface {
	// HostKeys returns them in authorized_keys form, or none with pending set while they may yet come.
	HostKeys(ctx context.Context, m Machine) (keys []string, pending bool)
}

// A Locator is a Provider whose clusters can be in one of several places.
type Locator interface {
	// Location says where it looks, such as "AWS account 123456789012, region eu-west-1".
	Location(ctx context.Context) (string, error)
}

// A Checker is a Provider that can foresee why Apply would fail.
type Checker interface {
	// Check asks the cloud about machines that are yet to be made. It changes nothing.
	Check(ctx context.Context, fresh []Wanted, withBalancer bool) Report
}

// An Issuer is a Provider whose Identity is a secret, and not a property of machines.
type Issuer interface {
	// Issue makes the Identity of the cluster with that UID, as a credential of the operator's with that secret.
	Issue(ctx context.Context, uid, secret string) error
}

// A Renderer is a Provider that works from templates.
type Renderer interface {
	// Templates returns, by file name, what Apply would send. Without a Want's UID it asks the cloud nothing.
	Templates(ctx context.Context, want Want) (map[string][]byte, error)
}

// Options are what the operator's machine brings to a cloud provider.
type Options struct {
	Home   string
	Getenv func(string) (string, bool)
	// Access says who may log in to a pool's new machines.
	Access   func(pool string) (Access, error)
	Progress progress.Reporter
	// Identity is what the control plane may do in the cloud, where the provider is to make it an identity.
	Identity Identity
}

// An Identity is a set of permissions, in a cloud's own terms.
type Identity struct {
	// Policy is a policy document of AWS's.
	Policy string
	// Grants are GCE's permissions, or OpenStack's roles.
	Grants []string
}

// Access is a login user with sudo, and the public keys that it trusts. The operator's own is the first.
type Access struct {
	User string   `json:"user"`
	Keys []string `json:"keys"`
	// Listed are the spec's, which Slipway can revoke later. They are for a first boot that never repeats.
	Listed []string `json:"listed,omitempty"`
}

// KeyMark ends each line of authorized_keys that Slipway may remove.
const KeyMark = " slipway-managed"

// A Fleet is what exists of a cluster.
type Fleet struct {
	UID      string
	Machines []Machine // sorted by name
	// Endpoint is the balancer's address, if the provider has one.
	Endpoint string
	// Balancer is what the balancer is serving now; it is zero when that is not running.
	Balancer Balancer
	// Repairs name what is broken around the machines, such as their network. Apply mends it.
	Repairs []string
	// Additions name what the spec newly asks for around them, such as a firewall rule. Apply adds it.
	Additions []string
	// Revocations name the firewall rules that the spec no longer has. They stay until Revoke.
	Revocations []string
	// Obstacles say why the provider cannot give what the spec asks for, each with its remedy.
	Obstacles []string
	// Unavailable are the preemptible machines that the cloud has had no room for, since this process began.
	Unavailable []Unavailable
	Cloud       Cloud
}

// Cloud is where a cluster is in its cloud, as software on its machines must be told. Each cloud fills in what it has.
type Cloud struct {
	// Loose is set for a cluster that lacks the defaults of firewall.strict.
	Loose bool

	Region string
	// Project is that of the machines, and NetworkProject that of their network.
	Project, NetworkProject string
	// Network and Subnet are the machines' own. ExternalNetwork is the one that public addresses come from.
	Network, Subnet, ExternalNetwork string
	// NodeTag is the network tag by which GCE's firewall rules select the nodes.
	NodeTag string
	// DiskType is one that the workers can attach.
	DiskType string

	// AuthURL is that of OpenStack's identity service, and CA the certificates that it is checked against.
	AuthURL, CA string
	// Operator is the ID of the user who is logged in.
	Operator string
	// Credential is the name under which Issue makes one. Issued is set if the operator has one of that name.
	Credential string
	Issued     bool
	// HasBalancers is set if the cloud has load balancers, and BalancerProvider says which of Octavia's.
	HasBalancers     bool
	BalancerProvider string
	// ZonedDisks is set if the block storage has a zone of the same name as each machine's.
	ZonedDisks bool
}

// A Machine is one host, as its provider sees it.
type Machine struct {
	Name  string
	Pool  string
	State State
	// Address is where SSH connects; InternalAddress, if valid, is what other hosts use.
	Address         string
	InternalAddress netip.Addr
	// Addresses are those that the provider gave it on isolated networks.
	Addresses map[string]netip.Addr
	// ID is set by a cloud, whose addresses pass from machine to machine. Host keys are pinned under it.
	ID      string
	Created time.Time
	// Zone and Type are set by a cloud too.
	Zone, Type string
	// DataDisk has shell patterns for the device of its data volume.
	DataDisk string
	// Bastion is set on a cloud machine through which alone the others admit SSH.
	Bastion bool
	// Outdated says how its pool's settings have changed since it was made.
	Outdated []string
	// Vars and Groups are what the old inventory script of its provider gave it.
	Vars   map[string]any
	Groups []string
	// Login is set by a provider that chose the credentials itself.
	Login Login
}

// Login is how a provider's machine is entered.
type Login struct {
	User     string
	KeyFile  string
	HostKeys []string // in authorized_keys form
	// Jump is the host that its network is behind, in ProxyJump's syntax.
	Jump string
}

// State says whether a machine can be logged in to.
type State string

// The states of a machine.
const (
	Running State = "running"
	// Stopped covers a machine that is half made as well: Apply brings either up.
	Stopped State = "stopped"
)

// Want is the set of machines that should run.
type Want struct {
	// UID stamps all that is made. Apply refuses a cluster of this name that has another.
	UID      string
	Machines []Wanted
	Balancer Balancer
}

// Wanted is one machine that should run.
type Wanted struct {
	Name string
	Pool string
}

// A Balancer spreads TCP connections over machines, and drops the sessions of one that fails its check.
type Balancer struct {
	Port int `json:"port"`
	// CheckPath is fetched over TLS from each member's Port, and must give 200.
	CheckPath string   `json:"checkPath"`
	Members   []string `json:"members"` // machine names, sorted
}
