// Package ports is the one table of who talks to whom, behind every firewall and port check.
package ports

import (
	"slices"

	"slipway/internal/spec"
)

// The fixed ports. The API's own is in the spec.
const (
	HTTP              = 80
	HTTPS             = 443
	NFS               = 2049
	EtcdClient        = 2379
	EtcdPeer          = 2380
	EtcdHealth        = 2381
	APIProxy          = 6444
	VXLAN             = 8472
	KubeletHealth     = 10248
	KubeProxyMetrics  = 10249
	Kubelet           = 10250
	KubeProxyHealth   = 10256
	ControllerManager = 10257
	Scheduler         = 10259
	KubeRouterHealth  = 20244
	FirstNodePort     = 30000
	LastNodePort      = 32767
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
	// Shared is set when the host's own service may be listening there already.
	Shared bool
}

// NodeRoles are the roles whose hosts run a kubelet.
func NodeRoles() []spec.Role { return []spec.Role{spec.ControlPlane, spec.Worker, spec.Infra} }

// Table returns every rule of a cluster.
func Table(c *spec.Cluster) []Rule {
	nodes := NodeRoles()
	control := []spec.Role{spec.ControlPlane}
	etcd := []spec.Role{spec.Etcd}
	tcp := func(name string, port int, to, from []spec.Role) Rule {
		return Rule{Name: name, Protocol: TCP, First: port, Last: port, To: to, From: from}
	}
	rules := []Rule{
		{Name: "kube-apiserver", Protocol: TCP, First: c.API.Port, Last: c.API.Port, To: []spec.Role{spec.ControlPlane, spec.LB}, Public: true},
		tcp("etcd clients", EtcdClient, etcd, []spec.Role{spec.ControlPlane, spec.Etcd}),
		tcp("etcd peers", EtcdPeer, etcd, etcd),
		tcp("etcd health", EtcdHealth, etcd, nil),
		tcp("kube-controller-manager", ControllerManager, control, nil),
		tcp("kube-scheduler", Scheduler, control, nil),
		tcp("kubelet", Kubelet, nodes, nodes),
		tcp("kubelet health", KubeletHealth, nodes, nil),
		tcp("the API proxy", APIProxy, nodes, nil),
		tcp("kube-proxy health", KubeProxyHealth, nodes, nil),
		tcp("kube-proxy metrics", KubeProxyMetrics, nodes, nil),
		tcp("kube-router health", KubeRouterHealth, nodes, nil),
		{Name: "pod overlay", Protocol: UDP, First: VXLAN, Last: VXLAN, To: nodes, From: nodes},
		{Name: "NodePorts", Protocol: TCP, First: FirstNodePort, Last: LastNodePort, To: nodes, Public: true},
		{Name: "NodePorts", Protocol: UDP, First: FirstNodePort, Last: LastNodePort, To: nodes, Public: true},
	}
	if c.Services.Router != nil {
		// Its pods' host ports are forwarded, not listened on, but a cloud's firewall must let them in.
		for _, port := range []int{HTTP, HTTPS} {
			rules = append(rules, Rule{Name: "the router", Protocol: TCP, First: port, Last: port, To: routerRoles(c), Public: true})
		}
	}
	if len(c.Services.Persistent()) > 0 {
		rules = append(rules, Rule{Name: "NFS", Protocol: TCP, First: NFS, Last: NFS, To: []spec.Role{spec.NFS}, From: nodes, Shared: true})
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
