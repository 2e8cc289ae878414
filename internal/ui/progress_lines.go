package ui

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/mattn/go-runewidth"
)

func (p *Progress) printStamped(text string) {
	fmt.Fprintf(&p.pending, "[%5.1fs] %s\n", time.Since(p.began).Seconds(), text)
}

func (p *Progress) printDetails() {
	if p.live {
		return
	}
	for _, t := range p.running {
		if t.detail != "" && t.detail != t.shownDetail && time.Since(t.shownAt) >= progressDetailGap {
			t.shownDetail, t.shownAt = t.detail, time.Now()
			p.printStamped(t.title() + ": " + plainLine(t.detail))
		}
	}
}

// printEnd leaves out the error, which the command prints once when it exits.
func (p *Progress) printEnd(t *progressTask, err error) {
	mark, outcome := p.paint("32", "✓"), ""
	switch {
	case errors.Is(err, context.Canceled):
		mark, outcome = p.paint("33", "-"), ": stopped"
	case err != nil:
		mark, outcome = p.paint("31", "✗"), ": failed"
	}
	took := "(" + taskTime(time.Since(t.began)) + ")"
	switch {
	case p.live:
		fmt.Fprintf(&p.pending, "%s %s%s %s\n", mark, t.title(), outcome, p.paint("2", took))
	case err == nil:
		p.printStamped(t.title() + ": done " + took)
	default:
		p.printStamped(t.title() + outcome)
	}
}

// liveRows never fills the last column or row: a row that wrapped or scrolled away could not be erased.
func (p *Progress) liveRows(width, height int) []string {
	width, height = width-1, height-1
	if width < 4 || height < 1 {
		return nil
	}
	shown := p.running
	if len(shown) > height {
		shown = shown[:height-1]
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	spinner := p.paint("36", string(frames[int(time.Since(p.began)/progressFrame)%len(frames)]))
	var rows []string
	for _, t := range shown {
		text, took := t.title(), " ("+taskTime(time.Since(t.began))+")"
		if detail := plainLine(t.detail); detail != "" {
			text += ": " + detail
		}
		if width < 24 {
			took = ""
		}
		rows = append(rows, spinner+" "+runewidth.Truncate(text, width-2-len(took), "…")+p.paint("2", took))
	}
	if more := len(p.running) - len(shown); more > 0 {
		rows = append(rows, runewidth.Truncate(fmt.Sprintf("  and %d more", more), width, "…"))
	}
	return rows
}

func (p *Progress) paint(code, text string) string {
	if !p.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func taskTime(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return fmt.Sprintf("%dm%02ds", int(d.Minutes()), int(d.Seconds())%60)
}

var terminalSequence = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\))`)

// plainText keeps text that may come from a host from steering the terminal.
func plainText(text string) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			return -1
		}
		return r
	}, terminalSequence.ReplaceAllString(text, "")), " ")
}

func plainLine(text string) string { return strings.Join(strings.Fields(plainText(text)), " ") }
