package render

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

func apiServer(h *host) {
	ca, cfg := h.c.ca, h.c.Spec
	u := h.unit("kube-apiserver", desired.APIServer, "Kubernetes API server")
	u.After = []string{"etcd"}
	u.Health = ports.APIHealthURL(cfg.API.Port)
	u.protect()

	service := "kubernetes.default.svc." + cfg.Kubernetes.DNSDomain
	names := slices.Concat(h.ownNames(cfg.ServiceNetworks.API), h.c.APINames,
		[]string{h.Public, h.Internal.String(), h.c.APIServiceIP().String(), "kubernetes", "kubernetes.default", "kubernetes.default.svc", service})
	cert, key := u.certificate(layout.PKIDir+"/apiserver", ca.Cluster, pki.Request{User: "kube-apiserver", Names: names})
	kubeletCert, kubeletKey := u.certificate(layout.PKIDir+"/apiserver-kubelet-client", ca.Cluster, pki.Request{User: "kube-apiserver-kubelet-client"})
	etcdCert, etcdKey := u.certificate(layout.PKIDir+"/apiserver-etcd-client", ca.Etcd, pki.Request{User: "kube-apiserver-etcd-client"})
	proxyCert, proxyKey := u.certificate(layout.PKIDir+"/front-proxy-client", ca.FrontProxy, pki.Request{User: "front-proxy-client"})
	trusted := u.trusts("ca", ca.Cluster)

	ours := flags{
		"advertise-address":        h.advertised().String(),
		"secure-port":              strconv.Itoa(cfg.API.Port),
		"tls-cert-file":            cert,
		"tls-private-key-file":     key,
		"service-cluster-ip-range": ranges(cfg.Kubernetes.ServiceCIDR, cfg.Kubernetes.ServiceIPv6CIDR),
		"allow-privileged":         "true",
		"profiling":                "false",
		"v":                        u.verbosity(),

		"client-ca-file":           trusted,
		"authentication-config":    u.authentication(),
		"authorization-mode":       "Node,RBAC",
		"enable-admission-plugins": "NodeRestriction",

		"service-account-issuer":           strings.Join(h.c.issuers.names, "\n"),
		"service-account-key-file":         u.reads(private(layout.PKIDir+"/sa.pub", ca.ServiceAccountPublic)),
		"service-account-signing-key-file": u.reads(h.serviceAccountKey()),

		"etcd-servers":               h.etcdServers(),
		"etcd-cafile":                u.trusts("etcd/ca", ca.Etcd),
		"etcd-certfile":              etcdCert,
		"etcd-keyfile":               etcdKey,
		"encryption-provider-config": u.encryption(),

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
	u.harden(ours)
	maps.Copy(ours, limitsFor(h.c.SizedFor).apiServer)
	if h.c.Adoption == record.TakingOver {
		// kubeadm's kubelets sign their own serving certificates.
		delete(ours, "kubelet-certificate-authority")
	}
	if issuer := cfg.API.ServiceAccountIssuer; issuer != "" {
		// Unset, the discovery document would send outsiders to this host's internal address.
		ours["service-account-jwks-uri"] = issuer + "/openid/v1/jwks"
	}
	if len(cfg.API.NamedCertificates) > 0 {
		ours["tls-sni-cert-key"] = u.namedCertificates()
	}
	u.run(u.program(release.KubeAPIServer, "kube-apiserver"), ours, h.Settings.APIServer.Flags)
}

// advertised is where the kubernetes Service leads, so it must be IPv4 and within reach of every node.
func (h *host) advertised() netip.Addr {
	network := h.c.Spec.ServiceNetworks.API
	if !h.On(network).Is4() || slices.ContainsFunc(h.c.nodes, func(node *topology.Host) bool { return !node.Joins(network) }) {
		return h.Internal
	}
	return h.On(network)
}

func (u *unit) authentication() string {
	c := u.h.c
	data := struct {
		OIDC          *spec.OIDC
		CA            string
		PublishesKeys bool
	}{OIDC: c.Spec.API.OIDC, PublishesKeys: c.Spec.API.ServiceAccountIssuer != ""}
	if data.OIDC != nil {
		// The issuer is the only thing outside that an API server fetches from.
		u.proxied(c.nodeRanges()...)
		data.CA = c.Secrets.Get(data.OIDC.CA)
	}
	return u.reads(private(layout.KubernetesDir+"/authentication.yaml", u.h.template("authentication.yaml", data)))
}

// encryption lists Slipway's own keys as one provider. An adopted cluster's providers come before it while they write,
// and after it while they only read.
func (u *unit) encryption() string {
	var providers struct {
		Before, After []string
		Own           []record.EncryptionKey
	}
	for i, key := range u.h.c.Keys.Encryption {
		switch {
		case key.Inherited == nil:
			providers.Own = append(providers.Own, key)
		case i == 0:
			providers.Before = key.Inherited
		default:
			providers.After = key.Inherited
		}
	}
	return u.reads(secret(layout.KubernetesDir+"/encryption.yaml", u.h.template("encryption.yaml", providers)))
}

func (u *unit) namedCertificates() string {
	var values []string
	for i, named := range u.h.c.Spec.API.NamedCertificates {
		pair, err := u.h.c.usersPair(&named.Certificate, &named.Key)
		if err != nil {
			u.h.check(fmt.Errorf("api.namedCertificates[%d] is not a PEM certificate with its own key: %w", i, err))
		}
		// The certificate's file is secret too: it often holds the key as well.
		base := fmt.Sprintf("%s/named-%d", layout.PKIDir, i+1)
		value := u.reads(secret(base+".crt", pair.Cert)) + "," + u.reads(secret(base+".key", pair.Key))
		if len(named.Names) > 0 {
			value += ":" + strings.Join(named.Names, ",")
		}
		values = append(values, value)
	}
	return strings.Join(values, "\n")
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
		urls = append(urls, member.EtcdURL(ports.EtcdClient))
	}
	return strings.Join(urls, ",")
}

// adminTools lets root on a control-plane host use kubectl when Slipway is not at hand.
func adminTools(h *host) {
	h.link(release.Kubectl, "kubectl")
	h.add(h.kubeconfig("admin", ports.APIProxy, pki.Request{User: "kubernetes-admin", Groups: []string{pki.AdminGroup}}))
	h.add(public("/etc/profile.d/slipway.sh", "# Managed by Slipway.\nPATH=$PATH:"+layout.BinDir+"\n"))
}
