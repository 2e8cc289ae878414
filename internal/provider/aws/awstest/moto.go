// Package awstest runs moto, behind a proxy that adds what EC2 has and moto lacks: client tokens, throttling,
// short pages, resources that are not known at once, consoles, quotas and the rules in rules.go.
package awstest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"slipway/internal/wait"
)

// The older of the two Debian images is there to be passed over, as is a stranger's of a like name.
const images = `[
{"ami_id": "ami-0000000000000000a", "name": "debian-13-amd64-20250101", "owner_id": "136693071363", "creation_date": "2025-01-01T00:00:00Z", %[1]s},
{"ami_id": "` + Debian + `", "name": "debian-13-amd64-20260101", "owner_id": "136693071363", "creation_date": "2026-01-01T00:00:00Z", %[1]s},
{"ami_id": "ami-0000000000000000c", "name": "debian-13-amd64-20270101", "owner_id": "111111111111", "creation_date": "2027-01-01T00:00:00Z", %[1]s}]`

const imageFields = `"state": "available", "public": true, "root_device_type": "ebs", "root_device_name": "/dev/xvda", "description": "", "image_type": "machine",
"architecture": "x86_64", "virtualization_type": "hvm", "hypervisor": "xen", "sriov": "simple", "platform": null, "image_location": ""`

// Debian is the newest image of its family.
const Debian = "ami-0000000000000000b"

// An Account is one region of a moto server. Its clients go past the proxy.
type Account struct {
	EC2 *ec2.Client
	ELB *elb.Client
	IAM *iam.Client

	cfg aws.Config
	url string
	mu  sync.Mutex
	// calls counts each action, and launches has the answer to each client token.
	calls      map[string]int
	launches   map[string][]byte
	terminated []string
	consoles   map[string]string
	refusals   map[string][2]string
	// launched has each RunInstances request by its instance's name, for what moto does not keep.
	launched map[string]url.Values
	settings Settings
	// byController are the actions that were called with ControllerKey.
	byController []string
	// intercept decides which calls fail, if it is set.
	intercept func(call string, writes bool) (fails bool)
}

// Settings are how the account behaves.
type Settings struct {
	// Full are the subnets' zones that have no room for a Spot instance.
	Full []string
}

// Configure replaces the settings.
func (a *Account) Configure(s Settings) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.settings = s
}

// Intercept has a function decide which calls fail. It may be nil.
func (a *Account) Intercept(intercept func(call string, writes bool) (fails bool)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = intercept
}

// Start serves an account until the test ends, and points AWS's variables at it.
func Start(t *testing.T) *Account {
	t.Helper()
	dir := t.TempDir()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	check(t, os.WriteFile(filepath.Join(dir, "images.json"), fmt.Appendf(nil, images, imageFields), 0o600))
	moto := exec.Command(cmp.Or(os.Getenv("SLIPWAY_TEST_MOTO"), "moto_server"), "-H", "127.0.0.1", "-p", fmt.Sprint(free.Addr().(*net.TCPAddr).Port))
	moto.Env = append(os.Environ(), "MOTO_AMIS_PATH="+filepath.Join(dir, "images.json"))
	if err := moto.Start(); err != nil {
		t.Fatalf("%v: run `make test-aws`, which installs moto", err)
	}
	t.Cleanup(func() { _, _ = moto.Process.Kill(), moto.Wait() })

	a := &Account{url: "http://" + free.Addr().String(), calls: map[string]int{}, launches: map[string][]byte{}, consoles: map[string]string{},
		refusals: map[string][2]string{}, launched: map[string]url.Values{}}
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &a.url, Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", "")}
	a.connect(cfg)
	check(t, wait.Patiently(t.Context(), 2*time.Minute, func(ctx context.Context) error {
		_, err := a.EC2.DescribeVpcs(ctx, nil)
		return err
	}))
	proxy := httptest.NewServer(a)
	t.Cleanup(proxy.Close)
	for name, value := range map[string]string{"AWS_ENDPOINT_URL": proxy.URL, "AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_REGION": "us-east-1", "AWS_PROFILE": ""} {
		t.Setenv(name, value)
	}
	return a
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Reset empties the account. moto never drops a terminated instance, and each one makes every listing slower.
func (a *Account) Reset(t *testing.T) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	response, err := http.Post(a.url+"/moto-api/reset", "", nil)
	check(t, err)
	check(t, response.Body.Close())
}

// SetConsole gives an instance's console its output.
func (a *Account) SetConsole(id, output string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.consoles[id] = output
}

// Refuse makes an action fail, until it is called without a code.
func (a *Account) Refuse(action, code, message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refusals[action] = [2]string{code, message}
}

// ControllerKey is the ID of an access key whose calls are noted.
const ControllerKey = "controller"

// ControllerActions returns the actions that have been called with it, sorted.
func (a *Account) ControllerActions() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(a.byController)))
}

// Launch returns the request that made the instance of a name.
func (a *Account) Launch(name string) url.Values {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.launched[name]
}

// refuse writes an error in both of its forms: EC2's, and that of IAM and ELB.
func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	text := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	_, _ = fmt.Fprintf(w, "<Response><Errors>%s</Errors>%[1]s</Response>", text)
}

// ServeHTTP takes one request at a time, since moto has no locks.
func (a *Account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".GetServiceQuota") {
		serveQuota(w, r)
		return
	}
	if r.ParseForm() != nil {
		return // the client has gone
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	form, action := r.PostForm, r.PostForm.Get("Action")
	a.calls[action]++
	if strings.Contains(r.Header.Get("Authorization"), "Credential="+ControllerKey+"/") {
		a.byController = append(a.byController, action)
	}
	first := a.launches[form.Get("ClientToken")]
	isRead := strings.HasPrefix(action, "Describe") || strings.HasPrefix(action, "Get")
	switch refusal := a.refusals[action]; {
	case a.intercept != nil && a.intercept(action, !isRead):
		refuse(w, http.StatusBadRequest, "Blocked", "A test has made this call fail.")
	case refusal[0] != "":
		refuse(w, http.StatusForbidden, refusal[0], refusal[1])
	case action == "RunInstances" && a.calls[action] == 1:
		refuse(w, http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
	case action == "CreateSubnet" && a.calls[action] == 1:
		refuse(w, http.StatusBadRequest, "InvalidVpcID.NotFound", "The vpc ID does not exist")
	case a.breaksRule(w, action, form):
	case action == "GetConsoleOutput":
		_, _ = fmt.Fprintf(w, "<GetConsoleOutputResponse><output>%s</output></GetConsoleOutputResponse>", base64.StdEncoding.EncodeToString([]byte(a.consoles[form.Get("InstanceId")])))
	case action == "RunInstances" && first != nil:
		for _, id := range a.terminated {
			if bytes.Contains(first, []byte(id)) {
				refuse(w, http.StatusBadRequest, "IdempotentInstanceTerminated", "The client token belongs to a terminated instance.")
				return
			}
		}
		_, _ = w.Write(first)
	default:
		a.forward(w, r, action, form)
	}
}

// forward finishes a request even if its client has gone, as AWS would.
func (a *Account) forward(w http.ResponseWriter, r *http.Request, action string, form url.Values) {
	if action == "DescribeInstances" && !form.Has("InstanceId.1") {
		form.Set("MaxResults", "2")
	}
	if action == "AllocateAddress" {
		form.Set("Address", fmt.Sprint("203.0.113.", a.calls[action]%250+1)) // moto's own are on loopback.
	}
	request, _ := http.NewRequest(http.MethodPost, a.url, strings.NewReader(form.Encode())) // the URL is sound
	request.Header = r.Header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		refuse(w, http.StatusBadGateway, "InternalError", err.Error())
		return
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body) // the client will notice
	if action == "RunInstances" && response.StatusCode == http.StatusOK {
		a.launches[form.Get("ClientToken")] = body
		for key := range form {
			if form.Get(key) == "Name" {
				a.launched[form.Get(strings.TrimSuffix(key, "Key")+"Value")] = form
			}
		}
	} else if action == "CreateLoadBalancer" && form.Has("LoadBalancerName") {
		a.addHealthCheck(r, form)
	} else if action == "TerminateInstances" {
		a.terminated = append(a.terminated, form.Get("InstanceId.1"))
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body)
}
