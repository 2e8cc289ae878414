package render

import (
	"embed"
	"encoding/json"
	"strings"
	"sync"
	"text/template"

	"slipway/internal/remote"
)

//go:embed files objects
var templateFiles embed.FS

type templates struct{ *template.Template }

var loadTemplates = sync.OnceValues(func() (templates, error) {
	t, err := template.New("").Funcs(template.FuncMap{"json": toJSON, "join": strings.Join, "quote": remote.Quote}).ParseFS(templateFiles, "files/*", "objects/*")
	return templates{t}, err
})

func (t templates) run(name string, data any) (string, error) {
	var out strings.Builder
	err := t.ExecuteTemplate(&out, name, data)
	return out.String(), err
}

// toJSON quotes a value for YAML, TOML or JSON, all of which read JSON's strings.
func toJSON(v any) (string, error) {
	data, err := json.Marshal(v)
	return string(data), err
}
