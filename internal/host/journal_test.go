package host

import "testing"

func TestLastError(t *testing.T) {
	for journal, want := range map[string]string{
		"I0101 starting\nError: unknown flag: --a\nUsage:\n  --b string\n": "Error: unknown flag: --a",
		"E0101 1 a.go:1] first\nE0101 1 a.go:2] second\nI0101 stopping\n":  "E0101 1 a.go:2] second",
		`{"level":"fatal","msg":"full"}` + "\n" + `{"level":"info"}`:       `{"level":"fatal","msg":"full"}`,
		"one\ntwo\n": "two",
		"":           "",
	} {
		if got := lastError(journal); got != want {
			t.Errorf("got %q from %q", got, journal)
		}
	}
}
