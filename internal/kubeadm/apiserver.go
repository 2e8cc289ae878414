package kubeadm

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/release"
)

var apiServer = &component{
	unit: release.KubeAPIServer, section: "apiServer",
	same: map[string]string{
		"allow-privileged": "true", "authorization-mode": "Node,RBAC", "enable-admission-plugins": "NodeRestriction",
		"profiling": "false", "v": "0", "bind-address": "0.0.0.0",
		"requestheader-username-headers": "X-Remote-User", "requestheader-group-headers": "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	},
	replaced: []string{
		"tls-private-key-file", "etcd-certfile", "etcd-keyfile", "proxy-client-cert-file", "proxy-client-key-file",
		"kubelet-client-certificate", "kubelet-client-key", "kubelet-certificate-authority",
		"kubelet-preferred-address-types",
	},
	fixed: map[string]string{"requestheader-allowed-names": "front-proxy-client"},
	refused: map[string]string{
		"etcd-servers-overrides": "Slipway runs and backs up one etcd, so remove the flag, and with it the second etcd",
		"tls-sni-cert-key":       "remove the flag until after the adoption, and then use api.namedCertificates",
	},
}

// apiServerInfo is what the cluster as a whole follows from.
type apiServerInfo struct {
	port, serviceRanges, advertised string
	etcdServers                     []string
	// names are those in its certificate, and server is the URL in the host's admin.conf.
	names  []string
	server string
	// These are PEM.
	ca, frontProxyCA, etcdCA, tokenKey string
	// encryption has the providers for Secrets, each as JSON.
	encryption []string
}

func (h *host) readAPIServer() {
	p := h.staticPod(apiServer)
	if p == nil {
		return
	}
	h.api = &apiServerInfo{
		port:          cmp.Or(p.flags.take("secure-port"), "6443"),
		serviceRanges: p.flags.take("service-cluster-ip-range"),
		advertised:    p.flags.take("advertise-address"),
		etcdServers:   strings.Split(p.flags.take("etcd-servers"), ","),
		names:         namesIn(h.needed(p.takePath("tls-cert-file"), "the API server's certificate")),
		server:        h.adminServer(),
		ca:            h.authority(p.takePath("client-ca-file"), "the cluster's CA"),
		frontProxyCA:  h.authority(p.takePath("requestheader-client-ca-file"), "the front proxy's CA"),
		etcdCA:        h.authority(p.takePath("etcd-cafile"), "etcd's CA"),
		tokenKey:      h.tokenKey(p),
		encryption:    h.encryption(p),
	}
	h.checkBindAddress(p)
	h.readAnonymousAccess(p)
	if len(p.flags["authorization-mode"]) == 0 && len(p.flags["authorization-config"]) > 0 {
		h.setFlag(apiServer, "authorization-mode")
	}
	// The log stays where it is on the host, for whatever collects it there.
	if log := p.flags.take("audit-log-path"); log != "" {
		h.setFlag(apiServer, "audit-log-path", cmp.Or(p.onHost(log), log))
	}
	h.carryFlags(p)
}

func namesIn(certificate []byte) (names []string) {
	chain := pki.Certificates(certificate)
	if len(chain) == 0 {
		return nil
	}
	for _, address := range chain[0].IPAddresses {
		names = append(names, address.String())
	}
	for _, name := range chain[0].DNSNames {
		names = append(names, strings.ToLower(name))
	}
	return names
}

// adminServer returns the URL that kubeadm gave the cluster's administrators, or "".
func (h *host) adminServer() string {
	f, _ := h.file(layout.KubernetesDir + "/admin.conf")
	config, err := clientcmd.Load(f.Content)
	if err != nil || len(config.Clusters) == 0 {
		return ""
	}
	return config.Clusters[sortedKeys(config.Clusters)[0]].Server
}

// readAnonymousAccess keeps it as wide as it is, and no narrower than the health checks, which Slipway's proxies make.
func (h *host) readAnonymousAccess(p *program) {
	isOff := strings.EqualFold(p.flags.take("anonymous-auth"), "false")
	isForOIDC := func(name string) bool { return strings.HasPrefix(name, "oidc-") }
	hasOIDC := slices.ContainsFunc(sortedKeys(p.flags), isForOIDC)
	ownFile := p.flags.last("authentication-config")
	switch {
	case ownFile == "" && !isOff:
		h.setFlag(apiServer, "authentication-config")
		h.note("the API takes anonymous requests as it does now; after the adoption, " +
			"remove authentication-config from the spec to leave them only the health checks")
	case ownFile == "" && !hasOIDC:
		h.note("the API will answer its health checks without credentials, and still nothing else")
	case isOff || !h.admitsHealthChecks(p.onHost(ownFile)):
		h.refuse("the API refuses anonymous health checks, which Slipway's proxies make; " +
			"use an --authentication-config whose anonymous.conditions list /readyz, in place of --anonymous-auth")
	}
}

func (h *host) admitsHealthChecks(authenticationFile string) bool {
	type condition struct{ Path string }
	var config struct {
		Anonymous *struct {
			Enabled    bool
			Conditions []condition
		}
	}
	f, _ := h.file(authenticationFile)
	if yaml.Unmarshal(f.Content, &config) != nil || config.Anonymous == nil {
		return true
	}
	paths := config.Anonymous.Conditions
	return config.Anonymous.Enabled && (len(paths) == 0 || slices.Contains(paths, condition{"/readyz"}))
}
