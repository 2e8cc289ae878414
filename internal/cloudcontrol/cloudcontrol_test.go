package cloudcontrol

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func manual(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheManualHasEveryPermission(t *testing.T) {
	var policy struct{ Statement []statement }
	if err := json.Unmarshal([]byte(aws("demo").Identity.Policy), &policy); err != nil {
		t.Fatal(err)
	}
	for _, s := range policy.Statement {
		for _, action := range s.Action {
			if _, name, _ := strings.Cut(action, ":"); !strings.Contains(manual(t, "aws.md"), "`"+name+"`") {
				t.Errorf("docs/aws.md lacks %s", action)
			}
		}
	}
	rows := strings.Split(manual(t, "gce.md"), "\n")
	for _, permission := range gce().Identity.Grants {
		parts := strings.Split(permission, ".")
		hasIt := func(row string) bool {
			return strings.Contains(row, "`"+parts[1]+"`") && strings.Contains(row, "`"+parts[2]+"`")
		}
		if !slices.ContainsFunc(rows, hasIt) {
			t.Errorf("docs/gce.md lacks %s", permission)
		}
	}
	for _, role := range openStack().Identity.Grants {
		if !strings.Contains(manual(t, "openstack.md"), "`"+role+"`") {
			t.Errorf("docs/openstack.md lacks %s", role)
		}
	}
}

func TestAValueStaysText(t *testing.T) {
	const want = "[Global]\nsecret = \"a\\\"b\\\\c\\n[x] ;#\"\n"
	if got := section("Global", "empty", "", "secret", "a\"b\\c\n[x] ;#"); got != want {
		t.Errorf("got %q", got)
	}
}
