package engine

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/plan"
)

func TestASavedStepIgnoresOnlyWhatANewCertificateChanges(t *testing.T) {
	step := func(line, digit string) Step {
		diff := "~ spec.replicas: 1 → 2\n" + fmt.Sprintf(line, strings.Repeat(digit, 16))
		return Step{"cluster", "apply manifests", []plan.Change{{Verb: plan.Update, What: "web", Diff: diff}}}
	}
	for line, same := range map[string]bool{
		`~ metadata.annotations.slipway/hash: "0000000000000000" → "%s"`:         true,
		`~ spec.template.metadata.annotations.slipway/revision: null → "%s"`:     true,
		`~ metadata.annotations.slipway/hash: "%s" → "0000000000000000"`:         false,
		`~ spec.template.spec.containers[0].image: "web@sha256:%s" → "web:next"`: false,
		`~ data.token: "old" → "%s"`:                                             false,
	} {
		if got := step(line, "a").same(step(line, "b")); got != same {
			t.Errorf("with another value in %s, the steps are the same: %t", line, got)
		}
	}
}
