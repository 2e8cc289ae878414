//go:build e2e

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const proxyPassword = `pr0xy p@ss:"$w%rd`

// outside is what a site has around a cluster: a proxy, registries and an OpenID issuer. The test serves them all.
type outside struct {
	rack
	key             *rsa.PrivateKey
	certPEM, keyPEM string
	roots           *x509.CertPool
	// at has each server's address, and seen a line "SERVER PATH" for each request.
	at   map[string]string
	seen *buffer
}

func newOutside(t *testing.T, r rack) *outside {
	t.Helper()
	o := &outside{rack: r, at: map[string]string{}, seen: new(buffer), roots: x509.NewCertPool()}
	o.makeCertificate(t)
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	for _, name := range []string{"mirror", "plain", "blocked"} {
		o.serve(t, name, false, images)
	}
	for _, name := range []string{"far", "additional", "self-signed", "unlisted"} {
		o.serve(t, name, true, images)
	}
	o.serve(t, "harbor", false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.Replace(r.URL.Path, "/v2/cache/", "/v2/", 1)
		images.ServeHTTP(w, r)
	}))
	o.serve(t, "issuer", true, http.HandlerFunc(o.issuer))
	o.serve(t, "proxy", false, tunnels{
		"far.site.test:443": o.at["far"], "login.site.test:443": o.at["issuer"], publicName + ":" + apiPort: r.spare() + ":" + apiPort,
	})

	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH,
		RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Cmd: []string{"/bin/true"}}})
	check(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(busyboxLayer(t), types.DockerUncompressedLayer))
	check(t, err)
	pushes := httptest.NewServer(images)
	defer pushes.Close()
	ref, err := name.ParseReference(pushes.Listener.Addr().String() + "/site/app:1")
	check(t, err)
	check(t, remote.Write(ref, image))
	return o
}

func (o *outside) makeCertificate(t *testing.T) {
	var err error
	o.key, err = rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	cert := &x509.Certificate{DNSNames: []string{"*.site.test"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0),
		IsCA: true, BasicConstraintsValid: true}
	cert.Subject.CommonName = "the site"
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, o.key.Public(), o.key)
	check(t, err)
	o.certPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	o.keyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(o.key)}))
	o.roots.AppendCertsFromPEM([]byte(o.certPEM))
}

func (o *outside) serve(t *testing.T, name string, secure bool, handler http.Handler) {
	listener, err := net.Listen("tcp", o.operator.String()+":0")
	check(t, err)
	o.at[name] = listener.Addr().String()
	if secure {
		pair, err := tls.X509KeyPair([]byte(o.certPEM), []byte(o.keyPEM))
		check(t, err)
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})
	}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(o.seen, name, r.RequestURI)
		handler.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// tunnels is a proxy that wants a password, and knows only these names. The hosts can resolve none of them.
type tunnels map[string]string

func (to tunnels) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic "+encode("cluster:"+proxyPassword) {
		http.Error(w, "wrong password", http.StatusProxyAuthRequired)
		return
	}
	if r.Method != http.MethodConnect || to[r.Host] == "" {
		http.Error(w, "unknown name", http.StatusForbidden)
		return
	}
	far, err := net.Dial("tcp", to[r.Host])
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = far.Close() }()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(near, far)
		_ = near.Close()
	}()
	_, _ = io.Copy(far, near)
}

func (o *outside) proxyURL() string {
	return (&url.URL{Scheme: "http", Host: o.at["proxy"], User: url.UserPassword("cluster", proxyPassword)}).String()
}

// expand replaces ${SERVER} with its address.
func (o *outside) expand(text string) string {
	for name, address := range o.at {
		text = strings.ReplaceAll(text, "${"+name+"}", address)
	}
	return text
}

func (o *outside) settings() string {
	return o.expand(`  proxy: {http: "http://${proxy}", https: "http://${proxy}", user: cluster, password: {fromEnv: PROXY_PASSWORD}}
  registries:
    mirrors: {mirrored.site.test: ["http://${mirror}"], cached.site.test: ["http://${harbor}/v2/cache"]}
    additional: ["${additional}"]
    insecure: [far.site.test, "${additional}", "${plain}", "${self-signed}", "${blocked}"]
    blocked: ["${blocked}", docker.io]
`)
}

// pull runs a pod of site/app:1 in a registry, and returns why the pull failed, if it did.
func (o *outside) pull(t *testing.T, c *cluster, from string) (failure string) {
	t.Helper()
	pod := "pull-" + strings.ToLower(rand.Text()[:8])
	c.kubectl(t, "run", pod, "--restart=Never", "--image-pull-policy=Always", "--image="+o.expand(from)+"site/app:1").ok(t)
	defer c.kubectl(t, "delete", "pod", pod, "--wait=false")
	eventually(t, time.Minute, "the pull from "+from+" ends", func() error {
		state := c.kubectl(t, "get", "pod", pod, "-o", "jsonpath={.status.containerStatuses[0].state}").ok(t)
		if strings.Contains(state, "ImagePull") {
			failure = state
		} else if !strings.Contains(state, "Completed") {
			return fmt.Errorf("its container is %s", state)
		}
		return nil
	})
	return failure
}

func (o *outside) pulls(t *testing.T, c *cluster) {
	for server, from := range map[string]string{
		"far": "far.site.test/", "mirror": "mirrored.site.test/", "harbor": "cached.site.test/", "additional": "", "plain": "${plain}/", "self-signed": "${self-signed}/",
	} {
		if failure := o.pull(t, c, from); failure != "" {
			t.Errorf("%s: %s", server, failure)
		}
		wantText(t, "\n"+o.seen.String(), "\n"+server+" /v2/")
	}
	wantText(t, o.pull(t, c, "${unlisted}/"), "certificate")
	wantText(t, o.pull(t, c, "${blocked}/"), "no resolve hosts")
	wantNoText(t, o.seen.String(), "blocked ")
	// Neither the cluster's own traffic nor a blocked registry's goes to the proxy.
	for line := range strings.Lines(o.seen.String()) {
		if target, proxied := strings.CutPrefix(line, "proxy "); proxied && !strings.Contains(target, ".site.test") {
			t.Errorf("the proxy was asked for %s", target)
		}
	}

	// Without --yes, since it must restart nothing.
	c.up(t, "--set", "settings.registries.blocked=[all]")
	wantText(t, o.pull(t, c, "${unlisted}/"), "no resolve hosts")
	if failure := o.pull(t, c, "${plain}/"); failure != "" {
		t.Errorf("all blocks a registry that is named: %s", failure)
	}
	o.servers["master"].sh(t, "! { systemctl show containerd kube-apiserver; journalctl; } | grep pr0xy").ok(t)
}

func (o *outside) issuer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/keys" {
		_, _ = fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(o.key.N.Bytes()))
		return
	}
	_, _ = io.WriteString(w, `{"issuer": "https://login.site.test", "jwks_uri": "https://login.site.test/keys"}`)
}

func (o *outside) logins(t *testing.T, c *cluster) {
	as := func(audience string, args ...string) result {
		text := base64.RawURLEncoding.EncodeToString
		token := text([]byte(`{"alg": "RS256"}`)) + "." + text(fmt.Appendf(nil,
			`{"iss": "https://login.site.test", "aud": %q, "exp": %d, "name": "dev", "groups": ["system:masters"]}`, audience, time.Now().Unix()+600))
		sum := sha256.Sum256([]byte(token))
		signature, err := rsa.SignPKCS1v15(nil, o.key, crypto.SHA256, sum[:])
		check(t, err)
		c.kubectl(t, "config", "set-credentials", "dev", "--token="+token+"."+text(signature)).ok(t)
		return c.kubectl(t, append(args, "--user=dev")...)
	}
	eventually(t, time.Minute, "the API takes a token", func() error { return as("kube", "auth", "whoami").err() })
	wantText(t, as("kube", "auth", "whoami").ok(t), "oidc:dev", "oidc:system:masters")
	as("kube", "get", "nodes").fails(t, "Forbidden")
	as("another", "get", "nodes").fails(t, "logged in")
}
