package pki

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/lru"

	"slipway/internal/record"
)

// AdminGroup is bound to cluster-admin. Unlike system:masters, that binding can be revoked.
const AdminGroup = "slipway:cluster-admins"

// A Request describes a leaf certificate.
type Request struct {
	User   string
	Groups []string
	// Names are the DNS names and addresses that it serves. With none, it is for a client only.
	Names []string
	// Client lets a serving certificate act as a client too.
	Client bool
	// Lifetime defaults to LeafLifetime.
	Lifetime time.Duration
}

func (r Request) template() *x509.Certificate {
	c := &x509.Certificate{Subject: pkix.Name{CommonName: r.User}, KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true}
	c.Subject.Organization = r.Groups
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Names))) {
		if addr, err := netip.ParseAddr(name); err == nil {
			c.IPAddresses = append(c.IPAddresses, addr.AsSlice())
		} else if name != "" {
			c.DNSNames = append(c.DNSNames, strings.ToLower(name))
		}
	}
	if len(r.Names) > 0 {
		c.ExtKeyUsage = append(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if len(r.Names) == 0 || r.Client {
		c.ExtKeyUsage = append(c.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	return c
}

// Issue makes a new key and certificate.
func (a *Authority) Issue(req Request, now time.Time) (record.KeyPair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return record.KeyPair{}, err
	}
	template := req.template()
	template.NotBefore, template.NotAfter = now.Add(-backdate), now.Add(cmp.Or(req.Lifetime, LeafLifetime))
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	return record.KeyPair{Cert: encodePEM("CERTIFICATE", der), Key: keyPEM}, err
}

// Ensure returns the pair that a host has if it still meets the request. Otherwise it
// issues a new one, and says why.
func (a *Authority) Ensure(have record.KeyPair, req Request, now time.Time) (pair record.KeyPair, why string, err error) {
	if pair, why = a.keep(have, req, now); why == "" {
		return pair, "", nil
	}
	pair, err = a.Issue(req, now)
	return pair, why, err
}

func (a *Authority) keep(have record.KeyPair, req Request, now time.Time) (record.KeyPair, string) {
	leaf, why := a.verify(have)
	if why != "" {
		return have, why
	}
	cert, want := leaf.cert, req.template()
	switch {
	case cert.Subject.CommonName != req.User || !slices.Equal(slices.Sorted(slices.Values(cert.Subject.Organization)), slices.Sorted(slices.Values(req.Groups))) ||
		!slices.Equal(cert.ExtKeyUsage, want.ExtKeyUsage):
		return have, "it is for someone else"
	case !slices.Equal(names(cert), names(want)):
		return have, "its names become " + strings.Join(names(want), ", ")
	case now.Before(cert.NotBefore):
		return have, "it is not valid until " + cert.NotBefore.Format(time.DateOnly)
	case cert.NotAfter.Sub(now) < cmp.Or(req.Lifetime, LeafLifetime)/4:
		return have, "it expires on " + cert.NotAfter.Format(time.DateOnly)
	}
	return leaf.pair, ""
}

// A verifiedLeaf is a certificate that fits its key, and that a certain authority has signed.
type verifiedLeaf struct {
	cert *x509.Certificate
	// pair is encoded anew, which drops anything that was added around the PEM blocks.
	pair record.KeyPair
}

// verifiedLeaves spares each further round of a run the arithmetic, which is most of the cost of planning.
var verifiedLeaves = lru.New(2048)

// verify parses a pair and checks its signature, or says why it is of no use.
func (a *Authority) verify(have record.KeyPair) (leaf verifiedLeaf, why string) {
	id := [...]string{a.Cert, have.Cert, have.Key}
	if known, ok := verifiedLeaves.Get(id); ok {
		return known.(verifiedLeaf), ""
	}
	parsed, err := parsePair(have)
	if err != nil {
		return leaf, "its certificate or key is missing or damaged"
	}
	if parsed.Leaf.CheckSignatureFrom(a.cert) != nil {
		return leaf, "another CA signed it"
	}
	key, err := encodeKey(parsed.PrivateKey)
	if err != nil {
		return leaf, "its key is damaged"
	}
	leaf = verifiedLeaf{parsed.Leaf, record.KeyPair{Cert: encodePEM("CERTIFICATE", parsed.Leaf.Raw), Key: key}}
	verifiedLeaves.Add(id, leaf)
	return leaf, ""
}

func names(c *x509.Certificate) []string {
	all := slices.Clone(c.DNSNames)
	for _, ip := range c.IPAddresses {
		all = append(all, ip.String())
	}
	slices.Sort(all)
	return all
}

// Certificates returns those in a PEM file, or a kubeconfig's own.
func Certificates(file []byte) []*x509.Certificate {
	all, err := certutil.ParseCertsPEM(file)
	if err != nil {
		all, _ = certutil.ParseCertsPEM([]byte(KubeconfigPair(file).Cert)) // other files have none
	}
	return all
}

// IsAdmin reports whether a PEM certificate is an administrator's of some Slipway cluster.
func IsAdmin(certPEM []byte) bool {
	cert, err := parseCertificate(certPEM)
	return err == nil && slices.Contains(cert.Subject.Organization, AdminGroup)
}

func parseCertificate(certPEM []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(certPEM)
	if block == nil {
		return nil, errors.New("no certificate")
	}
	return x509.ParseCertificate(block.Bytes)
}
