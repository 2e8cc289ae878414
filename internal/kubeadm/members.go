package kubeadm

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/ports"
	"slipway/internal/spec"
)

// readMembers sets the hosts against the Nodes and etcd's member list. Each of those must have its host.
func (r *reading) readMembers() {
	if r.Unasked != nil {
		r.refuse("etcd and the API could not be asked (%v); mend that first", r.Unasked)
	}
	for _, h := range r.hosts {
		r.readMember(h)
	}
	for _, name := range sortedKeys(r.Nodes) {
		if slices.ContainsFunc(r.Members, func(m *Member) bool { return m.NodeName == name }) {
			continue
		}
		m := &Member{Name: name}
		m.NodeName, m.Roles = name, []spec.Role{spec.Worker}
		if _, labelled := r.Nodes[name].Labels[controlPlaneKey]; labelled {
			m.Roles = []spec.Role{spec.ControlPlane}
		}
		if slices.ContainsFunc(r.EtcdMembers, func(e facts.EtcdMember) bool { return e.Name == name }) {
			m.Roles = append(m.Roles, spec.Etcd)
		}
		r.readNode(m, r.Nodes[name])
		r.Members = append(r.Members, m)
		r.obstacles.add(name, "no host that was read runs this Node's kubelet, and the whole cluster is adopted "+
			"or none of it; list its host and let Slipway log in, or delete the Node")
	}
	for _, e := range r.EtcdMembers {
		if e.Learner || !slices.ContainsFunc(r.Members, func(m *Member) bool { return m.EtcdID == e.ID }) {
			r.refuse("the etcd member at %s is a learner, or is on no host that was read; "+
				"list its host and let Slipway log in, or remove the member", e.PeerURL)
		}
	}
	if r.Unasked == nil {
		r.checkEtcdServers()
	}
}

func (r *reading) readMember(h *host) {
	m := &Member{Name: h.Name, Settings: h.settings, ownWords: []string{h.NodeName()}}
	m.NodeName = h.NodeName()
	for _, a := range h.Facts.Addresses {
		m.ownWords = append(m.ownWords, a.Prefix.Addr().String())
	}
	switch {
	case h.api != nil:
		m.Roles = append(m.Roles, spec.ControlPlane)
	case h.kubelet != nil:
		m.Roles = append(m.Roles, spec.Worker)
	}
	if h.etcd != nil {
		r.readEtcdMember(h, m)
	}
	if len(m.Roles) == 0 {
		return
	}
	if node := r.Nodes[m.NodeName]; h.kubelet != nil && node != nil {
		r.readNode(m, node)
	} else if h.kubelet != nil && r.Unasked == nil {
		h.refuse("its kubelet has no Node %s in this cluster; leave the host out", m.NodeName)
	}
	if h.kubelet != nil && h.kubelet.ca != r.Keys.CA.Cert {
		h.refuse("its kubelet trusts another CA than the cluster's; give it the control plane's ca.crt")
	}
	m.Internal = cmp.Or(m.Internal, m.Peer)
	if h.api != nil && h.api.advertised != "" && h.api.advertised != m.Internal.String() {
		h.setFlag(apiServer, "advertise-address", h.api.advertised)
	}
	if m.Peer.IsValid() && m.Peer != m.Internal {
		h.note("etcd is on another network than the Node; add that under networks, and name it in serviceNetworks.etcd")
	}
	r.Members = append(r.Members, m)
}

func (r *reading) readEtcdMember(h *host, m *Member) {
	if h.etcd.ca != r.Keys.EtcdCA.Cert {
		h.refuse("it runs an etcd that the API servers do not trust, whose place Slipway would take; move that away")
		return
	}
	m.Roles, m.Peer = append(m.Roles, spec.Etcd), h.etcd.address
	i := slices.IndexFunc(r.EtcdMembers, func(e facts.EtcdMember) bool { return e.Name == h.etcd.name })
	switch {
	case r.Unasked != nil:
	case i < 0:
		h.refuse("its etcd %s is not in the member list; add it again, or stop it", h.etcd.name)
	case addressIn(r.EtcdMembers[i].PeerURL, ports.EtcdPeer) != m.Peer:
		m.EtcdID = r.EtcdMembers[i].ID
		h.refuse("etcd knows its member as %s, and Slipway needs https://%s:%d; change it with `etcdctl member update`",
			r.EtcdMembers[i].PeerURL, m.Peer, ports.EtcdPeer)
	default:
		m.EtcdID = r.EtcdMembers[i].ID
	}
}

// checkEtcdServers refuses a name by which an API server reaches etcd, and that Slipway's certificates would lack.
func (r *reading) checkEtcdServers() {
	names := []string{"127.0.0.1", "localhost"}
	for _, m := range r.Members {
		if m.Is(spec.Etcd) {
			names = append(names, m.NodeName, m.Peer.String())
		}
	}
	for _, h := range r.controlPlane {
		for _, server := range h.api.etcdServers {
			if !slices.Contains(names, hostIn(server)) {
				h.refuse("its API server reaches etcd at %s; set --etcd-servers to the members' own addresses", server)
			}
		}
	}
}

// Unread returns the addresses of the cluster's hosts that a survey lacks, as far as it can tell.
func Unread(s Survey) (addresses []string) {
	r := newReading(s)
	for _, node := range s.Nodes {
		if address := internalAddress(node); address.IsValid() {
			addresses = append(addresses, address.String())
		}
	}
	for _, member := range s.EtcdMembers {
		addresses = append(addresses, hostIn(member.PeerURL))
	}
	// Until the key of etcd's CA is found, which may be only on etcd's hosts, nothing can be asked.
	for _, h := range r.controlPlane {
		for _, server := range h.api.etcdServers {
			if s.Unasked != nil {
				addresses = append(addresses, hostIn(server))
			}
		}
	}
	isRead := func(text string) bool {
		address, _ := netip.ParseAddr(text)
		isThisHost := address.IsLoopback() || text == "localhost" || text == ""
		return isThisHost || slices.ContainsFunc(s.Hosts, func(h Host) bool {
			_, hasAddress := h.Facts.Find(address)
			return hasAddress || strings.EqualFold(text, h.NodeName())
		})
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(addresses, isRead))))
}

func internalAddress(node *corev1.Node) netip.Addr {
	for _, a := range node.Status.Addresses {
		if address, _ := netip.ParseAddr(a.Address); a.Type == corev1.NodeInternalIP && address.Is4() {
			return address
		}
	}
	return netip.Addr{}
}
