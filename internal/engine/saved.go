package engine

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/decide"
	"slipway/internal/plan"
)

const (
	savedPlanFormat = 1
	maxSavedPlan    = 256 << 20
)

// A SavedPlan is a plan as it was reviewed. It is never carried out itself:
// the run plans again, and must come to the same.
type SavedPlan struct {
	Format int `json:"slipwayPlan"`
	// Slipway is the version that saved it. The first release did not say.
	Slipway string `json:"slipway,omitempty"`
	Cluster string `json:"cluster"`
	UID     string `json:"uid"`
	Serial  int64  `json:"serial"`
	// Inputs is a digest of the spec, its files and its secrets, keyed by the cluster.
	Inputs  string   `json:"inputs"`
	Limit   []string `json:"limit,omitempty"`
	Refresh bool     `json:"refreshComponents,omitempty"`
	// These two are set if the plan was made with that flag.
	EvictBarePods bool   `json:"evictBarePods,omitempty"`
	Adopt         bool   `json:"adopt,omitempty"`
	Steps         []Step `json:"steps"`
}

// A Step is one operation that makes a difference.
type Step struct {
	Subject string        `json:"subject"`
	Action  string        `json:"action"`
	Changes []plan.Change `json:"changes"`
}

func (s Step) String() string { return s.Subject + ": " + s.Action }

// stepsOf returns the operations that make a difference. Each change by the provider is a step of its own.
func stepsOf(ops []*plan.Op) []Step {
	steps := []Step{}
	for _, op := range ops {
		switch {
		case op.OnMachines():
			for _, change := range op.Changes {
				action := string(change.Verb) + " " + change.What
				steps = append(steps, Step{op.Subject(), action, []plan.Change{change}})
			}
		case op.Effect != plan.Checks:
			steps = append(steps, Step{op.Subject(), op.Action.String(), op.Changes})
		}
	}
	return steps
}

// Save returns a decision from Plan as a file's content.
func (e *Engine) Save(d *decide.Decision) (*SavedPlan, error) {
	in := e.Intent
	saved := &SavedPlan{
		Format: savedPlanFormat, Slipway: e.Version, Cluster: in.Spec.Name, Limit: in.Limit, Refresh: in.Refresh,
		EvictBarePods: in.EvictBarePods, Adopt: in.Adopt, Steps: stepsOf(d.Ops),
	}
	var key []byte
	var secrets []string
	// Without a key, the digest would let a reader test guesses at a secret.
	if r := d.Stored; r != nil {
		saved.UID, saved.Serial, key, secrets = r.UID, r.Serial, r.Keys.Seed, in.Secrets.All()
	}
	text, err := in.Spec.YAML()
	if err != nil {
		return nil, err
	}
	// The first release wrote its default version into the spec's text. For a cluster that exists, both mean the same.
	if e.Reviewed != nil && e.Reviewed.byFirstRelease() && in.Spec.Kubernetes.Version == "" && d.Stored != nil {
		text = bytes.Replace(text, []byte("\nkubernetes:\n"), []byte("\nkubernetes:\n  version: \"1.34\"\n"), 1)
	}
	checkout, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir() // A path can begin with it only if it is set.
	// A pipeline's jobs have their checkouts in different places.
	inputs := fmt.Sprintf("%q", []any{text, secrets, in.Files.Manifests, in.Files.ChartFiles, in.Files.HookFiles})
	if len(in.Files.HostFiles) > 0 {
		inputs += fmt.Sprintf("%q", in.Files.HostFiles)
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.NewReplacer(checkout+"/", "", home+"/", "~/").Replace(inputs)))
	saved.Inputs = fmt.Sprintf("%x", mac.Sum(nil))
	return saved, nil
}

// Restate gives an intent the choices with which the plan was made.
func (s *SavedPlan) Restate(in *decide.Intent) {
	in.Limit, in.Refresh, in.EvictBarePods, in.Adopt = s.Limit, s.Refresh, s.EvictBarePods, s.Adopt
	in.AsFirstRelease = s.byFirstRelease()
}

func (s *SavedPlan) byFirstRelease() bool { return s.Slipway == "" }

// ReadPlan reads what `plan --out` wrote.
func ReadPlan(file string) (*SavedPlan, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	saved := new(SavedPlan)
	err = json.NewDecoder(io.LimitReader(in, maxSavedPlan)).Decode(saved)
	if saved.Format > savedPlanFormat {
		return nil, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway",
			file, saved.Format, savedPlanFormat)
	}
	if err != nil || saved.Format < 1 {
		return nil, fmt.Errorf("%s is not a whole plan as `slipway plan --out` writes it: "+
			"pass that file on unchanged", file)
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

// checkReviewed refuses a decision that is not the one which was saved.
func (e *Engine) checkReviewed(d *decide.Decision) error {
	now, err := e.Save(d)
	if err != nil {
		return err
	}
	var moved string
	switch was := e.Reviewed; {
	case was.Cluster != now.Cluster:
		moved = "it is for cluster " + was.Cluster
	case was.UID != now.UID || was.Serial != now.Serial:
		moved = "another run has changed the cluster since (see `slipway history`)"
	case was.Inputs != now.Inputs:
		moved = "the spec, or a file or secret that it names, has changed since, or another version of Slipway saved it"
	case !slices.EqualFunc(was.Steps, now.Steps, Step.same):
		moved = "the hosts have changed since, and would need other steps, or another version of Slipway saved it"
	default:
		return nil
	}
	return fmt.Errorf("the saved plan is refused: %s; plan and review again", moved)
}
