package remote

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A hop is a host as the user wrote it, before ~/.ssh/config applies.
type hop struct {
	alias, user, keyFile string
	port                 int
}

// parseJump reads ProxyJump's syntax: [ssh://][user@]host[:port], separated by commas.
func parseJump(list string) ([]hop, error) {
	if list == "" || strings.EqualFold(list, "none") {
		return nil, nil
	}
	var hops []hop
	for item := range strings.SplitSeq(list, ",") {
		h, ok := parseHop(item)
		if !ok {
			return nil, fmt.Errorf("bastion %q: write each hop as [user@]host[:port], with commas between", list)
		}
		hops = append(hops, h)
	}
	return hops, nil
}

func parseHop(s string) (h hop, ok bool) {
	s = strings.TrimPrefix(strings.TrimSpace(s), "ssh://")
	if at := strings.LastIndex(s, "@"); at >= 0 {
		h.user, s = s[:at], s[at+1:]
	}
	h.alias = strings.Trim(s, "[]")
	if host, port, err := net.SplitHostPort(s); err == nil {
		if h.port, ok = parsePort(port); !ok {
			return h, false
		}
		h.alias = host
	}
	if _, err := netip.ParseAddr(h.alias); err == nil {
		return h, true
	}
	return h, h.alias != "" && h.alias[0] != '-' && !strings.ContainsAny(h.alias, " \t:/[]")
}

func parsePort(s string) (int, bool) {
	port, err := strconv.ParseUint(s, 10, 16)
	return int(port), err == nil && port > 0
}
