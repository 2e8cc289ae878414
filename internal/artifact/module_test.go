package artifact

import (
	"archive/zip"
	"bytes"
	"testing"

	"slipway/internal/release"
)

func TestAModuleWithOtherContentIsRefused(t *testing.T) {
	var module bytes.Buffer
	archive := zip.NewWriter(&module)
	_, err := archive.Create("sigs.k8s.io/gateway-api@v1.6.3/go.mod")
	must(t, err)
	must(t, archive.Close())
	m := newMirror(t)
	for want, content := range map[string][]byte{
		"not the published h1:": module.Bytes(), "not a Go module": []byte("<html>"),
	} {
		m.files["/go/sigs.k8s.io/gateway-api/@v/v1.6.3.zip"] = content
		_, err := m.cache(t.TempDir()).Get(t.Context(), upstream(), []Ref{{release.GatewayAPI, "amd64"}})
		wantError(t, err, want)
	}
}
