package world

import (
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/kubeadm"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// A World is all that was observed for one decision.
type World struct {
	Now time.Time
	Fleet
	// Machines are the provider's, the spec's own, and those that only the record still names.
	Machines []*Machine
	// Missing are the machines that the pools' counts ask for and the provider does not have.
	Missing []provider.Wanted
	// Readiness is what the cloud says of making them. Only a run that may make them asks.
	Readiness provider.Report
	// Bastion is the provider's machine that the others are reached through, if any.
	Bastion *Machine

	// Record is the newest copy on the control-plane hosts that answer. It is a known nil
	// only if all of them answer, and no host has a record of this cluster.
	Record Seen[*record.Record]
	// Etcd is etcd's member list. It is a known nil if the members that were asked rule a quorum out.
	Etcd Seen[[]facts.EtcdMember]
	API  Seen[facts.API]
	// Kubeadm is what another installer has set up. It is looked at only for an adoption, while there is no record.
	Kubeadm Seen[*kubeadm.Survey]

	// These cost more, and are observed only where a drain, an upgrade or a rotation may need them.
	Pods           Seen[[]*corev1.Pod]
	DeprecatedAPIs Seen[[]facts.DeprecatedAPI]
	// TokenSecrets are the Secrets that hold a long-lived service-account token.
	TokenSecrets Seen[[]record.Object]
	// CloudUse is what the cloud's controllers have made.
	CloudUse Seen[facts.CloudUse]
}

// A Fleet is what the provider has. It is zero for the user's own servers.
type Fleet struct {
	provider.Fleet
	// Location says where the provider looks, if it can be one of several places.
	Location string
	// HasProvider is false where no one makes machines.
	HasProvider bool
	// Balanced is set when the provider is to run a load balancer for the API.
	Balanced bool
}

// A Machine is one host, the way in, and what it reported.
type Machine struct {
	provider.Machine
	// UserProvided is how a machine that no provider made is reached.
	UserProvided *record.Login
	// Leaving is set when the spec no longer wants it.
	Leaving bool
	// Roles are those that the spec gives it.
	Roles  []spec.Role
	Target remote.Target

	Facts Seen[*facts.Host]
	// NoTunnel says why its ports cannot be reached through SSH, as every health check must.
	NoTunnel error
	// These say why its etcd member or its API server does not pass its health check.
	UnhealthyEtcd, UnhealthyAPI error
	// EtcdStatus is its member's, where the scope asks for that.
	EtcdStatus Seen[facts.EtcdStatus]
}

// Config returns the machine's settings. One of a pool that the spec has dropped has the cluster's, and no roles.
func (m *Machine) Config(cfg *spec.Config) (spec.HostConfig, error) {
	if _, inSpec := cfg.Pools[m.Pool]; inSpec {
		return cfg.Host(m.Name, m.Pool, "")
	}
	return spec.HostConfig{Name: m.Name, Host: spec.Host{Pool: m.Pool, Layer: cfg.Layer}}, nil
}

// KeyAlias is the name under which a cloud machine's host key is pinned, since its address passes to others.
func (m *Machine) KeyAlias() string {
	if m.ID == "" {
		return ""
	}
	return "slipway-" + m.ID
}

// Unit returns the state of a unit on a machine that answers.
func (m *Machine) Unit(name string) facts.Unit { return m.Facts.value.Units[name] }

// Is reports whether the spec gives the machine any of the roles.
func (m *Machine) Is(roles ...spec.Role) bool {
	return slices.ContainsFunc(roles, func(role spec.Role) bool { return slices.Contains(m.Roles, role) })
}

// Answers reports whether the machine gave its facts.
func (m *Machine) Answers() bool { return m != nil && m.Facts.Err() == nil }

// ErrForeignHost stands for the facts of a leaving host that is no longer this cluster's, and must not be touched.
var ErrForeignHost = errors.New("it does not carry this cluster's stamp")

// ErrBadCertificate is why a server that passes its own health check serves no one all the same.
var ErrBadCertificate = errors.New("no client accepts its certificate")

// Find returns the machine of that name, or nil.
func (w *World) Find(name string) *Machine {
	i := slices.IndexFunc(w.Machines, func(m *Machine) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	return w.Machines[i]
}

// Unreachable returns why each host that should stay gave no facts.
func (w *World) Unreachable() Causes {
	causes := Causes{}
	for _, m := range w.Machines {
		if err := m.Facts.Err(); err != nil && !m.Leaving {
			causes[m.Name] = err
		}
	}
	return causes
}

// MajorityAnswers reports whether most of a record's holders gave their facts. Only then is it surely the newest.
func (w *World) MajorityAnswers(r *record.Record) bool { return w.MostAnswer(r.Holders()) }

// MostAnswer reports whether more than half of some hosts gave their facts.
func (w *World) MostAnswer(names []string) bool {
	answering := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !w.Find(name).Answers() })
	return len(answering) > len(names)/2
}

// TopologyInput returns the machines as topology takes them. stored may be nil.
func (w *World) TopologyInput(cfg *spec.Config, stored *record.Record) topology.Input {
	in := topology.Input{Spec: cfg, Balancer: w.Endpoint, Cloud: w.Cloud}
	if stored != nil {
		in.Recorded = stored.Hosts
	}
	for _, m := range w.Machines {
		known, _ := m.Facts.Get() // A topology has nil for unknown facts.
		in.Machines = append(in.Machines,
			topology.Machine{Machine: m.Machine, UserProvided: m.UserProvided, Facts: known, Leaving: m.Leaving})
	}
	return in
}

// Endpoints are all that it takes to reach etcd and the API through the hosts' SSH connections.
type Endpoints struct {
	// Record has the keys and the API's port.
	Record    *record.Record
	Etcd, API []*Machine
}

// Endpoints returns the hosts that answer and have either role, in the spec or in the record.
func (w *World) Endpoints(r *record.Record) Endpoints {
	with := func(role spec.Role) []*Machine {
		var staying, leaving []*Machine
		for _, m := range w.Machines {
			switch {
			case !m.Answers():
			case m.Leaving && slices.Contains(r.Hosts[m.Name].Roles, role):
				leaving = append(leaving, m)
			case !m.Leaving && m.Is(role):
				staying = append(staying, m)
			}
		}
		return append(staying, leaving...)
	}
	return Endpoints{Record: r, Etcd: with(spec.Etcd), API: with(spec.ControlPlane)}
}

// Causes has an error for each of some hosts.
type Causes map[string]error

// Names returns the hosts, sorted.
func (c Causes) Names() []string { return slices.Sorted(maps.Keys(c)) }

// Join returns the errors as one, in the order of the names. It is nil if there are none.
func (c Causes) Join() error {
	var errs []error
	for _, name := range c.Names() {
		errs = append(errs, c[name])
	}
	return errors.Join(errs...)
}
