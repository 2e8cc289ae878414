package ui

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"slipway/internal/progress"
)

const (
	progressFrame = 100 * time.Millisecond
	// In a pipe, a task's detail is printed at most this often.
	progressDetailGap = 5 * time.Second
)

// Progress shows tasks as they run: in a live area on a terminal, and as plain lines elsewhere.
// Until Close, anything else that writes to the same terminal must do so inside Pause.
type Progress struct {
	out          io.Writer
	live, colour bool
	began        time.Time
	stopTicking  func()
	pausing      sync.Mutex // one prompt at a time

	mu             sync.Mutex
	running        []*progressTask
	ended          []Span
	pending        bytes.Buffer // lines that will stay, not yet written
	drawn          int          // rows of the live area on the screen
	paused, closed bool
}

type progressTask struct {
	owner           *Progress
	subject, action string
	began           time.Time

	// Guarded by owner.mu.
	detail, shownDetail string
	shownAt             time.Time
}

// NewProgress reports to w. The caller must Close it.
func NewProgress(w io.Writer, terminal bool) *Progress {
	p := &Progress{out: w, live: terminal && os.Getenv("TERM") != "dumb", began: time.Now()}
	p.colour = p.live && os.Getenv("NO_COLOR") == ""
	stop := make(chan struct{})
	p.stopTicking = sync.OnceFunc(func() { close(stop) })
	go func() {
		for ticks := time.Tick(progressFrame); ; {
			select {
			case <-ticks:
				p.change(p.printDetails)
			case <-stop:
				return
			}
		}
	}()
	return p
}

// Start announces a task.
func (p *Progress) Start(subject, action string) progress.Task {
	now := time.Now()
	t := &progressTask{owner: p, subject: plainLine(subject), action: plainLine(action), began: now, shownAt: now}
	p.change(func() {
		p.running = append(p.running, t)
		if !p.live {
			p.printStamped(t.title())
		}
	})
	return t
}

// Note prints a message that stays. It may have several lines.
func (p *Progress) Note(format string, args ...any) {
	p.change(func() {
		for line := range strings.Lines(fmt.Sprintf(format, args...)) {
			if line = plainText(line); p.live {
				p.pending.WriteString(line + "\n")
			} else {
				p.printStamped(line)
			}
		}
	})
}

// Write shows whole lines of a log as notes.
func (p *Progress) Write(lines []byte) (int, error) {
	p.Note("%s", lines)
	return len(lines), nil
}

// Pause clears the live area while do prompts or prints. Tasks carry on meanwhile,
// and what they report is shown afterwards. do must not call Pause.
func (p *Progress) Pause(do func()) {
	p.pausing.Lock()
	defer p.pausing.Unlock()
	p.mu.Lock()
	p.write(nil)
	p.paused = true
	p.mu.Unlock()
	defer p.change(func() { p.paused = false })
	do()
}

// Close removes the live area, and shows any task that is still running as stopped.
func (p *Progress) Close() {
	p.stopTicking()
	p.change(func() {
		for _, t := range p.running {
			p.printEnd(t, context.Canceled)
		}
		p.running, p.closed = nil, true
	})
}

func (t *progressTask) Update(detail string) {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	t.detail = detail
}

func (t *progressTask) End(err error) {
	p := t.owner
	p.change(func() {
		if i := slices.Index(p.running, t); i >= 0 {
			p.running = slices.Delete(p.running, i, i+1)
			p.ended = append(p.ended, Span{t.title(), t.began.Sub(p.began).Seconds(), time.Since(p.began).Seconds()})
			p.printEnd(t, err)
		}
	})
}

func (t *progressTask) title() string {
	if t.subject == "" {
		return t.action
	}
	return t.subject + ": " + t.action
}

// change applies an update under the lock and shows the result.
func (p *Progress) change(update func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	update()
	switch {
	case p.paused:
	case p.live && !p.closed:
		p.write(p.liveRows(p.size()))
	default:
		p.write(nil)
	}
}

// write replaces the live area in one write, so that it does not flicker.
// The cursor is never hidden: a killed process could not show it again.
func (p *Progress) write(rows []string) {
	var frame bytes.Buffer
	if p.drawn > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", p.drawn)
	}
	frame.Write(p.pending.Bytes())
	for _, row := range rows {
		frame.WriteString(row + "\n")
	}
	p.pending.Reset()
	p.drawn = len(rows)
	if frame.Len() > 0 {
		_, _ = p.out.Write(frame.Bytes()) // Work must not fail because its progress cannot be shown.
	}
}

func (p *Progress) size() (width, height int) {
	if file, ok := p.out.(interface{ Fd() uintptr }); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
	}
	return 80, 24
}
