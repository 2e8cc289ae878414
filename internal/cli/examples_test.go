package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	substitution = regexp.MustCompile(`"\$\(.*\)"`)
	redirection  = regexp.MustCompile(` > \S+`)
)

// parseExample checks one command line as the command would, and returns that command's path.
func parseExample(t *testing.T, line string) string {
	t.Helper()
	words := strings.Fields(redirection.ReplaceAllString(substitution.ReplaceAllString(line, "value"), ""))
	cmd, args, err := Commands().Find(words[1:])
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err != nil {
		t.Errorf("%s: %v", line, err)
	}
	return cmd.CommandPath()
}

func TestEachCommandsHelpHasAnExampleThatParses(t *testing.T) {
	seen := 0
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		seen++
		var shown []string
		for _, example := range examples[cmd.CommandPath()] {
			for line := range strings.SplitSeq(example, " && ") {
				shown = append(shown, parseExample(t, line))
			}
		}
		isOwn := func(path string) bool { return strings.HasPrefix(path, cmd.CommandPath()) }
		if !slices.ContainsFunc(shown, isOwn) || !strings.Contains(cmd.UsageString(), "Examples:\n  slipway ") {
			t.Errorf("the help of %s has no example of it", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(Commands())
	if seen != len(examples) {
		t.Errorf("there are %d commands, and examples for %d", seen, len(examples))
	}
}
