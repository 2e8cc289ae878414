package spec

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// CtlPlane names the network that every host is on.
const CtlPlane = "ctlplane"

const maxNetworks = 15

// Network is an isolated network.
type Network struct {
	// Its IPv4 or IPv6 range. For `ctlplane`, which only provider `ssh` takes, it picks each host's internal address.
	CIDR netip.Prefix `yaml:"cidr" required:"true" check:"ipRange"`
	// What stands for it in host names: `HOST.LABEL.DOMAIN`. Unset, it is the name in lower case, without underscores.
	Label string `yaml:"label,omitempty" check:"dnsLabel"`
}

// ServiceNetworks names a network for each kind of traffic. A host that is not on it uses its `ctlplane` address.
type ServiceNetworks struct {
	// Where Slipway logs in to a provider's machines that have no public address.
	SSH string `yaml:"ssh,omitempty"`
	// etcd's peers and clients. It cannot change later.
	Etcd string `yaml:"etcd,omitempty"`
	// From nodes and `lb` hosts to the API servers.
	API string `yaml:"api,omitempty"`
	// The Nodes' own addresses, where kubelets listen. IPv4 only.
	Kubelet string `yaml:"kubelet,omitempty"`
	// The pod overlay. IPv4 only.
	Overlay string `yaml:"overlay,omitempty"`
	// Host ports, such as the router's, and NodePorts. IPv6 takes dual-stack pods.
	Ingress string `yaml:"ingress,omitempty"`
	// NFS.
	Storage string `yaml:"storage,omitempty"`
	// The addresses that plain host names resolve to.
	Hostnames string `yaml:"hostnames,omitempty"`
}

// Isolated returns the names of the networks other than ctlplane, sorted.
func (c *Cluster) Isolated() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Networks)), func(name string) bool { return name == CtlPlane })
}

// Joined returns the isolated networks that a pool lists, sorted.
func (c *Cluster) Joined(pool string) []string {
	return slices.DeleteFunc(c.Isolated(), func(name string) bool { return !slices.Contains(c.Pools[pool].Networks, name) })
}

// Label returns what stands for a network in host names.
func (c *Cluster) Label(network string) string {
	return cmp.Or(c.Networks[network].Label, strings.ToLower(strings.ReplaceAll(network, "_", "")))
}

// DualStack reports whether pods and Services have IPv6 addresses too.
func (k Kubernetes) DualStack() bool { return k.PodIPv6CIDR.IsValid() }

func (v validator) checkNetworks() {
	if len(v.Networks) > maxNetworks {
		v.fail(keyPath{"networks"}, "there are %d networks; the limit is %d", len(v.Networks), maxNetworks)
		return
	}
	if own, ok := v.Networks[CtlPlane]; ok && (v.counted() || own.CIDR.Addr().Is6()) {
		v.fail(keyPath{"networks", CtlPlane}, "only provider ssh takes this, with an IPv4 range; for others, set the provider's subnet")
	}
	labels := map[string]string{}
	for _, name := range v.Isolated() {
		label, cidr := v.Label(name), v.Networks[name].CIDR
		if other, taken := labels[label]; taken {
			v.fail(keyPath{"networks", name}, "network %s has the label %s too; set label on one of them", other, label)
		} else if err := dnsLabel(label); err != nil {
			v.fail(keyPath{"networks", name}, "%v, or set label", err)
		}
		if labels[label] = name; cidr.IsValid() && (!cidr.Addr().IsGlobalUnicast() || cidr.Addr().BitLen()-cidr.Bits() < 3) {
			v.fail(keyPath{"networks", name, "cidr"}, "%s cannot hold hosts; use a unicast range of 8 addresses or more", cidr)
		}
	}
	known := append(v.Isolated(), CtlPlane)
	for _, pool := range slices.Sorted(maps.Keys(v.Pools)) {
		for _, name := range v.Pools[pool].Networks {
			if err := oneOf(name, known); err != nil {
				v.fail(keyPath{"pools", pool, "networks"}, "%v", err)
			}
		}
	}
	if services := v.tree.get("serviceNetworks"); services != nil {
		for _, key := range services.keys {
			v.checkServiceNetwork(key, services.fields[key].text, known)
		}
	}
	v.checkDualStack()
	v.checkReferences(known)
}

func (v validator) checkServiceNetwork(key, name string, known []string) {
	at, is6 := keyPath{"serviceNetworks", key}, v.Networks[name].CIDR.Addr().Is6()
	switch err := oneOf(name, known); {
	case name == "":
	case err != nil:
		v.fail(at, "%v", err)
	case is6 && (key == "kubelet" || key == "overlay"):
		v.fail(at, "%s is an IPv6 network, and IPv4 pods need this on an IPv4 one; choose another", name)
	case is6 && key == "ingress" && !v.Kubernetes.DualStack():
		v.fail(at, "%s is an IPv6 network, which only dual-stack pods can serve; set kubernetes.podIPv6CIDR, or choose another", name)
	}
}

func (v validator) checkDualStack() {
	k, at := v.Kubernetes, keyPath{"kubernetes", "podIPv6CIDR"}
	switch widest := 64 - (k.NodePrefix - k.PodCIDR.Bits()); {
	case k.DualStack() != k.ServiceIPv6CIDR.IsValid():
		v.fail(keyPath{"kubernetes"}, "podIPv6CIDR and serviceIPv6CIDR go together; set both, or neither")
	case !k.DualStack():
	case k.PodIPv6CIDR.Bits() > widest:
		v.fail(at, "%s has fewer /64s than podCIDR has room for nodes; use a /%d or wider", k.PodIPv6CIDR, widest)
	case k.ServiceIPv6CIDR.Bits() < 108:
		v.fail(keyPath{"kubernetes", "serviceIPv6CIDR"}, "%s is too wide for Kubernetes; use a /108 or narrower", k.ServiceIPv6CIDR)
	case k.PodNetwork == Multitenant:
		v.fail(at, "a multitenant pod network keeps only IPv4 apart; use flat with NetworkPolicy, or drop the IPv6 ranges")
	}
}
