package desired

import (
	"slipway/internal/layout"
	"slipway/internal/spec"
)

// A Hook is a site's own step, as it is for one host.
type Hook struct {
	Name string
	When spec.HookTime
	// Script runs on the host, or else Command runs on the operator's machine.
	Script, Command string
	Env             map[string]string
	// Secrets are kept out of what is shown of its output.
	Secrets []string
	Hash    string
}

// Mark is the file on the host that holds the hash of the hook's last good run.
func (h Hook) Mark() string { return layout.Hooks + "/" + h.Name }
