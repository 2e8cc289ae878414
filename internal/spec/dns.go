package spec

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// maxUpstreams is the limit of CoreDNS's forward plugin.
const maxUpstreams = 15

// ClusterDNS configures CoreDNS.
type ClusterDNS struct {
	// The name servers for names outside the cluster, each as `ADDRESS` or `ADDRESS:PORT`.
	// Unset, they are those of the node that a CoreDNS pod runs on.
	Upstreams []string `yaml:"upstreams,omitempty" check:"nameServer" merge:"replace"`
	// For each zone, such as `corp.example.com`, the name servers that answer for it.
	StubZones map[Zone][]string `yaml:"stubZones,omitempty" keys:"zone" check:"nameServer"`
	// Corefile lines to add to the server block that answers all other names, such as `log` or `rewrite`.
	Plugins string `yaml:"plugins,omitempty"`
	// Corefile text to add after that block: whole server blocks of your own.
	Corefile string `yaml:"corefile,omitempty"`
}

// Zone is a DNS zone as the user wrote it.
type Zone string

// Name returns the zone in lower case, and without a closing dot.
func (z Zone) Name() string { return strings.ToLower(strings.TrimSuffix(string(z), ".")) }

// ParseNameServer reads an IP address with or without a port, which is then 53.
func ParseNameServer(text string) (netip.AddrPort, error) {
	server, err := netip.ParseAddrPort(text)
	if address, bare := netip.ParseAddr(text); bare == nil {
		server, err = netip.AddrPortFrom(address, 53), nil
	}
	address := server.Addr()
	switch {
	case err != nil || server.Port() == 0 || address.Zone() != "":
		return server, fmt.Errorf("%s is not a name server; write an IP address, with or without a port", quote(text))
	case address.IsLoopback() || address.IsUnspecified():
		return server, fmt.Errorf("%s would be CoreDNS's own pod; name a server that pods can reach", quote(text))
	}
	return server, nil
}

func (v validator) checkDNS() {
	dns := v.Services.DNS
	isConfigured := len(dns.Upstreams)+len(dns.StubZones)+len(dns.Plugins)+len(dns.Corefile) > 0
	if isConfigured && !v.Kubernetes.RunsCoreDNS() {
		v.fail(keyPath{"services", "dns"}, "this configures Slipway's CoreDNS, and kubernetes.coreDNS is false; "+
			"remove one of the two")
	}
	v.checkNameServers(keyPath{"services", "dns", "upstreams"}, dns.Upstreams)
	written := map[string]Zone{}
	for _, zone := range slices.Sorted(maps.Keys(dns.StubZones)) {
		at := keyPath{"services", "dns", "stubZones", string(zone)}
		v.checkNameServers(at, dns.StubZones[zone])
		switch {
		case len(dns.StubZones[zone]) == 0:
			v.fail(at, "list at least one name server")
		case written[zone.Name()] != "":
			v.fail(at, "this is the same zone as %s; keep one", written[zone.Name()])
		case zone.Name() == v.Kubernetes.DNSDomain || zone.Name() == "svc."+v.Kubernetes.DNSDomain:
			v.fail(at, "this is the cluster's own zone, and no Service's name would resolve; remove it")
		}
		written[zone.Name()] = zone
	}
}

func (v validator) checkNameServers(at keyPath, upstreams []string) {
	if len(upstreams) > maxUpstreams {
		v.fail(at, "CoreDNS takes at most %d servers; remove some", maxUpstreams)
	}
	own := v.Kubernetes.DNSServiceIP()
	if slices.ContainsFunc(upstreams, func(text string) bool {
		server, err := ParseNameServer(text)
		return err == nil && server.Addr() == own
	}) {
		v.fail(at, "%s is the cluster's own DNS Service, which would ask itself; remove it", own)
	}
}
