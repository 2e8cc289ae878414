package gce

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/oauth2/jwt"
	resourcemanager "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iam/v1"
	"google.golang.org/api/option"

	"slipway/internal/provider"
	"slipway/internal/wait"
)

const maxRetries = 7

// connect makes the client once.
func (g *gce) connect(ctx context.Context) error {
	g.connecting.Lock()
	defer g.connecting.Unlock()
	if g.api != nil {
		return nil
	}
	// Tokens are fetched for as long as the client lives.
	ctx = context.WithoutCancel(ctx)
	tokens, project, err := g.credentials(ctx)
	if err != nil {
		return err
	}
	if g.project = cmp.Or(g.cfg.Project, project); g.project == "" {
		return errors.New("no Google Cloud project is named: set provider.gce.project")
	}
	client := &http.Client{Transport: patient{&oauth2.Transport{Source: tokens}}}
	options := func(service string) []option.ClientOption {
		endpoint := g.Env("CLOUDSDK_API_ENDPOINT_OVERRIDES_" + service)
		return []option.ClientOption{option.WithHTTPClient(client), option.WithEndpoint(endpoint)}
	}
	if g.iam, err = iam.NewService(ctx, options("IAM")...); err != nil {
		return err
	}
	if g.projects, err = resourcemanager.NewService(ctx, options("CLOUDRESOURCEMANAGER")...); err != nil {
		return err
	}
	g.api, err = compute.NewService(ctx, options("COMPUTE")...)
	return err
}

// Location implements provider.Locator. It has no region, since a cluster is found in any.
func (g *gce) Location(ctx context.Context) (string, error) {
	err := g.connect(ctx)
	return "Google Cloud project " + g.project, err
}

func (g *gce) credentials(ctx context.Context) (tokens oauth2.TokenSource, project string, err error) {
	if g.cfg.CredentialsFile == "" {
		found, err := google.FindDefaultCredentials(ctx, compute.CloudPlatformScope)
		if err != nil {
			return nil, "", errors.New("there are no Google credentials: run `gcloud auth application-default login`, or set provider.gce.credentialsFile")
		}
		return found.TokenSource, found.ProjectID, nil
	}
	key, err := os.ReadFile(string(g.cfg.CredentialsFile))
	if err != nil {
		return nil, "", fmt.Errorf("the service account's key: %w", err)
	}
	if key = bytes.TrimSpace(bytes.TrimPrefix(key, []byte("\ufeff"))); bytes.HasPrefix(key, []byte("{")) {
		found, err := google.CredentialsFromJSONWithType(ctx, key, google.ServiceAccount, compute.CloudPlatformScope)
		if err != nil {
			return nil, "", fmt.Errorf("%s is not a service account's JSON key: download it again", g.cfg.CredentialsFile)
		}
		return found.TokenSource, found.ProjectID, nil
	}
	if !bytes.Contains(key, []byte("PRIVATE KEY-----")) || g.cfg.ServiceAccountEmail == "" {
		return nil, "", fmt.Errorf("%s must be a JSON key, or a PEM one with provider.gce.serviceAccountEmail set", g.cfg.CredentialsFile)
	}
	config := jwt.Config{
		Email: g.cfg.ServiceAccountEmail, PrivateKey: key, Scopes: []string{compute.CloudPlatformScope},
		TokenURL: cmp.Or(g.Env("CLOUDSDK_AUTH_TOKEN_HOST"), google.JWTTokenURL),
	}
	return config.TokenSource(ctx), "", nil
}

// patient repeats a request that was throttled or met a server's error. All that Slipway makes has a name, so a repeat makes no second one.
type patient struct{ http.RoundTripper }

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	for try := 0; ; try++ {
		attempt := request.Clone(request.Context())
		if request.GetBody != nil {
			attempt.Body, _ = request.GetBody() // it is in memory
		}
		response, err := p.RoundTripper.RoundTrip(attempt)
		if err != nil || response.StatusCode < http.StatusBadRequest || try == maxRetries {
			return response, err
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(body))
		// Compute Engine gives 403 for its rate limits, and 400 for a thing that another operation holds.
		busy := bytes.Contains(body, []byte("ateLimitExceeded")) || bytes.Contains(body, []byte("resourceNotReady"))
		if err == nil && !busy && response.StatusCode != http.StatusTooManyRequests && response.StatusCode < http.StatusInternalServerError {
			return response, nil
		}
		if err := backOff(request.Context(), try); err != nil {
			return nil, err
		}
	}
}

func backOff(ctx context.Context, try int) error {
	pause := time.Second / 8 << try
	return wait.Sleep(ctx, pause+rand.N(pause))
}

// hasReason reports whether an operation has failed with a code that starts so.
func hasReason(err error, prefix string) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && slices.ContainsFunc(refusal.Errors, func(e googleapi.ErrorItem) bool {
		return strings.HasPrefix(e.Reason, prefix)
	})
}

// isFull reports whether a zone has no room for an instance now.
func isFull(err error) bool { return hasReason(err, "ZONE_RESOURCE_POOL_EXHAUSTED") }

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && refusal.Code == code
}

func ignoreAbsent(err error) error {
	if hasCode(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// A change is a call that starts an operation.
type change interface {
	Do(...googleapi.CallOption) (*compute.Operation, error)
}

// do carries a change out to its end, and starts it again while something that it needs is not ready.
func (g *gce) do(ctx context.Context, call change) error {
	for try := 0; ; try++ {
		op, err := call.Do()
		if err == nil {
			err = g.await(ctx, op)
		}
		if !hasReason(err, "RESOURCE_NOT_READY") || try == maxRetries {
			return err
		}
		if err := backOff(ctx, try); err != nil {
			return err
		}
	}
}

// await returns an operation's error as the API's own would come.
func (g *gce) await(ctx context.Context, op *compute.Operation) (err error) {
	project := cmp.Or(projectOf(op.SelfLink), g.project)
	// Wait returns after about two minutes, or sooner when the service is busy.
	for err == nil && op.Status != "DONE" {
		switch {
		case op.Zone != "":
			op, err = g.api.ZoneOperations.Wait(project, path.Base(op.Zone), op.Name).Context(ctx).Do()
		case op.Region != "":
			op, err = g.api.RegionOperations.Wait(project, path.Base(op.Region), op.Name).Context(ctx).Do()
		default:
			op, err = g.api.GlobalOperations.Wait(project, op.Name).Context(ctx).Do()
		}
	}
	if err != nil || op.Error == nil {
		return err
	}
	failure := &googleapi.Error{Code: int(op.HttpErrorStatusCode)}
	var messages []string
	for _, e := range op.Error.Errors {
		messages = append(messages, e.Message)
		failure.Errors = append(failure.Errors, googleapi.ErrorItem{Reason: e.Code})
	}
	failure.Message = strings.Join(messages, "; ")
	return failure
}

// projectOf returns the project in a resource's link, or "" for a bare name.
func projectOf(link string) string {
	_, rest, _ := strings.Cut(link, "projects/")
	project, _, _ := strings.Cut(rest, "/")
	return project
}

// explain says what failed in Google's words, and what to do.
func explain(what string, err error) error {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if _, denied := errors.AsType[*oauth2.RetrieveError](err); denied {
		return fmt.Errorf("%s: %w; check the service account and its key", what, err)
	} else if !ok && err != nil {
		return fmt.Errorf("%s: %w", what, err)
	} else if !ok {
		return nil
	}
	fix := "mend that, and run the command again"
	switch text := strings.ToLower(refusal.Message); {
	case strings.Contains(text, "quota"):
		fix = "free some, or ask for more under IAM & Admin > Quotas, and run the command again"
	case strings.Contains(text, "not have enough resources"):
		fix = "try later, or choose another machine.type or machine.zones"
	case strings.Contains(text, "requireoslogin"):
		fix = osLoginRemedy
	case refusal.Code == http.StatusForbidden:
		fix = "grant that permission to the account; docs/gce.md lists the roles"
	}
	message := strings.TrimSuffix(refusal.Message, ".")
	return provider.Explained(fmt.Sprintf("%s: %s (HTTP %d); %s", what, message, refusal.Code, fix), err)
}

const osLoginRemedy = "Slipway logs in with SSH keys, which OS Login ignores: " +
	"have the project exempted from the organization policy compute.requireOsLogin"
