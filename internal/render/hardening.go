package render

import (
	"maps"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/spec"
)

const strongCiphers = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256," +
	"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"

// harden adds the API server's audit log and, in a strict cluster, what workloads notice.
func (u *unit) harden(ours flags) {
	cfg := u.h.c.Spec
	if cfg.API.AuditLog || cfg.Hardening == spec.Strict {
		maps.Copy(ours, flags{
			"audit-policy-file":   u.reads(private(layout.KubernetesDir+"/audit.yaml", u.h.template("audit.yaml", nil))),
			"audit-log-path":      "/var/log/kubernetes/audit.log",
			"audit-log-maxage":    "30",
			"audit-log-maxbackup": "10",
			"audit-log-maxsize":   "100",
		})
	}
	if cfg.Hardening == spec.Strict {
		exempt := []string{"kube-system", desired.RouterNamespace, registryNamespace, "slipway-volumes"}
		maps.Copy(ours, flags{
			"enable-admission-plugins":                ours["enable-admission-plugins"] + ",DenyServiceExternalIPs,EventRateLimit",
			"admission-control-config-file":           u.reads(private(layout.KubernetesDir+"/admission.yaml", u.h.template("admission.yaml", exempt))),
			"service-account-extend-token-expiration": "false",
			"tls-cipher-suites":                       strongCiphers,
		})
	}
}
