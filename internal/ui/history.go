package ui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"slipway/internal/record"
)

// History prints the runs, the newest last.
func History(w io.Writer, runs []record.Run) error {
	var text strings.Builder
	for _, run := range runs {
		fmt.Fprintf(&text, "%s  %s  %s", run.Began.Format(time.DateTime+" MST"), run.Who, run.Command)
		if len(run.Limit) > 0 {
			text.WriteString(" --limit " + Join(run.Limit))
		}
		text.WriteString(either(run.Finished, "\n", "  (did not finish)\n"))
		for line := range strings.Lines(strings.Join(run.Steps, "\n") + "\n" + run.Diff + "\n") {
			text.WriteString(strings.TrimRight("    "+line, " \n") + "\n")
		}
	}
	_, err := io.WriteString(w, Printable(text.String()))
	return err
}
