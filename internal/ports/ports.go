// Package ports is the one table of who talks to whom, behind every firewall and port check.
package ports

import (
	"slices"

	"slipway/internal/spec"
)

// The fixed ports. The API's own is in the spec.
const (
	SSH               = 22
	DNS               = 53
	HTTP              = 80
	HTTPS             = 443
	NFS               = 2049
	EtcdClient        = 2379
	EtcdPeer          = 2380
	EtcdHealth        = 2381
	OldClusterDNS     = 5353 // CoreDNS's pods, in a cluster that has yet to move to 53
	APIProxy          = 6444
	MetalLBMembers    = 7946
	VXLAN             = 8472
	KubeletHealth     = 10248
	KubeProxyMetrics  = 10249
	Kubelet           = 10250
	KubeProxyHealth   = 10256
	ControllerManager = 10257
	Scheduler         = 10259
	Share             = 10270
	KubeRouterHealth  = 20244
	FirstNodePort     = 30000
	Registry          = 30500 // a NodePort, unless the spec names another
	LastNodePort      = 32767
)

// The names of the rules that a cloud's firewall treats apart.
const (
	APIServer  = "kube-apiserver"
	Overlay    = "pod overlay"
	NodePorts  = "NodePorts"
	Router     = "the router"
	NameServer = "DNS"
)

// Protocol is an IP protocol, by the name that firewalls use.
type Protocol string

// The protocols.
const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
)

// A Rule is one thing that hosts listen on.
type Rule struct {
	Name        string
	Protocol    Protocol
	First, Last int
	// To are the roles that listen.
	To []spec.Role
	// From are the roles that connect. With none, only the host itself does, unless Public.
	From   []spec.Role
	Public bool
	// Network is the one that carries it; empty is ctlplane.
	Network string
	// Shared is set when the host's own service may be listening there already.
	Shared bool
}

// NodeRoles are the roles whose hosts run a kubelet.
func NodeRoles() []spec.Role { return []spec.Role{spec.ControlPlane, spec.Worker, spec.Infra} }

// Sharers are the roles whose hosts hand programs to one another.
func Sharers() []spec.Role { return append(NodeRoles(), spec.Etcd) }

// Table returns every rule of a cluster.
func Table(c *spec.Cluster) []Rule {
	nodes := NodeRoles()
	control := []spec.Role{spec.ControlPlane}
	etcd := []spec.Role{spec.Etcd}
	on := c.ServiceNetworks
	tcp := func(name string, port int, to []spec.Role, network string, from ...spec.Role) Rule {
		return Rule{Name: name, Protocol: TCP, First: port, Last: port, To: to, From: from, Network: network}
	}
	metrics := func(name string, port int, to []spec.Role) Rule {
		if c.Kubernetes.ExposeMetrics {
			return tcp(name, port, to, on.Kubelet, nodes...)
		}
		return tcp(name, port, to, "")
	}
	rules := []Rule{
		{Name: APIServer, Protocol: TCP, First: c.API.Port, Last: c.API.Port, To: []spec.Role{spec.ControlPlane, spec.LB}, Public: true},
		tcp("etcd clients", EtcdClient, etcd, on.Etcd, spec.ControlPlane, spec.Etcd),
		tcp("etcd peers", EtcdPeer, etcd, on.Etcd, spec.Etcd),
		metrics("etcd health", EtcdHealth, etcd),
		metrics("kube-controller-manager", ControllerManager, control),
		metrics("kube-scheduler", Scheduler, control),
		tcp("kubelet", Kubelet, nodes, on.Kubelet, nodes...),
		tcp("kubelet health", KubeletHealth, nodes, ""),
		tcp("the API proxy", APIProxy, nodes, ""),
		tcp("kube-proxy health", KubeProxyHealth, nodes, ""),
		metrics("kube-proxy metrics", KubeProxyMetrics, nodes),
		tcp("kube-router health", KubeRouterHealth, nodes, ""),
		{Name: "programs, during a run", Protocol: TCP, First: Share, Last: Share, To: Sharers(), From: Sharers(), Shared: true},
		{Name: Overlay, Protocol: UDP, First: VXLAN, Last: VXLAN, To: nodes, From: nodes, Network: on.Overlay},
	}
	for _, protocol := range []Protocol{TCP, UDP} {
		rules = append(rules,
			Rule{Name: NodePorts, Protocol: protocol, First: FirstNodePort, Last: LastNodePort, To: nodes, Public: true, Network: on.Ingress},
			// A resolver's stub may have the port on loopback.
			Rule{Name: NameServer, Protocol: protocol, First: DNS, Last: DNS, To: []spec.Role{spec.DNS}, Public: true, Shared: true})
	}
	if c.Services.Router != nil {
		// Its pods' host ports are forwarded, not listened on, but a cloud's firewall must let them in.
		for _, port := range []int{HTTP, HTTPS} {
			rules = append(rules, Rule{Name: Router, Protocol: TCP, First: port, Last: port, To: routerRoles(c), Public: true, Network: on.Ingress})
		}
	}
	if c.Services.LoadBalancer != nil {
		// The speakers watch each other, and take over the addresses of one that goes silent.
		members := tcp("MetalLB's speakers", MetalLBMembers, nodes, on.Kubelet, nodes...)
		rules = append(rules, members)
		members.Protocol = UDP
		rules = append(rules, members)
	}
	if len(c.Services.Persistent()) > 0 {
		rules = append(rules, Rule{Name: "NFS", Protocol: TCP, First: NFS, Last: NFS, To: []spec.Role{spec.NFS}, From: nodes, Shared: true, Network: on.Storage})
	}
	return rules
}

func routerRoles(c *spec.Cluster) []spec.Role {
	for _, pool := range c.Pools {
		if slices.Contains(pool.Roles, spec.Infra) && len(c.Services.Router.Selector) == 0 {
			return []spec.Role{spec.Infra}
		}
	}
	return NodeRoles()
}

// For returns the rules that a host with these roles listens on.
func For(c *spec.Cluster, roles []spec.Role) []Rule {
	return slices.DeleteFunc(Table(c), func(r Rule) bool {
		return !slices.ContainsFunc(r.To, func(role spec.Role) bool { return slices.Contains(roles, role) })
	})
}
