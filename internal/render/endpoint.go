package render

import (
	"net/netip"
	"slices"
	"strconv"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// loadBalancer is the API's front door for people outside.
func loadBalancer(h *host) {
	port := h.c.Spec.API.Port
	u := h.unit("kube-api-lb", desired.Edge, "Load balancer for the Kubernetes API")
	u.Health = local("https", port, "/readyz")
	u.protect()
	bind := "0.0.0.0:" + strconv.Itoa(port)
	if slices.ContainsFunc(h.Facts.Addresses, func(a facts.Address) bool { return a.Prefix.Addr().Is6() }) {
		bind = ":::" + strconv.Itoa(port) + " v4v6"
	}
	u.haproxy(bind)
}

// virtualAddress moves api.virtualAddress to a host whose own API port is ready.
func virtualAddress(h *host) {
	api, holders := h.c.Spec.API, h.c.VirtualAddressHolders()
	if !slices.Contains(holders, h.Host) {
		return
	}
	h.needs("keepalived")
	h.needs("curl")
	u := h.unit("kube-api-vip", desired.Edge, "Virtual address of the Kubernetes API")
	u.Health = "https://" + netip.AddrPortFrom(api.VirtualAddress, uint16(api.Port)).String() + "/readyz"
	u.Reloads = true
	u.Service = append(u.Service, "ExecReload=kill -HUP $MAINPID", "KillMode=mixed",
		"ProtectSystem=full") // or it leaves files under /etc/iproute2
	config := h.template("keepalived.conf", struct {
		*topology.Host
		spec.API
		Peers    []*topology.Host
		RouterID byte
	}{h.Host, api, slices.DeleteFunc(slices.Clone(holders), func(o *topology.Host) bool { return o == h.Host }),
		// Two clusters on one subnet have different addresses, and so nearly always different IDs.
		max(1, api.VirtualAddress.As4()[3])})
	u.run("keepalived", flags{
		"use-file": u.reads(private("/etc/keepalived/kube-api-vip.conf", config)),
		"pid":      "/run/kube-api-vip.pid",
		"vrrp_pid": "/run/kube-api-vip-vrrp.pid",
	}, nil, "--dont-fork", "--vrrp")
}
