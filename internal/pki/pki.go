// Package pki makes the cluster's authorities, and the certificates and kubeconfigs issued from them.
package pki

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/util/keyutil"

	"slipway/internal/record"
)

const (
	day = 24 * time.Hour
	// AuthorityLifetime and LeafLifetime are how long certificates last.
	AuthorityLifetime = 3650 * day
	LeafLifetime      = 365 * day
	// backdate lets a host whose clock is behind accept a new certificate.
	backdate = time.Hour
)

// An Authority signs certificates.
type Authority struct {
	record.KeyPair
	// Bundle is what to trust: its certificate and, during a rotation, the other one. Chains adds what is above them,
	// which OpenSSL demands; that must never decide who is a client.
	Bundle, Chains string
	cert           *x509.Certificate
	key            crypto.Signer
}

// Authorities are a cluster's keys, ready for use.
type Authorities struct {
	Cluster, Etcd, FrontProxy *Authority
	// People signs kubeconfigs. It is the new CA as soon as all trust that, so that they outlast a rotation.
	People *Authority
	// ServiceAccountPublic verifies service-account tokens.
	ServiceAccountPublic string
}

// A KeyMaker returns a new private key in PEM.
type KeyMaker func() (string, error)

// RSAKey is for signing service-account tokens, since some services outside the cluster verify only RS256.
func RSAKey() (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	return encodeKey(key)
}

// ECDSAKey is thousands of times quicker than RSAKey.
func ECDSAKey() (string, error) {
	_, text, err := newKey()
	return text, err
}

// NewKeys makes the keys of a new cluster. The issuer may be zero.
func NewKeys(issuer record.KeyPair, newTokenKey KeyMaker, now time.Time) (record.Keys, error) {
	authorities, err1 := NewAuthorities(issuer, now)
	serviceAccount, err2 := newTokenKey()
	secret := make([]byte, 64)
	_, err3 := rand.Read(secret)
	return record.Keys{
		Authorities: authorities, ServiceAccount: serviceAccount,
		Encryption: []record.EncryptionKey{{Name: "key1", Secret: secret[:32]}}, Seed: secret[32:],
	}, errors.Join(err1, err2, err3)
}

// NewSeed returns what the services' passwords of an adopted cluster are derived from.
func NewSeed() []byte {
	seed := make([]byte, 32)
	_, _ = rand.Read(seed) // It never fails.
	return seed
}

// Load parses a record's keys.
func Load(keys record.Keys) (*Authorities, error) {
	rotation := cmp.Or(keys.Rotation, new(record.Rotation))
	ca, err1 := loadAuthority(keys.CA, rotation.Other.CA)
	etcd, err2 := loadAuthority(keys.EtcdCA, rotation.Other.EtcdCA)
	frontProxy, err3 := loadAuthority(keys.FrontProxyCA, rotation.Other.FrontProxyCA)
	public, err4 := serviceAccountVerifiers(keys)
	people := ca
	if err1 == nil && !rotation.Trusted.IsZero() {
		people, err1 = loadAuthority(rotation.Other.CA, keys.CA)
	}
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, fmt.Errorf("the keys in the cluster's record are damaged: %w", err)
	}
	return &Authorities{Cluster: ca, Etcd: etcd, FrontProxy: frontProxy, People: people, ServiceAccountPublic: public}, nil
}

// Pool returns a pool that trusts only the bundle.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(a.Bundle))
	return pool
}

// ID tells one authority from another.
func (a *Authority) ID() string { return fmt.Sprintf("%.8x", sha256.Sum256(a.cert.Raw)) }

// ClientTLS returns a configuration with a new certificate that never leaves this process.
func (a *Authority) ClientTLS(req Request, now time.Time) (*tls.Config, error) {
	pair, err := a.Issue(req, now)
	if err != nil {
		return nil, err
	}
	cert, err := parsePair(pair)
	// Every server is reached through a tunnel to its own loopback.
	return &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: a.Pool(), ServerName: "localhost", MinVersion: tls.VersionTLS12}, err
}

func newAuthority(name string, now time.Time) (record.KeyPair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return record.KeyPair{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(AuthorityLifetime),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:     true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return record.KeyPair{Cert: encodePEM("CERTIFICATE", der), Key: keyPEM}, err
}

func loadAuthority(pair, other record.KeyPair) (*Authority, error) {
	cert, err := parsePair(pair)
	if err != nil {
		return nil, err
	}
	// In an order that does not change when the two change places.
	bundle := min(pair.Cert, other.Cert) + max(pair.Cert, other.Cert)
	return &Authority{KeyPair: pair, Bundle: bundle, Chains: bundle + pair.Chain + other.Chain, cert: cert.Leaf, key: cert.PrivateKey.(crypto.Signer)}, nil
}

func parsePair(pair record.KeyPair) (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
}

func newKey() (crypto.Signer, string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	text, err := encodeKey(key)
	return key, text, err
}

func encodeKey(key crypto.PrivateKey) (string, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return encodePEM("PRIVATE KEY", der), err
}

// ImportKey returns a private key in the form that a record holds, and its public key.
func ImportKey(keyPEM []byte) (private string, public crypto.PublicKey, err error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return "", nil, err
	}
	private, err = encodeKey(key)
	return private, key.(crypto.Signer).Public(), err
}

// serviceAccountVerifiers returns the public key and, during a rotation, the other one too.
func serviceAccountVerifiers(keys record.Keys) (string, error) {
	public, err := publicKey(keys.ServiceAccount)
	rotation := keys.ServiceAccountRotation
	if err != nil || rotation == nil || rotation.Other == "" {
		return public, err
	}
	other, err := publicKey(rotation.Other)
	return min(public, other) + max(public, other), err
}

func publicKey(private string) (string, error) {
	block, _ := pem.Decode([]byte(private))
	if block == nil {
		return "", errors.New("no service-account key")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return "", err
	}
	der, err := x509.MarshalPKIXPublicKey(key.(crypto.Signer).Public())
	return encodePEM("PUBLIC KEY", der), err
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
