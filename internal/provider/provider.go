// Package provider is the contract for whoever makes machines. A provider knows nothing of Kubernetes.
package provider

import (
	"context"
	"net/netip"
)

// A Provider keeps the machines of one cluster, which it is told at construction.
// Every method can be killed at any moment and called again.
type Provider interface {
	// List finds the cluster's machines and changes nothing. With no cluster, the Fleet is zero.
	List(ctx context.Context) (Fleet, error)
	// Name returns a name for a new machine of the pool, one that is not taken.
	Name(pool string, taken func(name string) bool) string
	// Apply makes or starts each wanted machine, and the network and balancer around them.
	// It removes nothing, and returns before sshd answers.
	Apply(ctx context.Context, want Want) (Fleet, error)
	// Remove destroys one machine of the cluster with that UID. An absent one is no error.
	Remove(ctx context.Context, uid, name string) error
	// Destroy removes all that carries the UID. An absent cluster is no error.
	Destroy(ctx context.Context, uid string) error
}

// A Fleet is what exists of a cluster.
type Fleet struct {
	UID      string
	Machines []Machine // sorted by name
	// Endpoint is the balancer's address, if the provider has one.
	Endpoint string
	// Balancer is what the balancer is serving now; it is zero when that is not running.
	Balancer Balancer
	// Repairs name what is missing around the machines, such as their network. Apply mends it.
	Repairs []string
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
	// Login is set by a provider that chose the credentials itself.
	Login Login
}

// Login is how a provider's machine is entered.
type Login struct {
	User     string
	KeyFile  string
	HostKeys []string // in authorized_keys form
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
	Port int
	// CheckPath is fetched over TLS from each member's Port, and must give 200.
	CheckPath string
	Members   []string // machine names, sorted
}
