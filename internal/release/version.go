package release

import (
	"fmt"
	"strings"

	"golang.org/x/mod/semver"
)

// Compare orders two versions that are written without a "v", such as 1.37 or 3.6.17.
func Compare(a, b string) int { return semver.Compare("v"+a, "v"+b) }

// MinorOf returns 3.6 for 3.6.17, and "" for text that is no version.
func MinorOf(version string) string { return strings.TrimPrefix(semver.MajorMinor("v"+version), "v") }

// NextMinor returns 3.7 for 3.6.17.
func NextMinor(version string) string {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // What is no version counts as 0.0.
	return fmt.Sprintf("%d.%d", major, minor+1)
}
