package render

import (
	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
)

func etcd(h *host) {
	ca := h.c.ca.Etcd
	u := h.unit("etcd", desired.Etcd, "etcd key-value store")
	u.Health = local("http", ports.EtcdHealth, "/readyz")
	u.protect()
	u.needsDataDisk()
	// Only a first start, which Slipway makes, has a member list. So a member that has
	// lost its data fails, where it might have founded an empty cluster.
	u.env("ETCD_INITIAL_CLUSTER_STATE", "existing")
	u.Service = append(u.Service, "EnvironmentFile=-"+layout.EtcdJoin, "StateDirectory=etcd", "StateDirectoryMode=0700")

	identity := pki.Request{User: h.Node, Names: h.ownNames(h.c.Spec.ServiceNetworks.Etcd), Client: true}
	cert, key := u.certificate(layout.PKIDir+"/etcd/server", ca, identity)
	peerCert, peerKey := u.certificate(layout.PKIDir+"/etcd/peer", ca, identity)
	trusted := u.trusts("etcd/ca", ca)
	u.run(u.program(release.Etcd, "etcd"), flags{
		"name":                           h.Node,
		"data-dir":                       layout.EtcdData,
		"listen-client-urls":             local("https", ports.EtcdClient, "") + "," + h.EtcdURL(ports.EtcdClient),
		"advertise-client-urls":          h.EtcdURL(ports.EtcdClient),
		"listen-peer-urls":               h.PeerURL(),
		"initial-advertise-peer-urls":    h.PeerURL(),
		"listen-metrics-urls":            local("http", ports.EtcdHealth, ""),
		"cert-file":                      cert,
		"key-file":                       key,
		"trusted-ca-file":                trusted,
		"client-cert-auth":               "true",
		"peer-cert-file":                 peerCert,
		"peer-key-file":                  peerKey,
		"peer-trusted-ca-file":           trusted,
		"peer-client-cert-auth":          "true",
		"watch-progress-notify-interval": "5s",
		"log-level":                      u.logLevel(),
	}, h.Settings.Etcd.Flags)
}
