package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// drift lists the fields that we set and the live object does not have. Fields that
// the API server or others added are no drift: server-side apply would keep them too.
func drift(want, live *unstructured.Unstructured) []string {
	fields := maps.Clone(want.Object)
	delete(fields, "status")
	return differences("", fields, live.Object, want.GetKind() == "Secret")
}

func differences(at string, want, live any, secret bool) []string {
	switch want := want.(type) {
	case nil:
		return nil
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		var lines []string
		for _, key := range slices.Sorted(maps.Keys(want)) {
			lines = append(lines, differences(strings.TrimPrefix(at+"."+key, "."), want[key], liveMap[key], secret)...)
		}
		return lines
	case []any:
		liveList, _ := live.([]any)
		return listDifferences(at, want, liveList, secret)
	}
	wantText, _ := want.(string)
	liveText, _ := live.(string)
	switch {
	case sameScalar(at, want, live):
		return nil
	case secret:
		return []string{"~ " + at + ": secret, not shown"}
	case strings.Contains(wantText, "\n"):
		return []string{"~ " + at + ":", strings.TrimSpace(udiff.Unified("in the cluster", "wanted", liveText, wantText))}
	}
	was, _ := json.Marshal(live)
	now, _ := json.Marshal(want)
	return []string{fmt.Sprintf("~ %s: %s → %s", at, was, now)}
}

// listDifferences lets others add items, such as tolerations, as long as ours are there.
func listDifferences(at string, want, live []any, secret bool) []string {
	var lines []string
	for i, item := range want {
		at := fmt.Sprintf("%s[%d]", at, i)
		if slices.ContainsFunc(live, func(l any) bool { return len(differences(at, item, l, true)) == 0 }) {
			continue
		}
		var counterpart any
		if i < len(live) {
			counterpart = live[i]
		}
		lines = append(lines, differences(at, item, counterpart, secret)...)
	}
	return lines
}

// sameScalar allows for what the API server does on the way in: it drops zero values and rewrites quantities.
func sameScalar(at string, want, live any) bool {
	if live == nil {
		return reflect.ValueOf(want).IsZero()
	}
	wantText, liveText := fmt.Sprint(want), fmt.Sprint(live)
	if wantText == liveText {
		return true
	}
	if !slices.ContainsFunc(strings.Split(at, "."), func(key string) bool {
		return key == "resources" || key == "capacity" || key == "hard" || key == "sizeLimit" || strings.HasPrefix(key, "limits")
	}) {
		return false
	}
	a, errA := resource.ParseQuantity(wantText)
	b, errB := resource.ParseQuantity(liveText)
	return errA == nil && errB == nil && a.Equal(b)
}
