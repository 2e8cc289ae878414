package record

import (
	"context"
	"errors"
	"time"
)

// Holding returns who has the lock on any of the hosts, or nil.
func Holding(ctx context.Context, hosts map[string]Leaser) (*HeldError, error) {
	return onAll(ctx, hosts, LeaseShow, Holder{})
}

// Break makes the hosts refuse the holder's renewals. The lease keeps its end, since until then the
// holder's scripts still pass their fences.
func Break(ctx context.Context, hosts map[string]Leaser, holder Holder) (*HeldError, error) {
	return onAll(ctx, hosts, LeaseBreak, holder)
}

func onAll(
	ctx context.Context, hosts map[string]Leaser, verb LeaseVerb, holder Holder,
) (longest *HeldError, err error) {
	l := &Lock{id: "-", holder: holder, hosts: hosts, ends: map[string]time.Time{}}
	names := l.leased()
	failed := each(names, func(name string) error { return l.ask(ctx, name, verb) })
	for name, err := range failed {
		if held, ok := errors.AsType[*HeldError](err); ok {
			if delete(failed, name); longest == nil || held.Lapses > longest.Lapses {
				longest = held
			}
		}
	}
	return longest, majority(names, failed)
}
