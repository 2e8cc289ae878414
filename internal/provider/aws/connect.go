package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"slipway/internal/legacy"
	"slipway/internal/provider"
	"slipway/internal/wait"
)

const (
	// lagLimit is how long a new resource may stay unknown to the rest of the API.
	lagLimit = 2 * time.Minute
	// workLimit is how long instances and gateways may take to come or go.
	workLimit = 10 * time.Minute
	// asideLimit is for a question that a run can do without. A private network may have no way to that service.
	asideLimit = 10 * time.Second
)

// connect makes the clients once. The SDK backs off by itself when it is throttled.
func (a *amazon) connect(ctx context.Context) error {
	a.connecting.Lock()
	defer a.connecting.Unlock()
	if a.ec2 != nil {
		return nil
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(a.cfg.Region), config.WithSharedConfigProfile(a.cfg.Profile), config.WithRetryer(newRetryer))
	if err != nil {
		return fmt.Errorf("AWS's configuration: %w", err)
	}
	if a.regionIsGuessed = cfg.Region == ""; a.regionIsGuessed {
		cfg.Region = "us-east-1"
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		// The old tools had a file of their own.
		boto, unread := legacy.ReadINI(a.Home+"/.boto", "Credentials")
		if unread != nil {
			return fmt.Errorf("there are no AWS credentials (%w): run `aws configure`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", err)
		}
		cfg.Credentials = credentials.NewStaticCredentialsProvider(boto.Key("aws_access_key_id").Value(), boto.Key("aws_secret_access_key").Value(), "")
	}
	a.ec2, a.elb, a.region = ec2.NewFromConfig(cfg), elb.NewFromConfig(cfg), cfg.Region
	a.iam, a.sts, a.quotas = iam.NewFromConfig(cfg), sts.NewFromConfig(cfg), servicequotas.NewFromConfig(cfg)
	return nil
}

// newRetryer does not repeat a request for a zone that is full, which EC2 refuses as a server's error.
func newRetryer() aws.Retryer {
	unlessFull := retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		if isFull(err) {
			return aws.FalseTernary
		}
		return aws.UnknownTernary
	})
	return retry.NewAdaptiveMode(func(adaptive *retry.AdaptiveModeOptions) {
		adaptive.StandardOptions = append(adaptive.StandardOptions, func(o *retry.StandardOptions) {
			o.MaxAttempts = 8
			o.Retryables = slices.Insert(o.Retryables, 0, retry.IsErrorRetryable(unlessFull))
		})
	})
}

// isFull reports whether EC2 has no room for an instance now.
func isFull(err error) bool {
	return slices.Contains([]string{
		"InsufficientInstanceCapacity", "UnfulfillableCapacity", "SpotMaxPriceTooLow", "MaxSpotInstanceCountExceeded",
	}, code(err))
}

// Location implements provider.Locator. Asking for the account takes no permission.
func (a *amazon) Location(ctx context.Context) (string, error) {
	if err := a.connect(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, asideLimit)
	defer cancel()
	caller, err := a.sts.GetCallerIdentity(ctx, nil)
	if err != nil {
		return "", explain("ask whose the credentials are", err)
	}
	return fmt.Sprintf("AWS account %s, region %s", aws.ToString(caller.Account), a.region), nil
}

func code(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func absent(err error) bool {
	return strings.HasSuffix(code(err), "NotFound") || code(err) == "NoSuchEntity"
}

func isDenied(err error) bool {
	return code(err) == "UnauthorizedOperation" || strings.HasPrefix(code(err), "AccessDenied")
}

// isUnknownProfile reports whether EC2 has not heard of an instance profile, which takes it some seconds.
func isUnknownProfile(err error) bool {
	return code(err) == "InvalidParameterValue" && strings.Contains(err.Error(), "IAM Instance Profile")
}

// explain says what failed in AWS's words, and what to do.
func explain(what string, err error) error {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok && err != nil {
		return fmt.Errorf("%s: %w", what, err)
	} else if !ok {
		return nil
	}
	fix, name := "mend that, and run the command again", refusal.ErrorCode()
	switch {
	case strings.Contains(name, "Exceeded"), strings.HasPrefix(name, "TooMany"):
		fix = "free some, or ask for more under Service Quotas, and run the command again"
	case strings.HasPrefix(name, "Insufficient"), name == "Unsupported":
		fix = "try later, or choose another machine.type or machine.zones"
	case isDenied(err):
		fix = "allow that action; docs/aws.md has the policy"
	case name == "AuthFailure", strings.Contains(name, "Token"):
		fix = "check the credentials"
	case name == "DependencyViolation":
		fix = "delete what else uses it, such as a Service's load balancer, and run the command again"
	}
	message := strings.TrimSuffix(cmp.Or(refusal.ErrorMessage(), "refused"), ".")
	return provider.Explained(fmt.Sprintf("%s: %s: %s; %s", what, name, message, fix), err)
}

// An operation is a method of any of the clients.
type operation[In, Out, Options any] func(context.Context, *In, ...func(*Options)) (*Out, error)

// use makes a call that names resources which may be new. EC2 is eventually consistent, so "not found" can heal.
func use[In, Out, Options any](ctx context.Context, what string, op operation[In, Out, Options], in *In) (out *Out, err error) {
	err = wait.Patiently(ctx, lagLimit, func(ctx context.Context) (err error) {
		out, err = op(ctx, in)
		if absent(err) && code(err) != "InvalidKeyPair.NotFound" || isUnknownProfile(err) {
			return err
		}
		return wait.Final(err)
	})
	return out, explain(what, err)
}

// ensure is use for a call whose result is of no interest, and may have been made before.
func ensure[In, Out, Options any](ctx context.Context, what string, op operation[In, Out, Options], in *In) error {
	_, err := use(ctx, what, func(ctx context.Context, in *In, _ ...func(*Options)) (*Out, error) {
		out, err := op(ctx, in)
		if name := code(err); strings.Contains(name, "Duplicate") || strings.Contains(name, "Already") {
			return out, nil
		}
		return out, err
	}, in)
	return err
}

// discard deletes something, once all that has just been deleted has let go of it.
func discard[In, Out, Options any](ctx context.Context, what string, op operation[In, Out, Options], in *In) error {
	return explain("delete "+what, wait.Patiently(ctx, workLimit, func(ctx context.Context) error {
		switch _, err := op(ctx, in); {
		case absent(err), code(err) == "Gateway.NotAttached":
			return nil
		case code(err) == "DependencyViolation", strings.HasSuffix(code(err), "InUse"):
			return err
		default:
			return wait.Final(err)
		}
	}))
}

type pager[Out, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Out, error)
}

// collect returns a job that reads every page of a list.
func collect[Out, Options, T any](ctx context.Context, into *[]T, pages pager[Out, Options], items func(*Out) []T) func() error {
	return func() error {
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if absent(err) {
				break
			} else if err != nil {
				return explain("look for the cluster's resources", err)
			}
			*into = append(*into, items(page)...)
		}
		return nil
	}
}
