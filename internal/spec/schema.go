package spec

import _ "embed" // for schema.json

// The generator reads the field comments with go/parser, so it lives with the tests, outside the binary.
//go:generate go test -run TestGeneratedFiles -update .

//go:embed schema.json
var schemaJSON string

// Schema is the JSON Schema of one layer of cluster.yaml.
func Schema() []byte { return []byte(schemaJSON) }
