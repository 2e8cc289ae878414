package render

import (
	"fmt"
	"net/netip"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// nameServer serves the cluster's names to people outside. It answers for nothing else, so it is no open resolver.
func nameServer(h *host) {
	c := h.c
	var names strings.Builder
	for _, named := range c.Hosts {
		fmt.Fprintf(&names, "%s %s.%s\n", outsideAddress(named.Public, named), c.hostName(named), c.Zone())
	}
	fronts := c.With(spec.LB)
	if address, err := netip.ParseAddr(c.Endpoint); err == nil && (len(fronts) == 0 || c.Spec.API.VirtualAddress.IsValid()) {
		fmt.Fprintf(&names, "%s api.%s\n", address, c.Zone())
	} else {
		for _, lb := range fronts {
			fmt.Fprintf(&names, "%s api.%s\n", outsideAddress(lb.Public, lb), c.Zone())
		}
	}
	data := struct {
		Zone, Apps, Names string
		Listen            netip.Addr
		Routers           []netip.Addr
	}{Zone: c.Zone(), Listen: h.Internal}
	if c.Spec.Services.Router != nil {
		data.Apps = Subdomain(&c.Spec.Cluster)
		for _, node := range c.places[routerName].Hosts {
			data.Routers = append(data.Routers, outsideAddress(c.Front(node), node))
		}
	}
	u := h.unit("slipway-dns", desired.Edge, "Name server for the cluster's hosts and apps")
	u.Health, u.Reloads = local("http", 8053, "/health"), true
	u.Service = append(u.Service, "ExecReload=kill -USR1 $MAINPID", "User=nobody", "AmbientCapabilities=CAP_NET_BIND_SERVICE", "NoNewPrivileges=yes")
	data.Names = u.reads(public("/etc/slipway/dns-names", names.String()))
	u.run(u.program(release.NameServer, "coredns"), flags{"conf": u.reads(public("/etc/slipway/Corefile", h.template("Corefile", data)))}, nil)
}

// outsideAddress is the host's internal one where people outside know it by a name.
func outsideAddress(public string, h *topology.Host) netip.Addr {
	if address, err := netip.ParseAddr(public); err == nil {
		return address
	}
	return h.Internal
}
