package kubeadm

import (
	"crypto"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"slipway/internal/pki"
	"slipway/internal/record"
)

// authority returns the certificate of a CA, and notes its key if that is beside it.
func (h *host) authority(file, what string) string {
	content := h.needed(file, what)
	// kubeadm names a key as the first, and kubespray that of etcd as the second.
	base := strings.TrimSuffix(file, path.Ext(file))
	kubeadms, _ := h.file(base + ".key")
	kubesprays, _ := h.file(base + "-key.pem")

	all := pki.Certificates(content)
	if len(all) != 1 || all[0].CheckSignatureFrom(all[0]) != nil {
		if h.has(file) {
			h.refuse("%s does not hold exactly one root CA; finish any change of CA first, "+
				"and move from an intermediate CA to a root of the cluster's own", file)
		}
		return ""
	}
	encoded, _ := certutil.EncodeCertificates(all[0]) // It writes to memory.
	for _, candidate := range [][]byte{kubeadms.Content, kubesprays.Content} {
		if private, public, err := pki.ImportKey(candidate); err == nil && sameKey(public, all[0].PublicKey) {
			h.caKeys[string(encoded)] = private
		}
	}
	return string(encoded)
}

func sameKey(a, b crypto.PublicKey) bool {
	key, compares := a.(interface{ Equal(crypto.PublicKey) bool })
	return compares && key.Equal(b)
}

// tokenKey returns the key that signs service-account tokens, which must be the only one that the API accepts.
func (h *host) tokenKey(p *program) string {
	file := p.takePath("service-account-signing-key-file")
	private, public, err := pki.ImportKey(h.needed(file, "the service-account key"))
	if err != nil && h.has(file) {
		h.refuse("%s is not a private key; put the service-account key back", file)
	}
	for _, verifiers := range p.flags["service-account-key-file"] {
		accepted, _ := keyutil.ParsePublicKeysPEM(h.needed(p.onHost(verifiers), "the service-account public key"))
		if err == nil && slices.ContainsFunc(accepted, func(key any) bool { return !sameKey(public, key) }) {
			h.refuse("%s accepts tokens from a key that no longer signs; finish that rotation first", verifiers)
		}
	}
	delete(p.flags, "service-account-key-file")
	return private
}

// encryption returns the providers for Secrets. A file that covers more, or needs a KMS, stays the user's own.
func (h *host) encryption(p *program) (providers []string) {
	const flag, inTheClear = "encryption-provider-config", `{"identity":{}}`
	if p.flags.last(flag) == "" {
		h.note("Secrets stay unencrypted in etcd until you run `slipway certs rotate-encryption-key`")
		return []string{inTheClear}
	}
	var config struct {
		Resources []struct {
			Resources []string
			Providers []map[string]json.RawMessage
		}
	}
	err := yaml.Unmarshal(h.needed(p.onHost(p.flags.last(flag)), "the encryption configuration"), &config)
	isPlain := err == nil && len(config.Resources) == 1 &&
		slices.Equal(config.Resources[0].Resources, []string{"secrets"})
	for i := 0; isPlain && i < len(config.Resources[0].Providers); i++ {
		provider := config.Resources[0].Providers[i]
		text, _ := json.Marshal(provider) // It came from JSON.
		providers, isPlain = append(providers, string(text)), provider["kms"] == nil
	}
	if !isPlain {
		h.note("the encryption configuration covers more than Secrets or uses a KMS, and so stays a file of yours; " +
			"no backup holds it, and Slipway cannot replace its keys")
		return []string{inTheClear}
	}
	delete(p.flags, flag)
	return providers
}

// readKeys puts the cluster's together, since no one host need have them all.
func (r *reading) readKeys() {
	pair := func(what string, certificate func(*host) string) record.KeyPair {
		found := record.KeyPair{Cert: r.agreed(what, certificate)}
		for _, h := range r.hosts {
			if key := h.caKeys[found.Cert]; key != "" {
				found.Key = key
			}
		}
		if found.Cert != "" && found.Key == "" {
			r.refuse("no host has the key of %s, with which Slipway issues certificates; put it beside that CA", what)
		}
		return found
	}
	r.Keys.CA = pair("the cluster's CA", func(h *host) string { return h.api.ca })
	r.Keys.EtcdCA = pair("etcd's CA", func(h *host) string { return h.api.etcdCA })
	r.Keys.FrontProxyCA = pair("the front proxy's CA", func(h *host) string { return h.api.frontProxyCA })
	r.Keys.ServiceAccount = r.agreed("the service-account key", func(h *host) string { return h.api.tokenKey })
	r.agreed("the keys that encrypt Secrets", func(h *host) string { return strings.Join(h.api.encryption, "\n") })
	// Slipway's own keys begin with key1.
	r.Keys.Encryption = []record.EncryptionKey{{Name: "key0", Inherited: r.controlPlane[0].api.encryption}}
	r.APIPort, _ = strconv.Atoi(r.agreed("the API's port", func(h *host) string { return h.api.port }))
}

// Access returns a record with only what it takes to ask the cluster's etcd and API.
func Access(hosts []Host) (*record.Record, error) {
	r := newReading(Survey{Hosts: hosts})
	if len(r.controlPlane) == 0 {
		return nil, errors.New("no API server was found")
	}
	r.readKeys()
	if _, err := pki.Load(r.Keys); err != nil {
		return nil, errors.New("not all of the cluster's keys were found")
	}
	return &record.Record{Keys: r.Keys, APIPort: r.APIPort}, nil
}
