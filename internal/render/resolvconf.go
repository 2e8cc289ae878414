package render

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// podResolvConf returns the path of the file that the kubelet gives to CoreDNS, and to other pods that use their
// node's DNS. That is the host's own, which follows DHCP, unless pods could not use it as it is.
func (h *host) podResolvConf() string {
	servers := h.c.usableNameServers(h.Host)
	allUsable := len(servers) == len(h.Facts.NameServers)
	if len(servers) == 0 {
		// CoreDNS does not start on a node that gives it no server to forward to.
		servers = h.c.fallbackNameServers()
		allUsable = allUsable && len(servers) == 0
	}
	if allUsable {
		return h.Facts.ResolvConf
	}
	lines := []string{"# Managed by Slipway: " + h.Facts.ResolvConf + ", with only name servers that pods can use."}
	for _, server := range servers {
		lines = append(lines, "nameserver "+server.String())
	}
	lines = append(lines, h.Facts.ResolverOptions...)
	// The kubelet reads it anew for each pod, so a change needs no restart.
	return h.add(public(layout.KubernetesDir+"/resolv.conf", strings.Join(lines, "\n")+"\n"))
}

// fallbackNameServers are for a node without usable ones: those in the spec, or else another node's.
func (c *cluster) fallbackNameServers() []netip.Addr {
	upstreams := c.Spec.Services.DNS.Upstreams
	if len(upstreams) == 0 {
		return c.someNodesNameServers()
	}
	var servers []netip.Addr
	for _, text := range upstreams {
		server, _ := spec.ParseNameServer(text) // The spec has checked it.
		if server.Port() == ports.DNS {         // resolv.conf cannot name a port.
			servers = append(servers, server.Addr())
		}
	}
	return servers
}

// someNodesNameServers returns the name servers of the first node that has any which pods can use.
func (c *cluster) someNodesNameServers() []netip.Addr {
	for _, node := range c.nodes {
		if servers := c.usableNameServers(node); len(servers) > 0 {
			return servers
		}
	}
	return nil
}

// usableNameServers leaves out those of a node that would lead CoreDNS back to itself, or nowhere.
func (c *cluster) usableNameServers(h *topology.Host) []netip.Addr {
	if h.Facts == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h.Facts.NameServers), func(server netip.Addr) bool {
		return !facts.ReachableFromPods(server) || server == c.DNSServiceIP()
	})
}

// nameServersRevision changes with the servers that CoreDNS forwards to, and so replaces its pods.
// A pod keeps the resolv.conf that it started with.
func (c *cluster) nameServersRevision() string {
	if upstreams := c.Spec.Services.DNS.Upstreams; len(upstreams) > 0 {
		return c.revision(upstreams...)
	}
	var servers []string
	for _, node := range c.nodes {
		if node.Facts != nil {
			servers = append(servers, texts(node.Facts.NameServers)...)
		} else if live := c.liveNameServersRevision(); live != "" {
			return live // A node that does not answer still has its servers.
		}
	}
	slices.Sort(servers)
	return c.revision(slices.Compact(servers)...)
}

func (c *cluster) liveNameServersRevision() string {
	deployment := c.Live.Objects[coreDNSDeployment]
	if deployment == nil {
		return ""
	}
	annotations, _, _ := unstructured.NestedStringMap(deployment.Object, "spec", "template", "metadata", "annotations")
	return annotations["slipway/name-servers"]
}
