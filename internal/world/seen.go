// Package world is what one look at a cluster found. It is data only.
package world

import (
	"cmp"
	"errors"
)

// Seen is the result of one observation: known, or unknown with its cause. The zero value is unknown.
// Something that is known to be absent is a known nil. The value can be had only together with
// the error, so that "could not see" cannot pass for "not there".
type Seen[T any] struct {
	value T
	known bool
	cause error
}

var errNotObserved = errors.New("it was not looked at")

// Known is an observation that succeeded.
func Known[T any](value T) Seen[T] { return Seen[T]{value: value, known: true} }

// Unknown is an observation that failed.
func Unknown[T any](cause error) Seen[T] { return Seen[T]{cause: cause} }

// Observed is Known or Unknown, from the results of a call.
func Observed[T any](value T, err error) Seen[T] {
	if err != nil {
		return Unknown[T](err)
	}
	return Known(value)
}

// Get returns the value, or why it is unknown.
func (s Seen[T]) Get() (T, error) {
	if s.known {
		return s.value, nil
	}
	return s.value, cmp.Or(s.cause, errNotObserved)
}

// Err returns why the value is unknown, or nil.
func (s Seen[T]) Err() error {
	_, err := s.Get()
	return err
}
