package render

import (
	"slices"
	"strconv"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
	"slipway/internal/spec"
)

func apiServer(h *host) {
	ca, cfg := h.c.ca, h.c.Spec
	u := h.unit("kube-apiserver", desired.APIServer, "Kubernetes API server")
	u.After = []string{"etcd"}
	u.Health = local("https", cfg.API.Port, "/readyz")
	u.protect()

	service := "kubernetes.default.svc." + cfg.Kubernetes.DNSDomain
	names := slices.Concat(h.ownNames(), h.c.APINames,
		[]string{h.Public, h.c.APIServiceIP().String(), "kubernetes", "kubernetes.default", "kubernetes.default.svc", service})
	cert, key := u.certificate(layout.PKIDir+"/apiserver", ca.Cluster, pki.Request{User: "kube-apiserver", Names: names})
	kubeletCert, kubeletKey := u.certificate(layout.PKIDir+"/apiserver-kubelet-client", ca.Cluster, pki.Request{User: "kube-apiserver-kubelet-client"})
	etcdCert, etcdKey := u.certificate(layout.PKIDir+"/apiserver-etcd-client", ca.Etcd, pki.Request{User: "kube-apiserver-etcd-client"})
	proxyCert, proxyKey := u.certificate(layout.PKIDir+"/front-proxy-client", ca.FrontProxy, pki.Request{User: "front-proxy-client"})
	trusted := u.trusts("ca", ca.Cluster)

	ours := flags{
		"advertise-address":        h.Internal.String(),
		"secure-port":              strconv.Itoa(cfg.API.Port),
		"tls-cert-file":            cert,
		"tls-private-key-file":     key,
		"service-cluster-ip-range": cfg.Kubernetes.ServiceCIDR.String(),
		"allow-privileged":         "true",
		"profiling":                "false",
		"v":                        u.verbosity(),

		"client-ca-file":           trusted,
		"authentication-config":    u.reads(private(layout.KubernetesDir+"/authentication.yaml", h.template("authentication.yaml", nil))),
		"authorization-mode":       "Node,RBAC",
		"enable-admission-plugins": "NodeRestriction",

		"service-account-issuer":           "https://" + service,
		"service-account-key-file":         u.reads(private(layout.PKIDir+"/sa.pub", ca.ServiceAccountPublic)),
		"service-account-signing-key-file": u.reads(h.serviceAccountKey()),

		"etcd-servers":               h.etcdServers(),
		"etcd-cafile":                u.trusts("etcd/ca", ca.Etcd),
		"etcd-certfile":              etcdCert,
		"etcd-keyfile":               etcdKey,
		"encryption-provider-config": u.reads(secret(layout.KubernetesDir+"/encryption.yaml", h.template("encryption.yaml", h.c.Keys.Encryption))),

		"kubelet-certificate-authority":   trusted,
		"kubelet-client-certificate":      kubeletCert,
		"kubelet-client-key":              kubeletKey,
		"kubelet-preferred-address-types": "InternalIP",

		"proxy-client-cert-file":             proxyCert,
		"proxy-client-key-file":              proxyKey,
		"requestheader-client-ca-file":       u.trusts("front-proxy-ca", ca.FrontProxy),
		"requestheader-allowed-names":        "front-proxy-client",
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",

		// /readyz fails for this long before the server stops, so that every proxy has moved on.
		"shutdown-delay-duration":                 "4s",
		"shutdown-send-retry-after":               "true",
		"shutdown-watch-termination-grace-period": "2s",
	}
	u.run(u.program(release.KubeAPIServer, "kube-apiserver"), ours, h.Settings.APIServer.Flags)
}

func (h *host) serviceAccountKey() desired.File {
	return secret(layout.PKIDir+"/sa.key", h.c.Keys.ServiceAccount)
}

// etcdServers is only the host's own member if it has one: a frozen host then takes no other API server with it.
func (h *host) etcdServers() string {
	if h.Is(spec.Etcd) {
		return local("https", ports.EtcdClient, "")
	}
	var urls []string
	for _, member := range h.c.With(spec.Etcd) {
		urls = append(urls, member.URL(ports.EtcdClient))
	}
	return strings.Join(urls, ",")
}

// adminTools lets root on a control-plane host use kubectl when Slipway is not at hand.
func adminTools(h *host) {
	h.link(release.Kubectl, "kubectl")
	h.add(h.kubeconfig("admin", ports.APIProxy, pki.Request{User: "kubernetes-admin", Group: pki.AdminGroup}))
	h.add(public("/etc/profile.d/slipway.sh", "# Managed by Slipway.\nPATH=$PATH:"+layout.BinDir+"\n"))
}
