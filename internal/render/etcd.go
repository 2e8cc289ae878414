package render

import (
	"maps"
	"path"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
)

func etcd(h *host) {
	ca := h.c.ca.Etcd
	account := h.unit("slipway-etcd-user", desired.System, "The user that etcd runs as")
	account.Type = "oneshot"
	account.finish("sh -c 'id etcd || useradd --system --user-group --no-create-home --home-dir " + layout.EtcdData + " --shell /usr/sbin/nologin --comment Slipway etcd'")

	u := h.unit("etcd", desired.Etcd, "etcd key-value store")
	u.Health = ports.EtcdHealthURL()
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
	// The keys stay root's, and etcd reads copies.
	u.Service = append(u.Service, "User=etcd", "NoNewPrivileges=yes", "RuntimeDirectory=etcd", "RuntimeDirectoryMode=0700",
		"ExecStartPre=+install -o etcd -m 400 -t /run/etcd "+strings.Join([]string{cert, key, peerCert, peerKey, trusted}, " "))
	for _, file := range []*string{&cert, &key, &peerCert, &peerKey, &trusted} {
		*file = "/run/etcd/" + path.Base(*file)
	}
	metrics := local("http", ports.EtcdHealth, "")
	if h.c.Spec.Kubernetes.ExposeMetrics {
		// Over TLS, etcd would demand a client certificate that also reads and writes all its data.
		metrics += ",http://" + h.metricsAddress(ports.EtcdHealth)
	}
	progressInterval := "watch-progress-notify-interval"
	if release.Compare(h.software(release.Etcd).Version, "3.6") < 0 {
		progressInterval = "experimental-" + progressInterval
	}
	ours := flags{
		"name":                        h.Node,
		"data-dir":                    layout.EtcdData,
		"listen-client-urls":          local("https", ports.EtcdClient, "") + "," + h.EtcdURL(ports.EtcdClient),
		"advertise-client-urls":       h.EtcdURL(ports.EtcdClient),
		"listen-peer-urls":            h.PeerURL(),
		"initial-advertise-peer-urls": h.PeerURL(),
		"listen-metrics-urls":         metrics,
		"cert-file":                   cert,
		"key-file":                    key,
		"trusted-ca-file":             trusted,
		"client-cert-auth":            "true",
		"peer-cert-file":              peerCert,
		"peer-key-file":               peerKey,
		"peer-trusted-ca-file":        trusted,
		"peer-client-cert-auth":       "true",
		progressInterval:              "5s",
		"log-level":                   u.logLevel(),
	}
	maps.Copy(ours, limitsFor(h.c.SizedFor).etcd)
	u.run(u.program(release.Etcd, "etcd"), ours, h.Settings.Etcd.Flags)
}
