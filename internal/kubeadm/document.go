package kubeadm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/release"
	"slipway/internal/spec"
)

// A document is cluster.yaml as it is printed. The spec's own types would write their empty addresses out.
type document struct {
	APIVersion string        `yaml:"apiVersion"`
	Kind       string        `yaml:"kind"`
	Name       string        `yaml:"name"`
	Provider   spec.Provider `yaml:"provider,flow"`
	Protect    bool          `yaml:"protect,omitempty"`
	Kubernetes struct {
		Version         string          `yaml:"version,omitempty"`
		PodNetwork      spec.PodNetwork `yaml:"podNetwork,omitempty"`
		KubeProxy       *bool           `yaml:"kubeProxy,omitempty"`
		CoreDNS         *bool           `yaml:"coreDNS,omitempty"`
		PodCIDR         string          `yaml:"podCIDR,omitempty"`
		NodePrefix      int             `yaml:"nodePrefix,omitempty"`
		ServiceCIDR     string          `yaml:"serviceCIDR,omitempty"`
		PodIPv6CIDR     string          `yaml:"podIPv6CIDR,omitempty"`
		ServiceIPv6CIDR string          `yaml:"serviceIPv6CIDR,omitempty"`
		DNSDomain       string          `yaml:"dnsDomain,omitempty"`
	} `yaml:"kubernetes,omitempty"`
	API struct {
		Port       int      `yaml:"port,omitempty"`
		PublicName string   `yaml:"publicName,omitempty"`
		ExtraNames []string `yaml:"extraNames,omitempty"`
	} `yaml:"api,omitempty"`
	SSH      spec.SSH              `yaml:"ssh,omitempty"`
	Settings Settings              `yaml:"settings,omitempty"`
	Pools    map[string]*poolEntry `yaml:"pools"`
	Hosts    map[string]*hostEntry `yaml:"hosts"`
}

type poolEntry struct {
	Roles    []spec.Role `yaml:"roles,flow"`
	Settings Settings    `yaml:"settings,omitempty"`
}

type hostEntry struct {
	Pool            string            `yaml:"pool"`
	Address         string            `yaml:"address,omitempty"`
	InternalAddress string            `yaml:"internalAddress,omitempty"`
	NodeName        string            `yaml:"nodeName,omitempty"`
	Labels          map[string]string `yaml:"labels,omitempty"`
	Taints          []string          `yaml:"taints,omitempty"`
	Schedulable     bool              `yaml:"schedulable,omitempty"`
	SSH             spec.SSH          `yaml:"ssh,omitempty"`
	Settings        Settings          `yaml:"settings,omitempty"`
}

// MarshalYAML writes the settings as a tree.
func (s Settings) MarshalYAML() (any, error) { return s.tree(), nil }

// Logins say how the operator reaches a cluster's hosts.
type Logins struct {
	Cluster string
	SSH     spec.SSH
	Hosts   map[string]Login
}

// A Login is the way to one host. Its SSH has only what differs from the cluster's.
type Login struct {
	Address string
	SSH     spec.SSH
}

func (l Logins) document() *document {
	return &document{
		APIVersion: spec.APIVersion, Kind: "Cluster", Name: l.Cluster,
		Provider: spec.Provider{SSH: &spec.SSHProvider{}},
		SSH:      l.SSH, Settings: Settings{}, Pools: map[string]*poolEntry{}, Hosts: map[string]*hostEntry{},
	}
}

// Spec returns one that only serves to log in. It calls the first host the control plane, and all others workers.
func (l Logins) Spec(first string) ([]byte, error) {
	d := l.document()
	d.Pools["first"] = &poolEntry{Roles: []spec.Role{spec.ControlPlane, spec.Etcd}}
	d.Pools["others"] = &poolEntry{Roles: []spec.Role{spec.Worker}}
	for name, login := range l.Hosts {
		d.Hosts[name] = &hostEntry{Pool: "others", Address: login.Address, SSH: login.SSH}
	}
	d.Hosts[first].Pool = "first"
	return d.encode()
}

// Spec returns the cluster.yaml under which the cluster stays as it is.
func (c *Cluster) Spec(logins Logins) ([]byte, error) {
	d, n := logins.document(), c.Network
	d.Protect = true
	k := &d.Kubernetes
	k.Version = c.Versions[release.Kubelet]
	k.PodNetwork, k.KubeProxy, k.CoreDNS = spec.NoNetwork, new(false), new(false)
	k.PodCIDR, k.PodIPv6CIDR, k.NodePrefix = textOf(n.PodCIDR), textOf(n.PodIPv6CIDR), c.nodePrefix()
	k.ServiceCIDR, k.ServiceIPv6CIDR, k.DNSDomain = textOf(n.ServiceCIDR), textOf(n.ServiceIPv6CIDR), n.DNSDomain
	d.API.Port, d.API.PublicName, d.API.ExtraNames = c.APIPort, c.Endpoint, c.Names
	for _, m := range c.Members {
		d.Pools[m.pool()] = &poolEntry{Roles: m.Roles, Settings: Settings{}}
		d.Hosts[m.Name] = m.entry(logins.Hosts[m.Name])
	}
	d.placeSettings(slices.DeleteFunc(slices.Clone(c.Members), func(m *Member) bool { return m.Settings == nil }))
	return d.encode()
}

// HasPodRanges reports whether any Node has one. If none has, the spec is free to choose their size.
func (c *Cluster) HasPodRanges() bool {
	return slices.ContainsFunc(c.Members, func(m *Member) bool { return m.PodCIDR.IsValid() })
}

// nodePrefix is the Nodes' own, or else one that leaves room for twice as many.
func (c *Cluster) nodePrefix() int {
	const usual, longest, usualRange = 24, 28, 16
	prefix, rangeBits := cmp.Or(c.Network.NodePrefix, usual), usualRange
	if c.Network.PodCIDR.IsValid() {
		rangeBits = c.Network.PodCIDR.Bits()
	}
	for !c.HasPodRanges() && prefix < longest && 1<<max(0, prefix-rangeBits) < 2*len(c.Members) {
		prefix++
	}
	return prefix
}

func (m *Member) pool() string {
	switch {
	case m.Is(spec.ControlPlane) && m.Is(spec.Etcd):
		return "control-plane"
	case m.Is(spec.ControlPlane):
		return "api"
	case m.Is(spec.Worker) && m.Is(spec.Etcd):
		return "worker-etcd"
	}
	return string(m.Roles[0])
}

func (m *Member) entry(login Login) *hostEntry {
	entry := &hostEntry{
		Pool: m.pool(), Address: cmp.Or(login.Address, textOf(m.Internal)), NodeName: m.NodeName, SSH: login.SSH,
		Labels: m.Labels, Taints: m.Taints, Schedulable: m.Schedulable, Settings: Settings{},
	}
	if entry.Address != textOf(m.Internal) {
		entry.InternalAddress = textOf(m.Internal)
	}
	return entry
}

func textOf[T netip.Addr | netip.Prefix](value T) string {
	var unset T
	if value == unset {
		return ""
	}
	return fmt.Sprint(value)
}

// placeSettings puts each at the widest level that gives every host its own, so that a new host gets it too.
func (d *document) placeSettings(members []*Member) {
	all := Settings{}
	for _, m := range members {
		maps.Copy(all, m.Settings)
	}
	for k, example := range all {
		readers := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return !m.reads(k, example) })
		if share(readers, k) {
			d.Settings[k] = example
			continue
		}
		for name, pool := range d.Pools {
			inPool := slices.DeleteFunc(slices.Clone(readers), func(m *Member) bool { return m.pool() != name })
			if share(inPool, k) {
				pool.Settings[k] = inPool[0].Settings[k]
				continue
			}
			for _, m := range inPool {
				if value, isSet := m.Settings[k]; isSet {
					d.Hosts[m.Name].Settings[k] = value
				}
			}
		}
	}
}

// reads reports whether a setting would have any effect on the host.
func (m *Member) reads(k key, value any) bool {
	file, isFile := value.(spec.File)
	runs := func(c *component, roles ...spec.Role) bool {
		return m.Is(roles...) && (k.parts()[0] == c.section || slices.Contains(file.Restarts, spec.Unit(c.unit)))
	}
	_, hasIt := m.Settings[k]
	return hasIt || isFile && len(file.Restarts) == 0 || runs(etcd, spec.Etcd) ||
		runs(apiServer, spec.ControlPlane) || runs(controllerManager, spec.ControlPlane) ||
		runs(scheduler, spec.ControlPlane) ||
		runs(kubelet, spec.ControlPlane, spec.Worker) || runs(containerd, spec.ControlPlane, spec.Worker)
}

// share reports whether some hosts all have one value of a setting, which would fit a new host as well.
func share(members []*Member, k key) bool {
	if len(members) == 0 {
		return false
	}
	first := members[0].Settings[k]
	differs := func(m *Member) bool { return !reflect.DeepEqual(m.Settings[k], first) }
	isItsOwn := strings.HasSuffix(k.String(), "provider-id") || strings.HasSuffix(k.String(), "providerID") ||
		slices.ContainsFunc(members[0].ownWords, func(word string) bool {
			return strings.Contains(fmt.Sprint(first), word)
		})
	return first != nil && !slices.ContainsFunc(members, differs) && (len(members) > 1 || !isItsOwn)
}

func (d *document) encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(d), encoder.Close())
	return out.Bytes(), err
}
