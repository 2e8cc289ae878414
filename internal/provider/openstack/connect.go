package openstack

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"gopkg.in/ini.v1"

	"slipway/internal/legacy"
	"slipway/internal/wait"
)

const maxRetries = 6

// services are the cloud's APIs.
type services struct {
	keystone, heat, nova, neutron, glance *gophercloud.ServiceClient
	// octavia and cinder are nil where the cloud lacks them.
	octavia, cinder *gophercloud.ServiceClient
	region          string
	// ca is the certificate of the authority behind Keystone's, if the operator has had to name it.
	ca string
	session
}

// A session is what Keystone has said of the operator.
type session struct {
	User, Project struct{ ID, Name string }
	Roles         []struct{ Name string }
	// Credential is set after a login with an application credential.
	Credential *struct{ Restricted bool } `json:"application_credential"`
}

// credentials are how to log in, and where that was read.
type credentials struct {
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
	tls      *tls.Config
	from     string
}

// connect logs in once. The client does so again by itself when its token expires.
func (o *openStack) connect(ctx context.Context) error {
	o.connecting.Lock()
	defer o.connecting.Unlock()
	if o.services != nil {
		return nil
	}
	creds, err := o.credentials()
	if err != nil {
		return err
	}
	creds.auth.AllowReauth = creds.auth.TokenID == ""
	s := &services{region: creds.endpoint.Region}
	s.noteCA(creds.tls)
	client, err := config.NewProviderClient(ctx, creds.auth, config.WithHTTPClient(http.Client{Timeout: 3 * time.Minute}), config.WithTLSConfig(creds.tls))
	if err != nil {
		return fmt.Errorf("cannot log in to OpenStack at %s: %w; check the credentials in %s", creds.auth.IdentityEndpoint, explain(err), creds.from)
	}
	client.UserAgent.Prepend("slipway")
	client.RetryFunc = retry
	if token, ok := client.GetAuthResult().(interface{ ExtractInto(any) error }); ok {
		_ = token.ExtractInto(&s.session) // Only the checks and services.cloud need it.
	}
	if s.keystone, err = openstack.NewIdentityV3(client, gophercloud.EndpointOpts{}); err != nil {
		return err
	}
	for _, service := range []struct {
		name string
		into **gophercloud.ServiceClient
		open func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
	}{
		{"Heat", &s.heat, openstack.NewOrchestrationV1}, {"Nova", &s.nova, openstack.NewComputeV2},
		{"Neutron", &s.neutron, openstack.NewNetworkV2}, {"Glance", &s.glance, openstack.NewImageV2},
	} {
		if *service.into, err = service.open(client, creds.endpoint); err != nil {
			return fmt.Errorf("cannot find %s in the cloud's catalog: %w; check the region in %s", service.name, explain(err), creds.from)
		}
	}
	if cinder, err := openstack.NewBlockStorageV3(client, creds.endpoint); err == nil {
		s.cinder = cinder
	}
	octavia, err := openstack.NewLoadBalancerV2(client, creds.endpoint)
	if _, absent := errors.AsType[*gophercloud.ErrEndpointNotFound](err); err != nil && !absent {
		return fmt.Errorf("Octavia is in the cloud's catalog, but does not answer: %w", explain(err)) //nolint:staticcheck // a name
	}
	if o.services = s; err == nil {
		s.octavia = octavia
	}
	return nil
}

// noteCA keeps the authority of the first connection, which is to Keystone, if it is not one of the system's.
func (s *services) noteCA(config *tls.Config) {
	if config == nil || config.RootCAs == nil {
		return
	}
	var first sync.Once
	config.VerifyConnection = func(state tls.ConnectionState) error {
		for _, chain := range state.VerifiedChains {
			root := &pem.Block{Type: "CERTIFICATE", Bytes: chain[len(chain)-1].Raw}
			first.Do(func() { s.ca = string(pem.EncodeToMemory(root)) })
		}
		return nil
	}
}

// Location implements provider.Locator.
func (o *openStack) Location(ctx context.Context) (string, error) {
	if err := o.connect(ctx); err != nil {
		return "", err
	}
	// Heat's address tells the regions apart, whether or not the credentials name one.
	heat, _, _ := strings.Cut(o.heat.Endpoint, "/v1/")
	return fmt.Sprintf("OpenStack project %s, at %s", o.Project.Name, heat), nil
}

// retry repeats what the cloud has throttled, and a read that failed on the way. A write that may have arrived is not sent twice.
func retry(ctx context.Context, method, _ string, _ *gophercloud.RequestOpts, err error, failures uint) error {
	answer, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	throttled := answer.Actual == http.StatusTooManyRequests
	flaky := method == http.MethodGet && (!answered || answer.Actual >= http.StatusBadGateway)
	if failures > maxRetries || !throttled && !flaky {
		return err
	}
	pause := time.Second / 4 << failures
	if asked, err := time.ParseDuration(answer.ResponseHeader.Get("Retry-After") + "s"); err == nil {
		pause = min(asked, time.Minute)
	}
	return wait.Sleep(ctx, pause)
}

// credentials takes a named cloud first, then nova.ini, whose keys win over the environment as they always have.
func (o *openStack) credentials() (creds credentials, err error) {
	if cloud := cmp.Or(o.cfg.Cloud, o.Env("OS_CLOUD")); cloud != "" {
		creds.from = "clouds.yaml, under " + cloud
		if creds.auth, creds.endpoint, creds.tls, err = clouds.Parse(clouds.WithCloudName(cloud)); err != nil {
			return creds, fmt.Errorf("clouds.yaml: %w; download it from the cloud's dashboard to ~/.config/openstack", err)
		}
		return creds, nil
	}
	file, section, err := o.novaINI()
	if err != nil {
		return creds, err
	}
	value := func(key string, variables ...string) string {
		return cmp.Or(section.Key(key).Value(), o.Env(variables...))
	}
	creds.from = cmp.Or(file, "the OS_* variables")
	creds.endpoint = gophercloud.EndpointOpts{Region: value("region_name", "OS_REGION_NAME"),
		Availability: gophercloud.Availability(strings.TrimSuffix(o.Env("OS_INTERFACE", "OS_ENDPOINT_TYPE"), "URL"))}
	a := &creds.auth
	a.IdentityEndpoint, a.Username, a.UserID = value("auth_url", "OS_AUTH_URL"), value("username", "OS_USERNAME"), o.Env("OS_USER_ID")
	a.ApplicationCredentialID, a.ApplicationCredentialName = o.Env("OS_APPLICATION_CREDENTIAL_ID"), o.Env("OS_APPLICATION_CREDENTIAL_NAME")
	a.ApplicationCredentialSecret = o.Env("OS_APPLICATION_CREDENTIAL_SECRET")
	if a.IdentityEndpoint == "" {
		return creds, errors.New("there are no OpenStack credentials: set provider.openstack.cloud or OS_CLOUD to an entry of clouds.yaml, or source your openrc file")
	}
	domain := func(of string) (id, name string) {
		if id = o.Env("OS_"+of+"_DOMAIN_ID", "OS_DOMAIN_ID"); id == "" {
			name = cmp.Or(o.Env("OS_"+of+"_DOMAIN_NAME", "OS_DOMAIN_NAME"), "Default")
		}
		return id, name
	}
	if a.UserID != "" {
		a.Username = ""
	} else {
		a.DomainID, a.DomainName = domain("USER")
	}
	// An application credential brings its own project.
	if a.ApplicationCredentialSecret == "" {
		a.Password = value("api_key", "OS_PASSWORD")
		// In nova.ini, project_id is the project's name.
		if a.TenantName = section.Key("project_id").Value(); a.TenantName == "" {
			a.TenantID = o.Env("OS_PROJECT_ID", "OS_TENANT_ID")
		}
		if a.Scope = (&gophercloud.AuthScope{ProjectID: a.TenantID}); a.TenantID == "" {
			a.TenantName = cmp.Or(a.TenantName, o.Env("OS_PROJECT_NAME", "OS_TENANT_NAME"))
			a.Scope.ProjectName = a.TenantName
			a.Scope.DomainID, a.Scope.DomainName = domain("PROJECT")
		}
	}
	if file := o.Env("OS_CACERT"); file != "" {
		certificates, err := os.ReadFile(file)
		if creds.tls = (&tls.Config{RootCAs: x509.NewCertPool()}); err != nil || !creds.tls.RootCAs.AppendCertsFromPEM(certificates) {
			return creds, fmt.Errorf("OS_CACERT: %s cannot be read as PEM certificates", file)
		}
	}
	return creds, nil
}

// novaINI returns an empty section if there is no such file.
func (o *openStack) novaINI() (string, *ini.Section, error) {
	for _, dir := range []string{".", o.Home, "/etc/ansible"} {
		file := filepath.Join(dir, "nova.ini")
		if section, err := legacy.ReadINI(file, "openstack"); !errors.Is(err, fs.ErrNotExist) {
			return file, section, err
		}
	}
	return "", ini.Empty().Section(""), nil
}
