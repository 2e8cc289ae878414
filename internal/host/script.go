package host

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/remote"
)

//go:embed functions.sh
var functions string

// A script is shell text in which every argument is quoted.
type script struct {
	strings.Builder
	// commands are the lines that run has added, for the log. Variables and functions are not among them.
	commands []string
}

// newScript starts with the functions, and the paths that they use.
func newScript() *script {
	s := new(script)
	s.raw("set -e")
	s.set(map[string]string{
		"run_dir": layout.RunDir, "state_dir": layout.StateDir, "manifest": layout.Manifest, "folders": layout.Folders,
		"originals": layout.Originals, "applied": layout.Applied, "pending": layout.Pending, "good": layout.Good,
		"unit_dir": layout.UnitDir, "software": layout.SoftwareDir,
	})
	s.raw(functions)
	return s
}

// raw adds Slipway's own text.
func (s *script) raw(text string) { s.WriteString(text + "\n") }

// run adds a command, which is Slipway's own text, with its arguments.
func (s *script) run(command string, args ...string) {
	for _, arg := range args {
		command += " " + remote.Quote(arg)
	}
	s.raw(command)
	s.commands = append(s.commands, command)
}

// each adds a command that makes no sense without arguments.
func (s *script) each(command string, args []string) {
	if len(args) > 0 {
		s.run(command, args...)
	}
}

// set assigns the script's own variables.
func (s *script) set(variables map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		s.raw(name + "=" + remote.Quote(variables[name]))
	}
}

// export sets variables for the programs that it runs. Slipway or the spec has checked their names.
func (s *script) export(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.raw("export " + remote.Quote(name+"="+env[name]))
	}
}
