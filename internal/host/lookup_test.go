package host

import "testing"

func TestAFailedLookupIsToldFromOtherFailures(t *testing.T) {
	for said, want := range map[string]bool{
		"W: Failed to fetch http://deb.debian.org/debian  Temporary failure resolving 'deb.debian.org'": true,
		"Curl error (6): Couldn't resolve host name for https://mirrors.example.com":                    true,
		"E: Unable to locate package haproxy":                                                           false,
	} {
		if lookupMessage.MatchString(said) != want {
			t.Errorf("%q counts as a failed lookup: %t", said, !want)
		}
	}
}
