package pki

import (
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/record"
)

// NewAuthorities makes all three. An issuer, if it is not zero, stands for the cluster's.
func NewAuthorities(issuer record.KeyPair, now time.Time) (record.Authorities, error) {
	// Go finds a certificate's issuer by name first, so old and new must differ in that.
	suffix := "@" + fmt.Sprint(now.Unix())
	ca, err1 := newAuthority("kubernetes"+suffix, now)
	etcd, err2 := newAuthority("etcd-ca"+suffix, now)
	frontProxy, err3 := newAuthority("front-proxy-ca"+suffix, now)
	if issuer.Cert != "" {
		ca = issuer
	}
	return record.Authorities{CA: ca, EtcdCA: etcd, FrontProxyCA: frontProxy}, errors.Join(err1, err2, err3)
}

// ParseIssuer checks a CA of the user's own, whose certificates must lead up to a root.
func ParseIssuer(certificates, key string, now time.Time) (record.KeyPair, error) {
	parsed, err := parsePair(record.KeyPair{Cert: certificates + "\n", Key: key + "\n"})
	if err != nil {
		return record.KeyPair{}, fmt.Errorf("it is not a PEM certificate with its own key: %w", err)
	}
	own, below := parsed.Leaf, parsed.Leaf
	if !own.IsCA || own.KeyUsage != 0 && own.KeyUsage&x509.KeyUsageCertSign == 0 || now.After(own.NotAfter) {
		return record.KeyPair{}, fmt.Errorf("%s has expired or may not sign certificates: ask for one with CA:TRUE and keyCertSign", own.Subject)
	}
	pair := record.KeyPair{Cert: encodePEM("CERTIFICATE", own.Raw)}
	for _, der := range parsed.Certificate[1:] {
		above, err := x509.ParseCertificate(der)
		if err != nil || below.CheckSignatureFrom(above) != nil {
			break
		}
		below, pair.Chain = above, pair.Chain+encodePEM("CERTIFICATE", der)
	}
	if below.CheckSignatureFrom(below) != nil {
		return record.KeyPair{}, fmt.Errorf("the certificate of %s is missing: put each CA's after the one that it signed, up to the root", below.Issuer)
	}
	pair.Key, err = encodeKey(parsed.PrivateKey)
	return pair, err
}

// Advance returns the keys of a rotation's next phase. Only the first takes fresh authorities.
func Advance(keys record.Keys, fresh record.Authorities) record.Keys {
	switch r := keys.Rotation; {
	case r == nil:
		keys.Rotation = &record.Rotation{Phase: record.Trust, Other: fresh}
	case r.Phase == record.Trust:
		keys.Authorities, keys.Rotation = r.Other, &record.Rotation{Phase: record.Reissue, Other: keys.Authorities}
	case r.Phase == record.Reissue:
		keys.Rotation = &record.Rotation{Phase: record.Drop}
	default:
		keys.Rotation = nil
	}
	return keys
}

// AdvanceServiceAccount returns the keys of the next phase: a new key is accepted, it signs, and the old one goes.
func AdvanceServiceAccount(keys record.Keys, newTokenKey KeyMaker) (record.Keys, error) {
	switch r := keys.ServiceAccountRotation; {
	case r == nil:
		fresh, err := newTokenKey()
		keys.ServiceAccountRotation = &record.KeyRotation{Phase: record.Trust, Other: fresh}
		return keys, err
	case r.Phase == record.Trust:
		keys.ServiceAccountRotation = &record.KeyRotation{Phase: record.Reissue, Other: keys.ServiceAccount}
		keys.ServiceAccount = r.Other
	case r.Phase == record.Reissue:
		keys.ServiceAccountRotation = &record.KeyRotation{Phase: record.Drop}
	default:
		keys.ServiceAccountRotation = nil
	}
	return keys, nil
}

// AdvanceEncryption returns the keys of the next step: a new key reads, then it writes, then the old one goes.
// Before the last, every Secret must be written again.
func AdvanceEncryption(keys record.Keys) (next record.Keys, last bool) {
	number := func(i int) (n int) {
		_, _ = fmt.Sscanf(keys.Encryption[i].Name, "key%d", &n) // Slipway chose the name
		return n
	}
	switch have := slices.Clone(keys.Encryption); {
	case len(have) == 1:
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // it never fails
		keys.Encryption = append(have, record.EncryptionKey{Name: fmt.Sprint("key", number(0)+1), Secret: secret})
	case number(0) < number(1):
		keys.Encryption = []record.EncryptionKey{have[1], have[0]}
	default:
		keys.Encryption, last = have[:1], true
	}
	return keys, last
}
