package remote

import (
	"bytes"
	"io"
)

// What follows a run's mark in its signals.
const (
	readySuffix  = "-ready"
	promptSuffix = "-password"
	noSudoSuffix = "-no-sudo"
)

const (
	maxStderr   = 64 << 10
	maxPreamble = 64 << 10
)

// An output splits one of a run's streams at the line that says the script is about to start.
type output struct {
	readyLine, prompt []byte
	// limit, unless 0, is how much of the end of body to keep.
	limit int
	// sink, if set, gets the body instead.
	sink io.Writer

	// preamble is what the login shell and sudo wrote, body what the script did.
	preamble, body []byte
	started        bool
	// ready is closed when started is set.
	ready chan struct{}
	// prompts receives each time sudo asks for the password.
	prompts chan struct{}
}

func newOutput(mark string, limit int) *output {
	return &output{
		readyLine: []byte(mark + readySuffix + "\n"),
		prompt:    []byte(mark + promptSuffix),
		limit:     limit,
		ready:     make(chan struct{}),
		prompts:   make(chan struct{}, 2),
	}
}

func (o *output) Write(p []byte) (int, error) {
	n := len(p)
	if !o.started {
		var before []byte
		before, p, o.started = bytes.Cut(append(o.preamble, p...), o.readyLine)
		if o.started {
			close(o.ready)
		} else {
			o.announcePrompts(bytes.Count(before, o.prompt))
		}
		o.preamble = tail(bytes.ReplaceAll(before, o.prompt, nil), maxPreamble)
	}
	if o.sink != nil {
		_, _ = o.sink.Write(p) // The session must be read to its end whatever becomes of the text.
		return n, nil
	}
	o.body = append(o.body, p...)
	if o.limit > 0 {
		o.body = tail(o.body, o.limit)
	}
	return n, nil
}

func (o *output) announcePrompts(count int) {
	for range count {
		select {
		case o.prompts <- struct{}{}:
		default: // nobody answers a third
		}
	}
}

func tail(b []byte, n int) []byte { return b[max(0, len(b)-n):] }
