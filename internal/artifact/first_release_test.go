package artifact

import (
	"testing"

	"slipway/internal/release"
)

func TestTheFirstReleasesCacheServesWithoutANetwork(t *testing.T) {
	m, refs := newMirror(t), []Ref{{release.CNI, "amd64"}}
	c := m.cache(t.TempDir())
	recipe, err := upstream().Recipe(release.CNI, "amd64")
	must(t, err)
	old, err := wantOf(recipe.AsFirstRelease())
	must(t, err)
	must(t, c.store.Create())
	must(t, c.fill(t.Context(), []want{old}))

	published := m.files
	m.files = nil
	set, err := c.Get(t.Context(), upstream(), refs)
	if err != nil || len(set[refs[0]].Files) != 4 || !c.Has(upstream(), refs) {
		t.Errorf("without a network: %+v, %v", set, err)
	}
	m.files = published
	if set, err := c.Get(t.Context(), upstream(), refs); err != nil || len(set[refs[0]].Files) != 5 {
		t.Errorf("with one: %+v, %v", set, err)
	}
}
