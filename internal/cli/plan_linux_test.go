package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestThePlanOfANewClusterMakesNothing(t *testing.T) {
	inEmptyFolder(t)
	slipway(t, 0, "init unmade")
	if out := slipway(t, 0, "plan"); !strings.Contains(out, "machine compute-2") {
		t.Errorf("got %s", out)
	}
	if out := slipway(t, 2, "plan --detailed-exitcode -o json"); !json.Valid([]byte(out)) {
		t.Errorf("got %s", out)
	}
	if out := slipway(t, 0, "list"); strings.Contains(out, "unmade") {
		t.Errorf("got %s", out)
	}
}
