//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"testing"
	"time"
)

var (
	pemCertificate = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n?`)
	embedded       = regexp.MustCompile(`(client-certificate-data"?: *"?)([\w+/=]+)`)
)

// expire returns a PEM file or a kubeconfig whose leaf certificates ended a minute ago.
func expire(t *testing.T, text string, k keys) string {
	return endAt(t, time.Now().Add(-time.Minute), text, k)
}

// endAt is expire with a time of the test's choice.
func endAt(t *testing.T, end time.Time, text string, k keys) string {
	text = embedded.ReplaceAllStringFunc(text, func(line string) string {
		parts := embedded.FindStringSubmatch(line)
		certificate, err := base64.StdEncoding.DecodeString(parts[2])
		check(t, err)
		return parts[1] + encode(endAt(t, end, string(certificate), k))
	})
	return pemCertificate.ReplaceAllStringFunc(text, func(old string) string {
		block, _ := pem.Decode([]byte(old))
		leaf, err := x509.ParseCertificate(block.Bytes)
		check(t, err)
		for _, pair := range []keyPair{k.CA, k.EtcdCA, k.FrontProxyCA} {
			ca, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
			if check(t, err); !leaf.IsCA && leaf.CheckSignatureFrom(ca.Leaf) == nil {
				leaf.NotAfter = end
				block.Bytes, err = x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey)
				check(t, err)
				return string(pem.EncodeToMemory(block))
			}
		}
		return old
	})
}
