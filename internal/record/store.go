package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"slipway/internal/layout"
	"slipway/internal/remote"
)

// A Writer is a host that keeps a copy of the record.
type Writer interface {
	WriteRecord(ctx context.Context, r *Record) error
}

// A Store writes the record to the hosts that keep it.
type Store struct {
	hosts func(name string) (Writer, bool)

	// busy is full while current is read or replaced, which may wait for the hosts.
	// A mutex would not do: the simulator's clock stands still while a goroutine waits for one.
	busy    chan struct{}
	current *Record
}

// NewStore starts from the newest record, or nil. hosts gives those that answer.
func NewStore(current *Record, hosts func(name string) (Writer, bool)) *Store {
	return &Store{current: current, hosts: hosts, busy: make(chan struct{}, 1)}
}

func (s *Store) lock()   { s.busy <- struct{}{} }
func (s *Store) unlock() { <-s.busy }

// Current returns the last record stored.
func (s *Store) Current() *Record {
	s.lock()
	defer s.unlock()
	return s.current
}

// Update stores an edited copy of the record. It counts once a majority of the record holders
// have it, both as they were and as they will be.
func (s *Store) Update(ctx context.Context, edit func(*Record)) error {
	s.lock()
	defer s.unlock()
	before := s.current
	if before == nil {
		before = new(Record)
	}
	next := before.Clone()
	edit(next)
	next.Format, next.Serial, next.Written = Format, before.Serial+1, time.Now().UTC()

	failed := each(next.Holders(), func(name string) error {
		host, ok := s.hosts(name)
		if !ok {
			return fmt.Errorf("%s does not answer", name)
		}
		return host.WriteRecord(ctx, next)
	})
	// A record holder that retires may be dead, and has no say.
	retires := func(name string) bool { return !slices.Contains(next.Holders(), name) }
	stayers := slices.DeleteFunc(before.Holders(), retires)
	for _, holders := range [][]string{stayers, next.Holders()} {
		if err := majority(holders, failed); err != nil {
			return fmt.Errorf("the record was not stored: %w", err)
		}
	}
	s.current = next
	return nil
}

// WriteScript returns a script that replaces one of Slipway's own files durably, readable by root alone.
func WriteScript(path string, content []byte) string {
	return fmt.Sprintf(`set -e
(umask 077; mkdir -p %[1]s; printf %%s %[3]s >%[2]s.new)
sync %[2]s.new
mv %[2]s.new %[2]s
sync %[1]s
`, layout.StateDir, path, remote.Quote(string(content)))
}

// each runs work for all names at once, and returns the failures.
func each(names []string, work func(name string) error) map[string]error {
	var (
		mu     sync.Mutex
		wg     sync.WaitGroup
		failed = map[string]error{}
	)
	for _, name := range names {
		wg.Go(func() {
			if err := work(name); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed[name] = err
			}
		})
	}
	wg.Wait()
	return failed
}

func majority(holders []string, failed map[string]error) error {
	var errs []error
	for _, name := range holders {
		if err := failed[name]; err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) == 0 || len(holders)-len(errs) > len(holders)/2 {
		return nil
	}
	return fmt.Errorf("that takes %d of the control-plane hosts (%s):\n%w",
		len(holders)/2+1, strings.Join(holders, ", "), errors.Join(errs...))
}
