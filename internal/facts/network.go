package facts

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

func (h *Host) readNetwork(s sections) {
	// One run of ip lists the links, then their addresses, and then the routes.
	mtu := map[string]int{}
	for _, row := range s.rows("network", 3) {
		isLink, isAddress := strings.HasPrefix(row[2], "<"), strings.HasPrefix(row[2], "inet")
		switch {
		case isLink:
			name, _, _ := strings.Cut(strings.TrimSuffix(row[1], ":"), "@")
			mtu[name] = int(number(after(row, "mtu"), 10))
		case isAddress && strings.HasSuffix(row[0], ":"):
			if prefix, ok := parsePrefix(after(row, row[2])); ok {
				h.Addresses = append(h.Addresses, Address{Prefix: prefix, Link: row[1], MTU: mtu[row[1]]})
			}
		case row[0] == "default" && slices.Contains(row, "table"):
			h.OtherDefaultRoute = true
		case row[0] == "default":
			h.DefaultLink = cmp.Or(h.DefaultLink, after(row, "dev"))
		default:
			if to, ok := parsePrefix(row[0]); ok {
				h.Routes = append(h.Routes, Route{To: to, Link: after(row, "dev")})
			}
		}
	}
	for _, row := range s.rows("listeners", 5) {
		listener := Listener{Protocol: row[0], Port: int(number(row[4][strings.LastIndex(row[4], ":")+1:], 10))}
		if quoted := strings.Split(strings.Join(row[5:], " "), `"`); len(quoted) > 1 {
			listener.Process = quoted[1]
		}
		h.Listeners = append(h.Listeners, listener)
	}
	h.AcceptsRA = s.set("accept-ra")
	h.readResolver(s)
}

// readResolver looks behind systemd-resolved's stub on the host's loopback, which pods cannot reach.
func (h *Host) readResolver(s sections) {
	rows, behindStub := s.rows("resolv", 2), s.rows("resolved", 2)
	servesPods := func(rows [][]string) bool { return slices.ContainsFunc(nameServers(rows), ReachableFromPods) }
	h.ResolvConf = "/etc/resolv.conf"
	if !servesPods(rows) && servesPods(behindStub) {
		h.ResolvConf, rows = "/run/systemd/resolve/resolv.conf", behindStub
	}
	h.NameServers = nameServers(rows)
	for _, row := range rows {
		if slices.Contains([]string{"search", "domain", "options"}, row[0]) {
			h.ResolverOptions = append(h.ResolverOptions, strings.Join(row, " "))
		}
	}
}

// ReachableFromPods is false for an address that means something else in a pod than on its host.
func ReachableFromPods(address netip.Addr) bool {
	onHostsLink := address.Is6() && address.IsLinkLocalUnicast()
	return !address.IsLoopback() && !address.Unmap().IsUnspecified() && !onHostsLink
}

// parsePrefix also takes a bare address, as ip prints a host route or a point-to-point link.
func parsePrefix(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}

func after(fields []string, word string) string {
	if i := slices.Index(fields, word); i >= 0 && i+1 < len(fields) {
		return fields[i+1]
	}
	return ""
}

func nameServers(rows [][]string) []netip.Addr {
	var servers []netip.Addr
	for _, row := range rows {
		if addr, err := netip.ParseAddr(row[1]); row[0] == "nameserver" && err == nil {
			servers = append(servers, addr)
		}
	}
	return servers
}

// Find returns the host's entry for one of its addresses.
func (h *Host) Find(addr netip.Addr) (Address, bool) {
	i := slices.IndexFunc(h.Addresses, func(a Address) bool { return a.Prefix.Addr() == addr })
	if i < 0 {
		return Address{}, false
	}
	return h.Addresses[i], true
}

// Primary returns the first IPv4 address on the default route's link, or else on any link.
func (h *Host) Primary() (Address, bool) {
	var found Address
	for _, a := range h.Addresses {
		if a.Prefix.Addr().Is4() && (found.Link == "" || a.Link == h.DefaultLink && found.Link != h.DefaultLink) {
			found = a
		}
	}
	return found, found.Link != ""
}
