//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// newRegistry returns one that has the image site/app:1: busybox, and these programs in /bin.
func newRegistry(t *testing.T, programs ...string) http.Handler {
	t.Helper()
	image := busyboxImage(t)
	for _, program := range programs {
		var layer bytes.Buffer
		archive, content := tar.NewWriter(&layer), readFile(t, program)
		header := &tar.Header{Name: "bin/" + filepath.Base(program), Mode: 0o755, Size: int64(len(content))}
		check(t, archive.WriteHeader(header))
		_, err := io.WriteString(archive, content)
		check(t, err)
		check(t, archive.Close())
		image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
		check(t, err)
	}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	pushes := httptest.NewServer(images)
	defer pushes.Close()
	ref, err := name.ParseReference(pushes.Listener.Addr().String() + "/site/app:1")
	check(t, err)
	check(t, remote.Write(ref, image))
	return images
}

// selfSigned returns a CA's certificate that is also good for a server at an address and for a client, and its key.
func selfSigned(t *testing.T, address string) (certPEM, keyPEM string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	cert := &x509.Certificate{
		IPAddresses: []net.IP{net.ParseIP(address)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	cert.Subject.CommonName = "the site"
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}

// serveHTTP serves on a free port of an address until the test ends, and returns both. config may be nil.
func serveHTTP(t *testing.T, address string, config *tls.Config, handler http.Handler) string {
	t.Helper()
	listener, err := net.Listen("tcp", address+":0")
	check(t, err)
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}
