package rollout

import (
	_ "embed"
	"fmt"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/remote"
)

//go:embed functions.sh
var functions string

// A script is shell text in which every argument is quoted.
type script struct{ strings.Builder }

// newScript starts with the functions, and the paths that they use.
func newScript() *script {
	s := new(script)
	s.raw(fmt.Sprintf("set -e\nrun_dir=%s state_dir=%s manifest=%s folders=%s originals=%s applied=%s pending=%s good=%s unit_dir=%s software=%s",
		layout.RunDir, layout.StateDir, layout.Manifest, layout.Folders, layout.Originals, layout.Applied, layout.Pending, layout.Good, layout.UnitDir, layout.SoftwareDir))
	s.raw(functions)
	return s
}

// raw adds Slipway's own text.
func (s *script) raw(text string) { s.WriteString(text + "\n") }

// run adds a command, which is Slipway's own text, with its arguments.
func (s *script) run(command string, args ...string) {
	s.WriteString(command)
	for _, arg := range args {
		s.WriteString(" " + remote.Quote(arg))
	}
	s.WriteString("\n")
}

// each adds a command that makes no sense without arguments.
func (s *script) each(command string, args []string) {
	if len(args) > 0 {
		s.run(command, args...)
	}
}
