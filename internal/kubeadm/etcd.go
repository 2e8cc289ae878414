package kubeadm

import (
	"cmp"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/release"
)

// etcdPrefix begins each variable that stands for one of etcd's flags, as kubespray sets them.
const etcdPrefix = "ETCD_"

var etcd = &component{
	unit: release.Etcd, section: "etcd",
	same: map[string]string{
		"log-level": "info", "watch-progress-notify-interval": "5s",
		"experimental-watch-progress-notify-interval": "5s",
		// These are etcd's defaults, which later versions have no flag for.
		"proxy": "off", "enable-v2": "false",
	},
	replaced: []string{
		"initial-cluster", "initial-cluster-state", "initial-cluster-token", "initial-advertise-peer-urls",
		"cert-file", "key-file", "peer-cert-file", "peer-key-file",
	},
	fixed: map[string]string{"client-cert-auth": "true", "peer-client-cert-auth": "true"},
	refused: map[string]string{
		"config-file":       "Slipway reads only flags and variables, so move the file's settings there",
		"wal-dir":           "Slipway keeps the log with the data, so mount that disk on " + layout.EtcdLog,
		"force-new-cluster": "it would split the cluster at the next start, so remove it",
	},
}

// etcdInfo is one member as its own host has it.
type etcdInfo struct {
	name, ca string
	// address is the one at which clients reach it.
	address netip.Addr
}

func (h *host) readEtcd() {
	p := h.etcdProgram()
	if p == nil {
		return
	}
	h.etcd = &etcdInfo{name: p.flags.take("name"), ca: h.authority(p.takePath("trusted-ca-file"), "etcd's CA")}
	if h.authority(p.takePath("peer-trusted-ca-file"), "the CA of etcd's peers") != h.etcd.ca {
		h.refuse("etcd has one CA for its clients and another for its peers, and Slipway has one for both; use one")
	}
	if data := p.takePath("data-dir"); path.Clean(data) != layout.EtcdData {
		h.refuse("etcd's data is in %s; move it to %s, or mount it there, and tell etcd", data, layout.EtcdData)
	}
	clientURL := p.flags.take("advertise-client-urls")
	if h.etcd.address = addressIn(clientURL, ports.EtcdClient); !h.etcd.address.IsValid() {
		h.refuse("etcd advertises %s; Slipway needs one https URL with an IP address and port %d",
			clientURL, ports.EtcdClient)
		return
	}
	at := func(port uint16) string { return "https://" + netip.AddrPortFrom(h.etcd.address, port).String() }
	h.carryListeners(p, "listen-client-urls", "https://127.0.0.1:"+strconv.Itoa(ports.EtcdClient), at(ports.EtcdClient))
	h.carryListeners(p, "listen-peer-urls", at(ports.EtcdPeer))
	h.carryListeners(p, "listen-metrics-urls", "http://127.0.0.1:"+strconv.Itoa(ports.EtcdHealth))
	for _, name := range sortedKeys(p.flags) {
		if strings.HasPrefix(name, "experimental-") && p.same[name] != p.flags.last(name) {
			h.note("etcd 3.7 has no flag %s; replace it in the spec once etcd is at 3.6", name)
		}
	}
	h.carryFlags(p)
}

// etcdProgram returns nil on a host that has no member.
func (h *host) etcdProgram() *program {
	if h.has(manifestOf(etcd.unit)) {
		return h.staticPod(etcd)
	}
	service := h.Services[etcd.unit]
	if service == nil {
		return nil
	}
	if path.Base(service.Args[0]) != etcd.unit {
		h.refuse("its unit etcd runs %s, and not etcd itself; with kubespray, set etcd_deployment_type: host",
			service.Args[0])
		return nil
	}
	p := h.service(etcd)
	for variable, value := range service.Env {
		if name, isFlag := strings.CutPrefix(variable, etcdPrefix); isFlag && value != "" {
			name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
			p.flags[name] = []string{cmp.Or(p.flags.last(name), value)}
		}
	}
	return p
}

// addressIn returns the IP address of an https URL that has a certain port. For any other text it is not valid.
func addressIn(text string, port uint16) netip.Addr {
	address, err := netip.ParseAddrPort(strings.TrimPrefix(text, "https://"))
	if err != nil || address.Port() != port || !strings.HasPrefix(text, "https://") {
		return netip.Addr{}
	}
	return address.Addr()
}

// carryListeners keeps the URLs of a flag beside Slipway's own, if it has any others.
func (h *host) carryListeners(p *program, flag string, ours ...string) {
	theirs := strings.FieldsFunc(p.flags.take(flag), func(r rune) bool { return r == ',' })
	others := slices.DeleteFunc(theirs, func(text string) bool { return slices.Contains(ours, text) })
	if len(others) == 0 {
		return
	}
	// One that listens on every address leaves its port to no other.
	coveredByTheirs := func(own string) bool {
		return slices.ContainsFunc(others, func(other string) bool {
			return hostIn(other) == "0.0.0.0" && portIn(other) == portIn(own)
		})
	}
	h.setFlag(etcd, flag, strings.Join(append(slices.DeleteFunc(ours, coveredByTheirs), others...), ","))
}

func hostIn(text string) string { return parsedURL(text).Hostname() }
func portIn(text string) string { return parsedURL(text).Port() }

// parsedURL is empty for text that is no URL.
func parsedURL(text string) *url.URL {
	if parsed, err := url.Parse(text); err == nil {
		return parsed
	}
	return new(url.URL)
}
