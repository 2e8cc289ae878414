package record

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"slipway/internal/layout"
	"slipway/internal/spec"
)

func keptBy(names ...string) func(*Record) {
	return func(r *Record) {
		r.Hosts = map[string]Host{"worker": {Roles: []spec.Role{spec.Worker}}}
		for _, name := range names {
			r.Hosts[name] = Host{Roles: []spec.Role{spec.ControlPlane}}
		}
	}
}

func TestTheRecordLandsOnHoldersOnlyAndPrivately(t *testing.T) {
	hosts := newHosts(t, "a", "b", "c", "worker")
	const text = "it's `id` $(id) %s \\n \"é\"\n"
	s := NewStore(nil, hosts.find)
	for _, edit := range []func(*Record){keptBy("a", "b", "c"), func(r *Record) { r.Spec = text }} {
		if err := s.Update(t.Context(), edit); err != nil {
			t.Fatal(err)
		}
	}
	for name, h := range hosts {
		data, err := os.ReadFile(h.root + layout.Record)
		if name == "worker" {
			if err == nil {
				t.Error("a worker has the record")
			}
			continue
		}
		if r, err := Parse(data); err != nil || r.Serial != 2 || r.Spec != text {
			t.Errorf("%s has %+v, %v", name, r, err)
		}
		if info, err := os.Stat(h.root + layout.Record); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: others can read the record: %v", name, err)
		}
	}
}

func TestAWriteTakesAMajorityOfOldAndNewHolders(t *testing.T) {
	for _, c := range []struct {
		name, before, after, down string
		stored                    bool
	}{
		{"one of three is down", "a b c", "a b c", "a", true},
		{"two of three are down", "a b c", "a b c", "a b", false},
		{"newcomers cannot outvote the old", "a", "a b c", "a", false},
		{"nor the old the newcomers", "a", "a b c", "b c", false},
		{"a dead holder retires", "a b c", "a b", "c", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			hosts := newHosts(t, "a", "b", "c")
			for name := range strings.FieldsSeq(c.down) {
				hosts[name].down.Store(true)
			}
			before := new(Record)
			keptBy(strings.Fields(c.before)...)(before)
			s := NewStore(before, hosts.find)
			err := s.Update(t.Context(), keptBy(strings.Fields(c.after)...))
			if (err == nil) != c.stored || (s.Current() != before) != c.stored {
				t.Errorf("got %v and serial %d", err, s.Current().Serial)
			}
		})
	}
}

// A slowHost takes a second to write the record.
type slowHost struct{}

func (slowHost) WriteRecord(context.Context, *Record) error {
	time.Sleep(time.Second)
	return nil
}

// It runs on a simulated clock, which must go on while the reader waits.
func TestAReaderWaitsForTheWriteInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewStore(nil, func(string) (Writer, bool) { return slowHost{}, true })
		written := make(chan error)
		go func() { written <- s.Update(t.Context(), keptBy("a")) }()
		synctest.Wait()
		if s.Current() == nil {
			t.Error("the reader got the record from before the write")
		}
		if err := <-written; err != nil {
			t.Error(err)
		}
	})
}
