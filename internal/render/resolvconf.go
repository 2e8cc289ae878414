package render

import (
	"net/netip"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/spec"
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
