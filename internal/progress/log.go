package progress

import (
	"fmt"
	"log/slog"
	"time"
)

// Logged returns a Reporter that also writes each note, and each task's duration and result, to a log.
func Logged(r Reporter, log *slog.Logger) Reporter { return logged{r, log} }

type logged struct {
	shown Reporter
	log   *slog.Logger
}

func (l logged) Start(subject, action string) Task {
	log := l.log.With("subject", subject, "action", action)
	log.Info("begin")
	return loggedTask{l.shown.Start(subject, action), log, time.Now()}
}

func (l logged) Note(format string, args ...any) {
	l.log.Info("note", "text", fmt.Sprintf(format, args...))
	l.shown.Note(format, args...)
}

type loggedTask struct {
	Task
	log   *slog.Logger
	began time.Time
}

func (t loggedTask) End(err error) {
	t.log.Info("end", "took", time.Since(t.began).Round(time.Millisecond), "error", err)
	t.Task.End(err)
}
