// Package wait polls for a condition, and keeps the last reason why it did not hold.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstPause = 25 * time.Millisecond
	lastPause  = 200 * time.Millisecond
)

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error that cannot heal, so that For returns it at once.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// For calls check until it returns nil or a Final error, or the limit passes.
func For(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	return poll(ctx, limit, lastPause, check)
}

func poll(ctx context.Context, limit, longestPause time.Duration, check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last error
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		err := check(limited)
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		// A check that the deadline cut short says less than the one before it.
		if last == nil || limited.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-limited.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("after %s: %w", limit, last)
		}
	}
}

// Sleep returns early, with the cause, if the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Patiently is For with pauses that grow to seconds, for a cloud that counts requests.
func Patiently(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	return poll(ctx, limit, 5*time.Second, check)
}
