package provider

import (
	"fmt"
	"strings"
	"testing"
)

func TestAssign(t *testing.T) {
	lowest := func(pool string, taken func(string) bool) string {
		for n := 1; ; n++ {
			if name := fmt.Sprint(pool, "-", n); !taken(name) {
				return name
			}
		}
	}
	for _, c := range []struct {
		have   string
		counts map[string]int
		want   string
	}{
		{"", map[string]int{"b": 1, "a": 2}, "+a-1 +a-2 +b-1"},
		{"a-3 a-1", map[string]int{"a": 2}, "a-1 a-3"},
		{"a-3 a-1", map[string]int{"a": 4}, "a-1 a-3 +a-2 +a-4"},
		{"a-10 a-9 a-2", map[string]int{"a": 2}, "a-2 a-9 -a-10"},
		{"a-1 b-1", map[string]int{"b": 0, "c": 1}, "-a-1 -b-1 +c-1"},
	} {
		var have []Machine
		for name := range strings.FieldsSeq(c.have) {
			have = append(have, Machine{Name: name, Pool: name[:1]})
		}
		a := Assign(have, c.counts, lowest)
		var got []string
		for _, m := range a.Keep {
			got = append(got, m.Name)
		}
		for _, m := range a.Remove {
			got = append(got, "-"+m.Name)
		}
		for _, m := range a.Create {
			got = append(got, "+"+m.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q under %v: got %v, want %s", c.have, c.counts, got, c.want)
		}
	}
}
