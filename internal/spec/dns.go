package spec

import (
	"fmt"
	"net/netip"
	"slices"
)

// maxUpstreams is the limit of CoreDNS's forward plugin.
const maxUpstreams = 15

// ClusterDNS configures CoreDNS, which every cluster has.
type ClusterDNS struct {
	// The name servers for names outside the cluster, each as `ADDRESS` or `ADDRESS:PORT`.
	// Unset, they are those of the node that a CoreDNS pod runs on.
	Upstreams []string `yaml:"upstreams,omitempty" check:"nameServer" merge:"replace"`
}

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
	upstreams, at := v.Services.DNS.Upstreams, keyPath{"services", "dns", "upstreams"}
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
