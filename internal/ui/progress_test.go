package ui

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mattn/go-runewidth"

	"slipway/internal/progress"
)

var _ progress.Reporter = (*Progress)(nil)

// progressScreen records output, and can replay it as a terminal would.
type progressScreen struct {
	mu  sync.Mutex
	raw strings.Builder
}

func (s *progressScreen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.raw.Write(data)
}

func (s *progressScreen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.raw.String()
}

func (s *progressScreen) visible() string {
	var rows []string
	erase := regexp.MustCompile(`\r\x1b\[(\d+)A\x1b\[J`)
	raw := s.String()
	erasures := erase.FindAllStringSubmatch(raw, -1)
	for i, part := range erase.Split(raw, -1) {
		if i > 0 {
			up, _ := strconv.Atoi(erasures[i-1][1])
			rows = rows[:len(rows)-up]
		}
		for row := range strings.Lines(part) {
			rows = append(rows, row)
		}
	}
	return strings.Join(rows, "")
}

func wantProgress(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestProgressInAPipe(t *testing.T) {
	for name, terminal := range map[string]bool{"pipe": false, "dumb terminal": true} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TERM", "dumb")
			synctest.Test(t, func(t *testing.T) {
				var screen progressScreen
				p := NewProgress(&screen, terminal)
				time.Sleep(1200 * time.Millisecond)
				a, b, c := p.Start("a", "install"), p.Start("b", "install"), p.Start("c", "wait")
				a.Update("too soon to show")
				time.Sleep(2200 * time.Millisecond)
				a.End(nil)
				a.End(nil)
				b.End(errors.New("printed elsewhere"))
				for i := range 9 {
					c.Update(fmt.Sprintf("\x1b[31mtry\r\n%d\a\x1b]0;title\a", i))
					time.Sleep(time.Second)
				}
				c.End(fmt.Errorf("waiting: %w", context.Canceled))
				p.Note("%d notes", 1)
				p.Close()
				wantProgress(t, screen.String(), `[  1.2s] a: install
[  1.2s] b: install
[  1.2s] c: wait
[  3.4s] a: install: done (2.2s)
[  3.4s] b: install: failed
[  6.2s] c: wait: try 2
[ 11.2s] c: wait: try 7
[ 12.4s] c: wait: stopped
[ 12.4s] 1 notes
`)
			})
		})
	}
}

func TestProgressOnATerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "1")
	synctest.Test(t, func(t *testing.T) {
		var screen progressScreen
		p := NewProgress(&screen, true)
		a, b := p.Start("a", "install"), p.Start("b", "install")
		p.Start("c", "wait").Update("for etcd")
		time.Sleep(time.Second)
		a.End(nil)
		wantProgress(t, screen.visible(), "✓ a: install (1.0s)\n⠋ b: install (1.0s)\n⠋ c: wait: for etcd (1.0s)\n")
		p.Pause(func() {
			b.End(errors.New("printed elsewhere"))
			p.Note("a note")
			time.Sleep(time.Minute)
			wantProgress(t, screen.visible(), "✓ a: install (1.0s)\n")
			_, _ = fmt.Fprintln(&screen, "Go on? yes")
		})
		p.Close()
		p.Close()
		wantProgress(t, screen.visible(), "✓ a: install (1.0s)\nGo on? yes\n✗ b: install: failed (1.0s)\na note\n- c: wait: stopped (1m01s)\n")
	})
}

func TestProgressFitsTheTerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	var screen progressScreen
	p := NewProgress(&screen, true)
	defer p.Close()
	var started sync.WaitGroup
	for i := range 59 {
		started.Go(func() { p.Start(fmt.Sprint("host-", i), "install").Update(strings.Repeat("漢字", 50)) })
	}
	started.Wait()
	if got := screen.visible(); !strings.HasSuffix(got, "  and 37 more\n") || !strings.Contains(got, "\x1b[36m") {
		t.Errorf("want colour and a count of the rest, got:\n%s", got)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for width := 1; width < 100; width++ {
		height := 1 + width%7
		rows := p.liveRows(width, height)
		if len(rows) >= height {
			t.Errorf("%d rows on a terminal of %d", len(rows), height)
		}
		for _, row := range rows {
			if runewidth.StringWidth(plainText(row)) >= width {
				t.Errorf("%q does not fit %d columns", row, width)
			}
		}
	}
}
