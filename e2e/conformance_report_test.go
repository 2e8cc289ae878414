//go:build e2e

package e2e

import (
	"encoding/xml"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const knownFailuresFile = "testdata/conformance/known-failures.yaml"

// The only causes that excuse a failure.
const (
	causeImage  = "stand-in image"
	causeKernel = "kernel"
)

type knownFailure struct{ Test, Cause, Why string }

// A testCase is one entry of the suite's JUnit file: a test, or a step of the suite's own setup.
type testCase struct {
	Name   string `xml:"name,attr"`
	Status string `xml:"status,attr"`
}

func readReport(t *testing.T, file string) []testCase {
	t.Helper()
	var report struct {
		Cases []testCase `xml:"testsuite>testcase"`
	}
	check(t, xml.Unmarshal([]byte(readFile(t, file)), &report))
	return report.Cases
}

// readKnownFailures returns, by test name, those that apply to this run.
func readKnownFailures(t *testing.T, standIns bool) map[string]knownFailure {
	t.Helper()
	var listed []knownFailure
	check(t, yaml.Unmarshal([]byte(readFile(t, knownFailuresFile)), &listed))
	known := map[string]knownFailure{}
	for _, f := range listed {
		if !slices.Contains([]string{causeImage, causeKernel}, f.Cause) || f.Why == "" {
			t.Fatalf("%s: %q needs a why, and the cause %q or %q", knownFailuresFile, f.Test, causeImage, causeKernel)
		}
		if standIns || f.Cause != causeImage {
			known[f.Test] = f
		}
	}
	return known
}

// judgeConformance demands that exactly the known failures fail. A conformance test that is skipped has failed.
func judgeConformance(t *testing.T, cases []testCase, standIns bool) {
	t.Helper()
	focus, err := regexp.Compile(*conformanceFocus)
	check(t, err)
	known := readKnownFailures(t, standIns)
	passed, total := 0, 0
	for _, c := range cases {
		name, isTest := strings.CutPrefix(c.Name, "[It] ")
		if !isTest && c.Status != "passed" && c.Status != "skipped" {
			t.Errorf("the suite's own step %s: %s", name, c.Status)
		}
		chosen := c.Status != "skipped" || focus.MatchString(name)
		if !isTest || !strings.Contains(name, "[Conformance]") || !chosen {
			continue
		}
		total++
		excuse, listed := known[name]
		switch {
		case c.Status == "passed" && listed:
			passed++
			t.Errorf("passes, so take it out of %s: %s", knownFailuresFile, name)
		case c.Status == "passed":
			passed++
		case listed:
			t.Logf("known failure (%s: %s): %s", excuse.Cause, excuse.Why, name)
		default:
			t.Errorf("%s: %s", c.Status, name)
		}
	}
	if total == 0 {
		t.Fatalf("no conformance test matches %q", *conformanceFocus)
	}
	t.Logf("%d of %d conformance tests passed (%.1f%%)", passed, total, 100*float64(passed)/float64(total))
}
