// Package gcetest is a stand-in for Compute Engine, which has no emulator. It fails the test on any request
// that Google's discovery document does not allow, and imitates operations, paging, throttling and quota.
package gcetest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2/jws" //nolint:staticcheck // it reads what oauth2/jwt writes
)

// The project, its one service account, and another project that shares the network `shared` with it.
const (
	Project = "slipway-test"
	Account = "installer@slipway-test.iam.gserviceaccount.com"
	Host    = "slipway-host"
)

const throttleEvery = 151

// An object is any resource. The discovery document has its shape.
type object = map[string]any

// A Cloud is one project, with the network `default`.
type Cloud struct {
	// PEMFile and JSONFile hold the service account's key.
	PEMFile, JSONFile string

	t   *testing.T
	api *document
	key *rsa.PrivateKey

	mu       sync.Mutex
	settings Settings
	serial   int
	requests int
	// things are by their paths, which start with "projects/".
	things     map[string]object
	members    map[string][]string
	operations map[string]*operation
	hostKeys   map[string]string
	intercept  func(call string, writes bool) (fails bool)
	identities
}

// Settings are how the project behaves.
type Settings struct {
	// Quota is how many instances it may have, and Denied a method that the account lacks the permission for.
	Quota  int
	Denied string
	// Full are the zones without room for a Spot machine.
	Full []string
	// RequireOSLogin is the organization policy of that name.
	RequireOSLogin bool
	// Lacks are permissions that the account is told it does not have.
	Lacks []string
	// Addresses go to new instances in turn.
	Addresses []string
}

// Start serves a project until the test ends, and points Google's variables at it.
func Start(t *testing.T) *Cloud {
	t.Helper()
	api, err := discovery()
	key, keyErr := rsa.GenerateKey(rand.Reader, 2048)
	if err := errors.Join(err, keyErr); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	c := &Cloud{PEMFile: filepath.Join(dir, "key.pem"), JSONFile: filepath.Join(dir, "key.json"), t: t, api: api, key: key,
		things: furnished(), members: map[string][]string{}, operations: map[string]*operation{}, hostKeys: map[string]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", c.token)
	mux.HandleFunc("/compute/v1/{path...}", c.serve)
	c.identities = newIdentities()
	mux.HandleFunc("/v1/{path...}", c.serveIAM)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", server.URL+"/compute/v1/")
	t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_IAM", server.URL+"/")
	t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER", server.URL+"/")
	t.Setenv("CLOUDSDK_AUTH_TOKEN_HOST", server.URL+"/token")
	// With this, a search for default credentials never gets as far as the metadata service.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", c.JSONFile)

	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	file, err := json.Marshal(map[string]string{"type": "service_account", "project_id": Project, "client_email": Account, "private_key": string(text), "token_uri": server.URL + "/token"})
	// `openssl pkcs12`, by which the old guide made the file, puts these lines first.
	text = append([]byte("Bag Attributes\n    friendlyName: privatekey\nKey Attributes: <No Attributes>\n"), text...)
	if err := errors.Join(err, os.WriteFile(c.PEMFile, text, 0o600), os.WriteFile(c.JSONFile, file, 0o600)); err != nil {
		t.Fatal(err)
	}
	return c
}

// Configure replaces the settings.
func (c *Cloud) Configure(s Settings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = s
}

// Intercept has a function decide which calls fail. It may be nil.
func (c *Cloud) Intercept(intercept func(call string, writes bool) (fails bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = intercept
}

// PublishHostKey does as an instance's guest agent would.
func (c *Cloud) PublishHostKey(instance, key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hostKeys[instance] = key
}

// Resources returns each one's path and ID, sorted.
func (c *Cloud) Resources() (all []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(c.things)) {
		all = append(all, fmt.Sprint(path, " ", c.things[path]["id"]))
	}
	return append(all, c.resources()...)
}

// All returns the resources of a collection, such as "instances", in the client's own type.
func All[T any](c *Cloud, collection string) (all []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var things []object
	for _, path := range c.paths("", collection) {
		things = append(things, c.things[path])
	}
	text, err := json.Marshal(things)
	if err := errors.Join(err, json.Unmarshal(text, &all)); err != nil {
		c.t.Error(err)
	}
	return all
}

func (c *Cloud) token(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	claims, err := jws.Decode(r.FormValue("assertion"))
	if err != nil || claims.Iss != Account || jws.Verify(r.FormValue("assertion"), &c.key.PublicKey) != nil {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error": "invalid_grant", "error_description": "Invalid JWT Signature."}`)
		return
	}
	_, _ = io.WriteString(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
}

// A refusal is an error as the API gives it.
type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	// Errors has the reason of a request's refusal, and reason is that of an operation's.
	Errors []object `json:"errors,omitempty"`
	reason string
}

func (r *refusal) because(reason string) *refusal {
	r.Errors, r.reason = []object{{"reason": reason}}, reason
	return r
}

func refuse(code int, format string, args ...any) *refusal {
	return &refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) { c.reply(w, c.answer(r)) }

func (c *Cloud) reply(w http.ResponseWriter, answer any) {
	w.Header().Set("Content-Type", "application/json")
	if refused, ok := answer.(*refusal); ok {
		w.WriteHeader(refused.Code)
		answer = object{"error": refused}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}

func writes(m *method) bool {
	return m.Response.Ref == "Operation" && !strings.HasSuffix(m.ID, ".wait")
}

func (c *Cloud) answer(r *http.Request) any {
	path, body := r.PathValue("path"), object{}
	m, err := c.api.route(r, path)
	if err == nil && m.Request != nil {
		if json.NewDecoder(r.Body).Decode(&body) != nil {
			return refuse(http.StatusBadRequest, "The request was cut short.")
		}
		err = c.api.check(m.ID, m.Request.Ref, m.Request, body)
	}
	if err != nil {
		c.t.Errorf("%s %s: %v", r.Method, r.URL, err)
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if strings.HasSuffix(m.ID, ".wait") {
		time.Sleep(operationTime / 2) // so that a wait may end before its operation
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	switch {
	case r.Header.Get("Authorization") != "Bearer granted":
		return refuse(http.StatusUnauthorized, "Request had invalid authentication credentials.")
	case c.requests%throttleEvery == 0:
		return refuse(http.StatusTooManyRequests, "Rate Limit Exceeded")
	case m.ID == c.settings.Denied, c.intercept != nil && c.intercept(m.ID, writes(m)):
		return refuse(http.StatusForbidden, "Required '%s' permission for '%s'", m.ID, path)
	}
	return c.act(m, path, r.URL.Query(), body)
}
