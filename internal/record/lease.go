package record

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"slipway/internal/layout"
	"slipway/internal/remote"
)

// A Leaser is a host that keeps a share of the lock.
type Leaser interface {
	// Lease returns a *HeldError if the lease is someone else's.
	Lease(ctx context.Context, request LeaseRequest) error
}

// A LeaseRequest is one question to a host about its lease.
type LeaseRequest struct {
	Verb LeaseVerb
	// ID tells one run from another.
	ID     string
	Holder Holder
	For    time.Duration
}

// A LeaseVerb says what a request does.
type LeaseVerb string

// The verbs. Unlike a renewal, taking also replaces a lease that a dead run of the same origin left.
const (
	LeaseTake    LeaseVerb = "take"
	LeaseRenew   LeaseVerb = "renew"
	LeaseRelease LeaseVerb = "release"
	LeaseShow    LeaseVerb = "show"
	LeaseBreak   LeaseVerb = "break"
)

// A Runner runs a shell script as root on one host.
type Runner interface {
	Run(ctx context.Context, script string, stdin io.Reader) ([]byte, error)
}

//go:embed lease.sh
var leaseScript string

// RunLease carries a request out in a host's shell.
func RunLease(ctx context.Context, host Runner, r LeaseRequest) error {
	me, err := json.Marshal(r.Holder)
	if err != nil {
		return err
	}
	variables := fmt.Sprintf("verb=%s lease=%s id=%s origin=%s ttl=%d me=%s\n",
		r.Verb, layout.Lease, r.ID, remote.Quote(r.Holder.Origin), int(r.For.Seconds()), remote.Quote(string(me)))
	out, err := host.Run(ctx, variables+leaseScript, nil)
	if err != nil || len(out) == 0 {
		return err
	}
	left, holder, _ := strings.Cut(string(out), " ")
	seconds, _ := strconv.Atoi(left)
	held := &HeldError{Lapses: time.Duration(seconds) * time.Second}
	if err := json.Unmarshal([]byte(holder), &held.Holder); err != nil {
		held.Holder.Who = "an unknown run"
	}
	return held
}
