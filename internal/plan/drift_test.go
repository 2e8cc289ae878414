package plan

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestDrift(t *testing.T) {
	object := func(text string) *unstructured.Unstructured {
		u := new(unstructured.Unstructured)
		if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
			t.Fatal(err)
		}
		return u
	}
	for _, c := range []struct{ name, want, live, shown string }{
		{"fields that others add", "spec: {a: 1}", "{spec: {a: 1, b: 2}, metadata: {uid: x}}", ""},
		{"status", "status: {a: 1}", "status: {a: 2}", ""},
		{"zero values that the API drops", "spec: {a: 0, b: false, c: '', d: null}", "spec: {}", ""},
		{"a rewritten quantity", "resources: {cpu: 1000m}", "resources: {cpu: '1'}", ""},
		{"items that others add", "list: [{key: a}]", "list: [{key: b}, {key: a, more: 1}]", ""},
		{"a value", "spec: {replicas: 2}", "spec: {replicas: 5}", "~ spec.replicas: 5 → 2"},
		{"a value that should be zero", "spec: {paused: false}", "spec: {paused: true}", "~ spec.paused: true → false"},
		{"text that only looks like a quantity", "data: {a: 1000m}", "data: {a: '1'}", `~ data.a: "1" → "1000m"`},
		{"a missing item", "list: [a, b]", "list: [a]", `~ list[1]: null → "b"`},
		{"another shape", "spec: {a: 1}", "spec: text", "~ spec.a: null → 1"},
		{"a Secret", "{kind: Secret, data: {a: bmV3}}", "{kind: Secret, data: {a: b2xk}}", "~ data.a: secret, not shown"},
	} {
		if got := strings.Join(drift(object(c.want), object(c.live)), "\n"); got != c.shown {
			t.Errorf("%s: got %q, want %q", c.name, got, c.shown)
		}
	}
}
