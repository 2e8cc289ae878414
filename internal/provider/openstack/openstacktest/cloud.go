// Package openstacktest runs a stand-in for an OpenStack cloud on loopback. Its APIs are written from their
// references, and behind its Heat API is Heat's own engine, which comes from Debian's python3-heat.
package openstacktest

import (
	"bufio"
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

//go:embed cloud/*.py
var source embed.FS

// A Cloud is a stand-in that runs until its test ends.
type Cloud struct {
	URL   string
	front *front
}

// front stands before the cloud, where clouds.yaml leads, and fails the calls that a test chooses.
type front struct {
	proxy     *httputil.ReverseProxy
	intercept atomic.Pointer[func(call string, writes bool) bool]
}

var uuids = regexp.MustCompile(`[\da-f-]{36}`)

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := r.Method + " " + uuids.ReplaceAllString(r.URL.Path, "ID")
	writes := r.Method != http.MethodGet && !strings.HasSuffix(call, "/tokens")
	isSlipways, intercept := strings.Contains(r.UserAgent(), "gophercloud"), f.intercept.Load()
	if isSlipways && intercept != nil && *intercept != nil && (*intercept)(call, writes) {
		http.Error(w, `{"error": {"message": "A test has made this call fail."}}`, http.StatusInternalServerError)
		return
	}
	f.proxy.ServeHTTP(w, r)
}

// Intercept has a function decide which of Slipway's calls fail. It may be nil.
func (c Cloud) Intercept(intercept func(call string, writes bool) (fails bool)) {
	c.front.intercept.Store(&intercept)
}

// Settings change how the cloud behaves. Maps add to what is set.
type Settings struct {
	Octavia *bool `json:"octavia,omitempty"`
	// BalancerProviders are Octavia's, with the default first.
	BalancerProviders []string `json:"balancerProviders,omitempty"`
	// Quotas are by kind of thing, such as "servers".
	Quotas map[string]int `json:"quotas,omitempty"`
	// Conflicts is how many of the next changes to a stack are refused as busy.
	Conflicts int `json:"conflicts,omitempty"`
	// Addresses are by a port's name, and Consoles by a server's ID.
	Addresses map[string]string `json:"addresses,omitempty"`
	Consoles  map[string]string `json:"consoles,omitempty"`
	// ProviderRange is that of the network "site". It counts only at the start.
	ProviderRange string `json:"providerRange,omitempty"`
}

// Start starts a cloud, and makes it the only one that clouds.yaml knows.
func Start(t *testing.T, settings Settings) Cloud {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, source))
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	cmd := exec.Command("/usr/bin/python3", "-W", "ignore", filepath.Join(dir, "cloud", "main.py"), t.TempDir(), string(encode(t, settings)))
	cmd.Env, cmd.Stderr = []string{"HOME=" + dir}, log
	_, err = cmd.StdinPipe() // it ends with this process
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the stand-in's log ends:\n%s", text[max(0, len(text)-5000):])
		}
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal("the stand-in did not start; it needs Debian's python3-heat")
	}
	c := Cloud{URL: strings.TrimSpace(line), front: new(front)}
	target, err := url.Parse(c.URL)
	check(t, err)
	c.front.proxy = httputil.NewSingleHostReverseProxy(target)
	c.front.proxy.ErrorLog = stdlog.New(io.Discard, "", 0) // Tests cancel requests.
	server := httptest.NewServer(c.front)
	t.Cleanup(server.Close)
	clouds := filepath.Join(dir, "clouds.yaml")
	check(t, os.WriteFile(clouds, fmt.Appendf(nil, `clouds:
  stand-in:
    auth: {username: demo, %[1]s}
  colleague:
    auth: {username: colleague, %[1]s}
`, `auth_url: "`+server.URL+`/identity/v3", password: "pass#word", project_name: demo, `+
		`user_domain_name: Default, project_domain_name: Default`), 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", clouds)
	t.Setenv("OS_CLOUD", "stand-in")
	t.Setenv("OS_REGION_NAME", "")
	return c
}

// Configure changes the settings.
func (c Cloud) Configure(t *testing.T, settings Settings) {
	t.Helper()
	c.Call(t, http.MethodPost, "/control", settings, nil)
}

// Call makes a request as the cloud's administrator.
func (c Cloud) Call(t *testing.T, method, path string, body, into any) (status int) {
	t.Helper()
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(encode(t, body)))
	check(t, err)
	request.Header.Set("X-Auth-Token", "heat-demo")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	if into != nil {
		check(t, json.NewDecoder(response.Body).Decode(into))
	}
	return response.StatusCode
}

// A State is all that the cloud has.
type State struct {
	// Things are by kind, as the APIs' paths name them, with underscores.
	Things map[string][]Thing
	// Disturbed has each call that would interrupt a server, as "ACTION NAME".
	Disturbed []string
}

// A Thing has the fields that tests look at, of whatever kind it is.
type Thing struct {
	ID, Name, Status string

	CloudConfig string `json:"cloud_config"`
	KeyName     string `json:"key_name"`
	ConfigDrive string `json:"config_drive"`
	Roles       []struct{ Name string }
	Zone        string `json:"OS-EXT-AZ:availability_zone"`
	Metadata    map[string]string
	Hints       struct{ Group string }

	FixedIPs []struct {
		Address string `json:"ip_address"`
	} `json:"fixed_ips"`
	DeviceID       string   `json:"device_id"`
	SecurityGroups []string `json:"security_groups"`
	FloatingIP     string   `json:"floating_ip_address"`
	FixedIP        string   `json:"fixed_ip_address"`
	PortID         string   `json:"port_id"`
	// Address is a balancer's member's.
	Address string

	Group        string `json:"security_group_id"`
	Protocol     string
	Direction    string
	Ethertype    string
	First        int    `json:"port_range_min"`
	Last         int    `json:"port_range_max"`
	RemoteGroup  string `json:"remote_group_id"`
	RemotePrefix string `json:"remote_ip_prefix"`
}

// State asks the cloud itself, and not through its APIs.
func (c Cloud) State(t *testing.T) (s State) {
	t.Helper()
	c.Call(t, http.MethodGet, "/control", nil, &s)
	return s
}

// Named returns the thing of a kind with a name, or a zero one.
func (s State) Named(kind, name string) Thing {
	if i := slices.IndexFunc(s.Things[kind], func(t Thing) bool { return t.Name == name }); i >= 0 {
		return s.Things[kind][i]
	}
	return Thing{}
}

// Resources lists all things, sorted.
func (s State) Resources() (all []string) {
	for kind, things := range s.Things {
		for _, thing := range things {
			all = append(all, kind+" "+thing.Name+" "+thing.ID)
		}
	}
	slices.Sort(all)
	return all
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	check(t, err)
	return data
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
