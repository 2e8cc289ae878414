package record

import "time"

// Keys are the secrets from which all others are issued.
type Keys struct {
	Authorities
	// Rotation is set while the authorities are being replaced.
	Rotation       *Rotation `json:"rotation,omitempty"`
	ServiceAccount string    `json:"serviceAccount"`
	// ServiceAccountRotation is set while that key is being replaced.
	ServiceAccountRotation *KeyRotation `json:"serviceAccountRotation,omitempty"`
	// Seed is what the services' passwords are derived from.
	Seed []byte `json:"seed"`
	// Encryption are the keys for Secrets at rest. The first one writes; there are two while it is being replaced.
	Encryption []EncryptionKey `json:"encryption"`
}

// Authorities are those that sign.
type Authorities struct {
	CA           KeyPair `json:"ca"`
	EtcdCA       KeyPair `json:"etcdCA"`
	FrontProxyCA KeyPair `json:"frontProxyCA"`
}

// A Rotation is how far the replacing of the authorities has come.
type Rotation struct {
	Phase Phase `json:"phase"`
	// Other are trusted and do not sign: first the new ones, then the old, then none.
	Other Authorities `json:"other,omitzero"`
	// Trusted is when, by the control plane's clock, every host and namespace had both.
	Trusted time.Time `json:"trusted,omitzero"`
}

// A KeyRotation is how far the replacing of the service-account key has come.
type KeyRotation struct {
	Phase Phase `json:"phase"`
	// Other is accepted and does not sign: first the new key, then the old one.
	Other string `json:"other,omitempty"`
	// Signing is when, by the control plane's clock, every API server and controller signed with the new key.
	Signing time.Time `json:"signing,omitzero"`
}

// A Phase is done once a run has brought every host to it.
type Phase string

// The phases, in order.
const (
	Trust   Phase = "trust"
	Reissue Phase = "reissue"
	Drop    Phase = "drop"
)

// A KeyPair is a certificate and its key, in PEM. Chain has the certificates above an intermediate CA.
type KeyPair struct {
	Cert  string `json:"cert"`
	Key   string `json:"key"`
	Chain string `json:"chain,omitempty"`
}

// An EncryptionKey is a secretbox key. Its name is "key" and a number, which grows with each new one.
type EncryptionKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
	// Inherited stands for the Secret in an adopted cluster's first key: the providers that it had, each as JSON.
	Inherited []string `json:"inherited,omitempty"`
}
