// Package record is what a cluster remembers of itself, and the lock that gives it one writer.
package record

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"slipway/internal/spec"
)

// Format is the version of the record and the stamp that this Slipway writes.
const Format = 1

// A Record holds what no spec can tell. Every control-plane host keeps a copy.
type Record struct {
	Format int `json:"format"`
	// Serial grows with every write; Written breaks a tie with a write that reached only a minority.
	Serial  int64     `json:"serial"`
	Written time.Time `json:"written"`

	UID        string      `json:"uid"`
	Name       string      `json:"name"`
	Source     spec.Source `json:"source"`
	Kubernetes string      `json:"kubernetes"`
	Network    Network     `json:"network"`
	// Endpoint is the API's outside name or address, without a port.
	Endpoint string `json:"endpoint"`
	APIPort  int    `json:"apiPort"`
	// DNSPort is 53 once every CoreDNS pod listens there. A record without it is of a cluster that began on 5353.
	DNSPort int `json:"dnsPort,omitempty"`
	// SizedFor is the number of nodes for which etcd and the API servers have their limits. It never falls.
	SizedFor int `json:"sizedFor,omitempty"`

	Hosts    map[string]Host `json:"hosts"`
	Etcd     Etcd            `json:"etcd"`
	Keys     Keys            `json:"keys"`
	Software []Software      `json:"software"`
	// Objects are the Kubernetes objects that Slipway applied, and so may prune.
	Objects []Object `json:"objects"`
	// Charts are the Helm releases that Slipway installed.
	Charts []Chart `json:"charts,omitempty"`
	// Protected makes `down` and `restore` refuse.
	Protected bool `json:"protected,omitempty"`
	// Adoption is set for a cluster that kubeadm made.
	Adoption *Adoption `json:"adoption,omitempty"`
	// Restore is set from the first change of a restore until its end.
	Restore *Restore `json:"restore,omitempty"`
	History []Run    `json:"history,omitempty"`
	// Spec is the merged YAML of the last run that changed something. Its secrets are references.
	Spec string `json:"spec,omitempty"`
}

// A Restore is how far one has come.
type Restore struct {
	// Loaded is set once every etcd host has the backup's data. From then on any run can finish it.
	Loaded bool `json:"loaded"`
}

// Loading reports whether etcd's data is still to be replaced.
func (r *Record) Loading() bool { return r != nil && r.Restore != nil && !r.Restore.Loaded }

// Network is the part of the spec that cannot change once pods and Services have addresses.
type Network struct {
	PodCIDR     netip.Prefix `json:"podCIDR"`
	NodePrefix  int          `json:"nodePrefix"`
	ServiceCIDR netip.Prefix `json:"serviceCIDR"`
	DNSDomain   string       `json:"dnsDomain"`
	// The IPv6 ranges are set in a dual-stack cluster.
	PodIPv6CIDR     netip.Prefix `json:"podIPv6CIDR,omitzero"`
	ServiceIPv6CIDR netip.Prefix `json:"serviceIPv6CIDR,omitzero"`
	// OwnCNI is set when the user brings the pod network.
	OwnCNI bool `json:"ownCNI,omitempty"`
}

// A Host is what is needed of a host while it does not answer, or after it has left the spec.
type Host struct {
	Pool        string       `json:"pool"`
	Roles       []spec.Role  `json:"roles"`
	NodeName    string       `json:"nodeName"`
	Internal    netip.Addr   `json:"internal"`
	Public      string       `json:"public"`
	PodCIDR     netip.Prefix `json:"podCIDR,omitzero"`
	Preemptible bool         `json:"preemptible,omitempty"`
	// Addresses has one for each network that the host is on, and Peer is its etcd member's.
	Addresses spec.Addresses `json:"addresses,omitempty"`
	Peer      netip.Addr     `json:"peer,omitzero"`
	// Retired marks a host on its way out, which no longer keeps the record or counts for the lock.
	Retired bool `json:"retired,omitempty"`
	// Login is how the last writer reached a host that no provider made.
	Login *Login `json:"login,omitempty"`
}

// Login holds no secret.
type Login struct {
	Address string `json:"address"`
	Port    int    `json:"port,omitempty"`
	User    string `json:"user,omitempty"`
	KeyFile string `json:"keyFile,omitempty"`
	Bastion string `json:"bastion,omitempty"`
}

// Etcd is the history of the etcd cluster.
type Etcd struct {
	// Founders are the hosts of the first member list.
	Founders []string `json:"founders"`
	// Members has each host's member ID. It is empty until the cluster has formed.
	Members map[string]uint64 `json:"members,omitempty"`
}

// Formed reports whether etcd has ever had a quorum, and so may hold data.
func (e Etcd) Formed() bool { return len(e.Members) > 0 }

// Parse reads a stored record.
func Parse(data []byte) (*Record, error) {
	r := new(Record)
	return r, decode("record", data, r)
}

// decode checks the format first, since a newer one may not fit these types.
func decode(what string, data []byte, into any) error {
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &head); err != nil || head.Format < 1 {
		return &DamagedError{What: what}
	}
	if head.Format > Format {
		return fmt.Errorf("its %s has format %d and this Slipway reads up to %d: use a newer Slipway", what, head.Format, Format)
	}
	if json.Unmarshal(data, into) != nil {
		return &DamagedError{What: what}
	}
	// Writing it back would lose what a newer Slipway has added.
	strict := json.NewDecoder(bytes.NewReader(data))
	if strict.DisallowUnknownFields(); strict.Decode(into) != nil {
		return fmt.Errorf("its %s has parts that this Slipway does not know: use a newer Slipway", what)
	}
	return nil
}

// A DamagedError is a stored file that cannot be read. It quotes nothing, since the file holds keys.
type DamagedError struct{ What string }

func (e *DamagedError) Error() string { return "its " + e.What + " is damaged" }

// Holders returns the hosts that should hold the record, sorted.
func (r *Record) Holders() []string {
	var names []string
	for name, h := range r.Hosts {
		if slices.Contains(h.Roles, spec.ControlPlane) && !h.Retired {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// NewerThan orders two copies of one cluster's record. Any copy is newer than none.
func (r *Record) NewerThan(other *Record) bool {
	if other == nil || r.Serial != other.Serial {
		return other == nil || r.Serial > other.Serial
	}
	return r.Written.After(other.Written)
}

// Clone returns a copy whose maps and lists can be changed.
func (r *Record) Clone() *Record {
	c := *r
	c.Hosts = maps.Clone(r.Hosts)
	c.Etcd.Members = maps.Clone(r.Etcd.Members)
	c.Software = slices.Clone(r.Software)
	c.Objects = slices.Clone(r.Objects)
	c.Charts = slices.Clone(r.Charts)
	return &c
}

// SameAs reports whether two records say the same of the cluster. It ignores what may
// differ between two operators of one cluster: the spec's text and their logins.
func (r *Record) SameAs(other *Record) bool {
	return other != nil && bytes.Equal(r.essence(), other.essence())
}

func (r *Record) essence() []byte {
	c := r.Clone()
	c.Serial, c.Written, c.Spec, c.History = 0, time.Time{}, "", nil
	for name, h := range c.Hosts {
		if h.Login != nil {
			h.Login = &Login{Address: h.Login.Address}
			c.Hosts[name] = h
		}
	}
	return encode(c)
}

// Encode returns the record as it is stored.
func (r *Record) Encode() []byte { return encode(r) }

// encode cannot fail: these types hold only text and numbers.
func encode(v any) []byte {
	data, _ := json.MarshalIndent(v, "", " ")
	return append(data, '\n')
}

// A Stamp marks a host as one cluster's.
type Stamp struct {
	Format  int    `json:"format"`
	UID     string `json:"uid"`
	Cluster string `json:"cluster"`
	Host    string `json:"host"`
}

// ParseStamp reads a stored stamp.
func ParseStamp(data []byte) (*Stamp, error) {
	s := new(Stamp)
	return s, decode("stamp", data, s)
}

// Stamp returns the stamp of one of the cluster's hosts, as it is stored.
func (r *Record) Stamp(host string) []byte {
	return encode(Stamp{Format: Format, UID: r.UID, Cluster: r.Name, Host: host})
}

// NetworkOf returns the fixed part of a spec.
func NetworkOf(k spec.Kubernetes) Network {
	return Network{PodCIDR: k.PodCIDR, NodePrefix: k.NodePrefix, ServiceCIDR: k.ServiceCIDR, DNSDomain: k.DNSDomain,
		PodIPv6CIDR: k.PodIPv6CIDR, ServiceIPv6CIDR: k.ServiceIPv6CIDR, OwnCNI: k.PodNetwork == spec.NoNetwork}
}

// Addresses returns each host's. A nil record has none.
func (r *Record) Addresses() map[string]spec.Addresses {
	all := map[string]spec.Addresses{}
	if r != nil {
		for name, h := range r.Hosts {
			all[name] = h.Addresses
		}
	}
	return all
}

// NewUID returns the identity of a new cluster.
func NewUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
