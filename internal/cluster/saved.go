package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/plan"
	"slipway/internal/render"
)

const (
	savedPlanFormat = 1
	maxSavedPlan    = 256 << 20
)

// A SavedPlan is a plan as it was reviewed. It is never carried out itself: the run plans again, and must come to the same.
type SavedPlan struct {
	Format  int    `json:"slipwayPlan"`
	Cluster string `json:"cluster"`
	UID     string `json:"uid"`
	Serial  int64  `json:"serial"`
	// Inputs is a digest of the spec, its files and its secrets, keyed by the cluster.
	Inputs  string   `json:"inputs"`
	Limit   []string `json:"limit,omitempty"`
	Refresh bool     `json:"refreshComponents,omitempty"`
	Steps   []Step   `json:"steps"`
}

// A Step is one operation that makes a difference.
type Step struct {
	Subject string        `json:"subject"`
	Action  string        `json:"action"`
	Changes []plan.Change `json:"changes"`
}

func (s Step) String() string { return s.Subject + ": " + s.Action }

func (p *Preview) steps() []Step {
	steps := []Step{}
	for _, change := range p.Machines {
		steps = append(steps, Step{"machines", string(change.Verb) + " " + change.What, []plan.Change{change}})
	}
	for _, op := range p.Ops {
		if op.Effect != plan.Checks {
			steps = append(steps, Step{op.Subject(), op.Action.String(), op.Changes})
		}
	}
	return steps
}

// Save returns a preview from Plan as a file's content.
func (c *Cluster) Save(p *Preview) (*SavedPlan, error) {
	saved := &SavedPlan{Format: savedPlanFormat, Cluster: c.spec.Name, Limit: c.Limit, Refresh: c.Refresh, Steps: p.steps()}
	var key []byte
	var secrets []string
	// Without a key, the digest would let a reader test guesses at a secret.
	if r := p.stored; r != nil {
		saved.UID, saved.Serial, key, secrets = r.UID, r.Serial, r.Keys.Seed, c.secrets.All()
	}
	var files render.Input
	text, err1 := c.spec.YAML()
	checkout, err2 := os.Getwd()
	if err := errors.Join(err1, err2, c.readFiles(&files)); err != nil {
		return nil, err
	}
	// A pipeline's jobs have their checkouts in different places.
	inputs := fmt.Sprintf("%q", []any{text, secrets, files.Manifests, files.ChartFiles, files.HookFiles})
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.NewReplacer(checkout+"/", "", c.Home+"/", "~/").Replace(inputs)))
	saved.Inputs = fmt.Sprintf("%x", mac.Sum(nil))
	return saved, nil
}

// ReadPlan reads what `plan --out` wrote.
func ReadPlan(file string) (*SavedPlan, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	saved := new(SavedPlan)
	if err := json.NewDecoder(io.LimitReader(in, maxSavedPlan)).Decode(saved); saved.Format > savedPlanFormat {
		return nil, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway", file, saved.Format, savedPlanFormat)
	} else if err != nil || saved.Format < 1 {
		return nil, fmt.Errorf("%s is not a whole plan as `slipway plan --out` writes it: pass that file on unchanged", file)
	}
	return saved, nil
}

// A certificate that is to be issued is another at each planning, and so are the two annotations that follow from it.
// This matches a line of a diff that sets one, and has all but its new value as the first group.
var issuedHash = regexp.MustCompile(`(?m)^(~ \S*annotations\.slipway/(?:hash|revision): \S+ → )"[0-9a-f]{16}"$`)

// same reports whether two steps do the same, apart from the certificates that they would issue.
func (s Step) same(other Step) bool {
	return s.String() == other.String() && slices.EqualFunc(s.Changes, other.Changes, func(a, b plan.Change) bool {
		a.Diff, b.Diff = issuedHash.ReplaceAllString(a.Diff, "$1"), issuedHash.ReplaceAllString(b.Diff, "$1")
		return a == b
	})
}

// checkSaved takes the lock, and keeps it for the run. What was reviewed counts as agreed to.
func (r *run) checkSaved(ctx context.Context, f *fleet) error {
	preview, err := r.preview(ctx, f, r.lock)
	if err != nil {
		return err
	}
	now, err := r.Save(preview)
	if err != nil {
		return err
	}
	var moved string
	switch was := r.errand.Reviewed; {
	case was.Cluster != now.Cluster:
		moved = "it is for cluster " + was.Cluster
	case was.UID != now.UID || was.Serial != now.Serial:
		moved = "another run has changed the cluster since (see `slipway history`)"
	case was.Inputs != now.Inputs:
		moved = "the spec, or a file or secret that it names, has changed since, or another version of Slipway saved it"
	case !slices.EqualFunc(was.Steps, now.Steps, Step.same):
		moved = "the hosts have changed since, and would need other steps, or another version of Slipway saved it"
	default:
		for _, step := range now.Steps {
			r.approved[step.String()] = true
		}
		return nil
	}
	return fmt.Errorf("the saved plan is refused, and nothing was changed: %s; plan and review again", moved)
}
