package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxProblems keeps one mistake repeated on thousands of hosts from flooding the terminal.
const maxProblems = 50

// A position is where something was written. Defaults and --set have no line.
type position struct {
	file         string
	line, column int
}

func (p position) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d:%d", p.file, p.line, p.column)
}

type problem struct {
	pos  position
	text string
}

// problems collects what is wrong, so that one run reports it all.
type problems struct {
	list []problem
}

func (p *problems) add(pos position, path keyPath, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(path) > 0 {
		text = path.String() + ": " + text
	}
	p.list = append(p.list, problem{pos, text})
}

func (p *problems) err() error {
	if len(p.list) == 0 {
		return nil
	}
	slices.SortStableFunc(p.list, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.pos.file, b.pos.file), a.pos.line-b.pos.line, a.pos.column-b.pos.column)
	})
	var lines []string
	if len(p.list) > 1 {
		lines = append(lines, fmt.Sprintf("%d problems in the spec:", len(p.list)))
	}
	for _, found := range p.list[:min(len(p.list), maxProblems)] {
		lines = append(lines, found.pos.String()+": "+found.text)
	}
	if more := len(p.list) - maxProblems; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(lines, "\n  "))
}

// quote shows a user's text in a message: short, and with invisible characters spelt out.
func quote(text string) string {
	if len(text) > 80 {
		return strconv.Quote(strings.ToValidUTF8(text[:77], "") + "...")
	}
	return strconv.Quote(text)
}

// nearest finds the candidate most like word, and says whether it is close enough to be a slip.
func nearest(word string, candidates []string) (best string, near bool) {
	word = strings.ToLower(word[:min(len(word), 80)])
	least := -1
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); least < 0 || d < least {
			best, least = candidate, d
		}
	}
	return best, least >= 0 && least <= max(2, len(best)/3)
}

func oneOf(word string, allowed []string) error {
	if slices.Contains(allowed, word) {
		return nil
	}
	if best, near := nearest(word, allowed); near {
		return fmt.Errorf("%s is not known; did you mean %q?", quote(word), best)
	}
	if len(allowed) > 20 {
		allowed = append(allowed[:20:20], "...")
	}
	return fmt.Errorf("%s is not one of %s", quote(word), strings.Join(allowed, ", "))
}
