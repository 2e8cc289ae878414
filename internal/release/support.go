package release

import (
	"fmt"
	"time"
)

// Support is whether upstream still fixes a minor version.
type Support string

// The states of support.
const (
	Supported    Support = "supported"
	EndingSoon   Support = "ending soon"
	OutOfSupport Support = "out of support"
)

// noticeDays is how long before the end of support the warnings begin.
const noticeDays = 60

// SupportAt returns the minor version's state at a time.
func (m Minor) SupportAt(now time.Time) Support {
	dayAfter := m.EndOfSupport.AddDate(0, 0, 1)
	switch {
	case !now.Before(dayAfter):
		return OutOfSupport
	case !now.Before(m.EndOfSupport.AddDate(0, 0, -noticeDays)):
		return EndingSoon
	}
	return Supported
}

// SupportWarnings tells the operator of a cluster on this version that its support has ended, or soon will,
// and names the next step. It returns nothing for a version with more time left.
func SupportWarnings(version string, now time.Time) []string {
	next := NextMinor(version)
	if _, known := findMinor(next); !known {
		return supportWarnings(version, now, "get a newer Slipway, which knows "+next)
	}
	return supportWarnings(version, now, fmt.Sprintf("set kubernetes.version to %q and run `slipway up`", next))
}

// SupportWarningsForNew is SupportWarnings for a cluster that does not exist yet, and so can start on any version.
func SupportWarningsForNew(version string, now time.Time) []string {
	if MinorOf(version) == Newest().Name {
		return SupportWarnings(version, now)
	}
	return supportWarnings(version, now, fmt.Sprintf("set kubernetes.version to %q for a new cluster", Newest().Name))
}

func supportWarnings(version string, now time.Time, nextStep string) []string {
	m, known := findMinor(version)
	if !known {
		return nil
	}
	end := m.EndOfSupport.Format(time.DateOnly)
	switch m.SupportAt(now) {
	case OutOfSupport:
		const text = "Kubernetes %s is out of support since %s, and gets no more security fixes: %s"
		return []string{fmt.Sprintf(text, m.Name, end, nextStep)}
	case EndingSoon:
		return []string{fmt.Sprintf("Kubernetes %s goes out of support on %s: %s", m.Name, end, nextStep)}
	}
	return nil
}
