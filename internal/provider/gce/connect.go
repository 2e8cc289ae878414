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
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/oauth2/jwt"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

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
	options := []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: patient{&oauth2.Transport{Source: tokens}}})}
	if endpoint := g.Env("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE"); endpoint != "" {
		options = append(options, option.WithEndpoint(endpoint))
	}
	g.api, err = compute.NewService(ctx, options...)
	return err
}

func (g *gce) credentials(ctx context.Context) (tokens oauth2.TokenSource, project string, err error) {
	if g.cfg.CredentialsFile == "" {
		found, err := google.FindDefaultCredentials(ctx, compute.ComputeScope)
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
		found, err := google.CredentialsFromJSONWithType(ctx, key, google.ServiceAccount, compute.ComputeScope)
		if err != nil {
			return nil, "", fmt.Errorf("%s is not a service account's JSON key: download it again", g.cfg.CredentialsFile)
		}
		return found.TokenSource, found.ProjectID, nil
	}
	if !bytes.Contains(key, []byte("PRIVATE KEY-----")) || g.cfg.ServiceAccountEmail == "" {
		return nil, "", fmt.Errorf("%s must be a JSON key, or a PEM one with provider.gce.serviceAccountEmail set", g.cfg.CredentialsFile)
	}
	config := jwt.Config{Email: g.cfg.ServiceAccountEmail, PrivateKey: key, Scopes: []string{compute.ComputeScope},
		TokenURL: cmp.Or(g.Env("CLOUDSDK_AUTH_TOKEN_HOST"), google.JWTTokenURL)}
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
		if err != nil || response.StatusCode < http.StatusForbidden || try == maxRetries {
			return response, err
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(body))
		// Compute Engine gives 403 for its rate limits, and resourceNotReady for a thing that another operation holds.
		busy := bytes.Contains(body, []byte("ateLimitExceeded")) || bytes.Contains(body, []byte("resourceNotReady"))
		if err == nil && !busy && response.StatusCode != http.StatusTooManyRequests && response.StatusCode < http.StatusInternalServerError {
			return response, nil
		}
		pause := time.Second / 8 << try
		if err := wait.Sleep(request.Context(), pause+rand.N(pause)); err != nil {
			return nil, err
		}
	}
}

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

// do carries a change out to its end. An operation's error comes back as the API's own would.
func (g *gce) do(ctx context.Context, call change) error {
	op, err := call.Do()
	// Wait returns after about two minutes, or sooner when the service is busy.
	for err == nil && op.Status != "DONE" {
		switch {
		case op.Zone != "":
			op, err = g.api.ZoneOperations.Wait(g.project, path.Base(op.Zone), op.Name).Context(ctx).Do()
		case op.Region != "":
			op, err = g.api.RegionOperations.Wait(g.project, path.Base(op.Region), op.Name).Context(ctx).Do()
		default:
			op, err = g.api.GlobalOperations.Wait(g.project, op.Name).Context(ctx).Do()
		}
	}
	if err != nil || op.Error == nil {
		return err
	}
	var messages []string
	for _, e := range op.Error.Errors {
		messages = append(messages, e.Message)
	}
	return &googleapi.Error{Code: int(op.HttpErrorStatusCode), Message: strings.Join(messages, "; ")}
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
	case refusal.Code == http.StatusForbidden:
		fix = "grant that permission to the account; docs/gce.md lists the roles"
	}
	return fmt.Errorf("%s: %s (HTTP %d); %s", what, strings.TrimSuffix(refusal.Message, "."), refusal.Code, fix)
}
