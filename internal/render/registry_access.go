package render

import (
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/net/http/httpguts"

	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/spec"
)

// registryAccess is what hosts.toml says of one server: the paths of its certificates, and its headers.
type registryAccess struct {
	CA, ClientCertificate, ClientKey string
	Headers                          map[string]string
}

// registryAccess adds a registry's certificates to the host. The login goes into a header,
// which containerd also sends to a registry's token service.
func (h *host) registryAccess(name string, cfg spec.RegistryAccess) registryAccess {
	fail := func(format string, args ...any) {
		h.check(fmt.Errorf("settings.registries.access.%q: %s", name, fmt.Sprintf(format, args...)))
	}
	folder, access := layout.RegistryDir+"/"+name, registryAccess{Headers: map[string]string{}}
	if cfg.CA != "" {
		// Go's PEM reader, which containerd uses too, finds no block behind a byte-order mark.
		ca := strings.TrimPrefix(h.c.HostFiles[cfg.CA], "\ufeff")
		if len(pki.Certificates([]byte(ca))) == 0 {
			fail("%s holds no certificate in PEM", cfg.CA)
		}
		access.CA = h.add(authority(folder+"/ca.pem", ca))
	}
	if cfg.ClientCertificate != nil || cfg.ClientKey != nil {
		pair, err := h.c.usersPair(cfg.ClientCertificate, cfg.ClientKey)
		if err != nil {
			fail("clientCertificate and clientKey are not a PEM certificate and its own key: %v", err)
		}
		access.ClientCertificate = h.add(secret(folder+"/client.pem", pair.Cert))
		access.ClientKey = h.add(secret(folder+"/client.key", pair.Key))
	}
	for header, value := range cfg.Headers {
		access.Headers[strings.ToLower(header)] = h.c.Secrets.Get(&value)
		if !httpguts.ValidHeaderFieldValue(h.c.Secrets.Get(&value)) {
			fail("the header %s must be one line of text", header)
		}
	}
	if (cfg.User == "") != (cfg.Password == nil) {
		fail("user and password go together: set both, or neither")
	}
	if cfg.User != "" {
		login := cfg.User + ":" + h.c.Secrets.Get(cfg.Password)
		access.Headers["authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
	}
	return access
}
