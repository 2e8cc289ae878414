package render

import (
	"bytes"
	"net/netip"

	"slipway/internal/desired"
	"slipway/internal/ports"
	"slipway/internal/spec"
)

// apiProxy is how a node reaches whichever API server is healthy.
func apiProxy(h *host) {
	u := h.unit("kube-api-proxy", desired.NodeAgents, "Load balancer on loopback for the Kubernetes API")
	u.Health = local("https", ports.APIProxy, "/readyz")
	u.protect()
	u.haproxy(loopback(ports.APIProxy))
}

// haproxy finishes a unit that balances the API servers on one address.
// Its files are under /etc/haproxy, where SELinux lets HAProxy read.
func (u *unit) haproxy(bind string) {
	h := u.h
	h.needs("haproxy")
	ca := authority("/etc/haproxy/slipway-ca.crt", h.c.ca.Cluster.Chains)
	type server struct {
		Name    string
		Address netip.AddrPort
	}
	var servers []server
	for _, s := range h.c.With(spec.ControlPlane) {
		address := s.Internal
		if network := h.c.Spec.ServiceNetworks.API; h.Joins(network) {
			address = s.On(network)
		}
		servers = append(servers, server{s.Node, netip.AddrPortFrom(address, uint16(h.c.Spec.API.Port))})
	}
	// The first release's limits need HAProxy 2.6. A host on which they have worked keeps them, and so is left alone.
	file := "/etc/haproxy/" + u.Name + ".cfg"
	hasFirstLimits := bytes.Contains(h.Facts.Files[file].Content, []byte("fd-hard-limit"))
	firstLimits := h.c.AsFirstRelease || hasFirstLimits && h.Facts.Units[u.Name].Applied != ""
	config := u.reads(public(file, h.template("haproxy.cfg", struct {
		Bind, CA       string
		Servers        []server
		MaxConnections int64
		FirstLimits    bool
	}{bind, u.reads(ca), servers, h.maxConnections(), firstLimits})))
	u.Type, u.Reloads = "notify", true
	u.Service = append(u.Service, "ExecReload=haproxy -c -q -f "+config, "ExecReload=kill -USR2 $MAINPID", "KillMode=mixed", "SuccessExitStatus=143")
	u.finish("haproxy -Ws -f " + config)
}

// maxConnections fits HAProxy into its unit's limit on open files, above which it would refuse to start.
func (h *host) maxConnections() int64 {
	const wanted, filesEach, otherFiles = 20000, 2, 500
	if h.Facts.CanRaiseLimits || h.Facts.OpenFiles == 0 {
		return wanted
	}
	return min(wanted, (h.Facts.OpenFiles-otherFiles)/filesEach)
}
