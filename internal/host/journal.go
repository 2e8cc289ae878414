package host

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/remote"
)

const journalFunction = `journal() {
	echo "last lines of journalctl -u $1:"
	journalctl -u "$1" -n 15 -o cat --no-pager | cut -c-400 |
		while IFS= read -r line; do printf '  | %s\n' "$line"; done
}`

// Journal implements Reader.
func (h *SSH) Journal(ctx context.Context, units []string, onlyStopped bool) string {
	s := new(script)
	s.raw(journalFunction)
	for _, unit := range units {
		if onlyStopped {
			s.run("systemctl is-active --quiet "+remote.Quote(unit)+" || journal", unit)
		} else {
			s.run("journal", unit)
		}
	}
	out, _ := h.named("read the journal").Run(ctx, s.String(), nil) // It only adds detail to another error.
	return strings.TrimSpace(string(out))
}

// A JournalQuery chooses lines of a host's journal.
type JournalQuery struct {
	// Unit is empty for the whole journal.
	Unit string
	// Since is how far to go back. If it is zero, Lines says that.
	Since time.Duration
	Lines int
	// Follow goes on with new lines until the context ends.
	Follow bool
}

// CopyJournal writes the lines as they arrive, each with its time in UTC.
func (h *SSH) CopyJournal(ctx context.Context, w io.Writer, q JournalQuery) error {
	args := []string{"--quiet", "--no-pager", "--no-hostname", "--utc", "--output=short-iso-precise"}
	if q.Unit != "" {
		args = append(args, "--unit="+q.Unit)
	}
	if q.Since > 0 {
		args = append(args, "--lines=all", fmt.Sprintf("--since=-%dms", q.Since.Milliseconds()))
	} else {
		args = append(args, fmt.Sprintf("--lines=%d", q.Lines))
	}
	if q.Follow {
		args = append(args, "--follow")
	}
	s := new(script)
	s.run("exec journalctl", args...)
	return h.conn.Stream(ctx, s.String(), w)
}

// errorLine is how klog, cobra, Go's flag package, etcd and containerd begin or mark an error.
var errorLine = regexp.MustCompile(
	`^([EF]\d{4} |Error: |panic: |flag provided but|invalid value|containerd: )|level"?[:=]"?(error|fatal|panic)`)

// LastError returns the last error that a unit's own process has logged, or else its last line.
func (h *SSH) LastError(ctx context.Context, unit string) (string, error) {
	s := new(script)
	// A program that rejects a flag prints all its others after the error.
	s.run("journalctl --quiet --no-pager --output=cat --lines=500", "_SYSTEMD_UNIT="+unit+".service")
	out, err := h.named("read the journal").Run(ctx, s.String(), nil)
	return lastError(string(out)), err
}

func lastError(journal string) string {
	const longest = 400
	lines := strings.Split(strings.TrimSpace(journal), "\n")
	slices.Reverse(lines)
	line := lines[max(0, slices.IndexFunc(lines, errorLine.MatchString))]
	return strings.ToValidUTF8(line[:min(len(line), longest)], "")
}

// SlowSyncs counts the writes to its log that etcd has lately reported as slow, which is those of over a second.
func (h *SSH) SlowSyncs(ctx context.Context, period time.Duration) (int, error) {
	s := new(script)
	s.run("journalctl --quiet --no-pager --output=cat --unit=etcd", fmt.Sprintf("--since=-%dms", period.Milliseconds()))
	out, err := h.named("read etcd's journal").Run(ctx, s.String(), nil)
	return strings.Count(string(out), `"msg":"slow fdatasync"`), err
}
