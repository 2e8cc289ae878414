package record

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// take asks for a lease so long that no renewal comes during the test.
func take(t *testing.T, hosts folderHosts, who, origin string) (*Lock, error) {
	l := NewLock(t.Context(), Holder{Who: who, PID: 42, Origin: origin}, time.Hour, func(error) {})
	if err := l.Take(t.Context(), hosts.runners()); err != nil {
		return l, err
	}
	return l, l.Require(slices.Sorted(maps.Keys(hosts)))
}

func mustTake(t *testing.T, hosts folderHosts, who, origin string) *Lock {
	t.Helper()
	l, err := take(t, hosts, who, origin)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func wantHeld(t *testing.T, err error, by string) {
	t.Helper()
	if held, ok := errors.AsType[*HeldError](err); !ok || held.Holder.Who != by || held.Lapses <= 0 {
		t.Fatalf("got %v, want the lock held by %s", err, by)
	}
}

func TestASecondRunIsToldWhoHoldsTheLock(t *testing.T) {
	hosts := newHosts(t, "a", "b", "c")
	const who = `o'neil "$HOME" \n %s@laptop`
	first := mustTake(t, hosts, who, "one")
	second, err := take(t, hosts, "second", "two")
	wantHeld(t, err, who)

	second.Release(t.Context())
	hosts["a"].down.Store(true)
	_, err = take(t, hosts, "third", "three")
	wantHeld(t, err, who)

	first.Release(t.Context())
	if !errors.Is(first.Held(), ErrLockLost) {
		t.Error("a released lock is still held")
	}
	mustTake(t, hosts, "fourth", "four")
}

func TestOfSimultaneousRunsExactlyOneWins(t *testing.T) {
	hosts := newHosts(t, "a", "b", "c")
	runs := []string{"1", "2", "3", "4", "5", "6"}
	if failed := each(runs, func(run string) error { _, err := take(t, hosts, run, run); return err }); len(failed) != len(runs)-1 {
		t.Errorf("%d of %d runs were refused: %v", len(failed), len(runs), failed)
	}
}

func TestADeadHoldersLeaseLapses(t *testing.T) {
	hosts := newHosts(t, "a")
	mustTake(t, hosts, "dead", "one")
	hosts["a"].set(t, "uptime", "4600.49 0.00")
	_, err := take(t, hosts, "early", "two")
	wantHeld(t, err, "dead")
	hosts["a"].set(t, "uptime", "4601.00 0.00")
	mustTake(t, hosts, "next", "two")
}

func TestTheSameOriginTakesOverAtOnceAndForGood(t *testing.T) {
	hosts := newHosts(t, "a")
	old := mustTake(t, hosts, "old", "one")
	mustTake(t, hosts, "new", "one")
	wantHeld(t, old.ask(t.Context(), "a", "renew"), "new")
	if !errors.Is(old.Held(), ErrLockLost) {
		t.Error("the old run believes that it holds the lock")
	}
}

func TestTheLockTakesAMajority(t *testing.T) {
	hosts := newHosts(t, "a", "b", "c")
	hosts["a"].down.Store(true)
	mustTake(t, hosts, "me", "one")
	hosts["b"].down.Store(true)
	if _, err := take(t, hosts, "me", "one"); err == nil || !strings.Contains(err.Error(), "b does not answer") {
		t.Errorf("got %v", err)
	}
}

func TestTheLockIsRenewedUntilItsMajorityGoes(t *testing.T) {
	hosts := newHosts(t, "a", "b", "c")
	lost := make(chan error, 1)
	l := NewLock(t.Context(), Holder{Origin: "one"}, 2*time.Second, func(err error) { lost <- err })
	if err := errors.Join(l.Take(t.Context(), hosts.runners()), l.Require([]string{"a", "b", "c"})); err != nil {
		t.Fatal(err)
	}
	hosts["a"].down.Store(true)
	for first := l.Ends(); !l.Ends().After(first); {
		select {
		case err := <-lost:
			t.Fatalf("with two of three hosts: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	hosts["b"].down.Store(true)
	if err := <-lost; !errors.Is(err, ErrLockLost) || l.Held() == nil {
		t.Errorf("got %v", err)
	}
}

func TestAHostRefusesScriptsOnceTheLeaseIsOver(t *testing.T) {
	hosts := newHosts(t, "holder", "worker")
	l := mustTake(t, folderHosts{"holder": hosts["holder"]}, "me", "one")
	worker := hosts["worker"]
	clock := Clock{BootID: "first", Uptime: 1000 * time.Second, Seen: time.Now()}
	fenced := func(script string) ([]byte, error) {
		fence, err := l.Fence(clock)
		if err != nil {
			return nil, err
		}
		return worker.Run(t.Context(), fence.Script()+script, strings.NewReader("stream"))
	}
	refused := func(why string) {
		t.Helper()
		if _, err := fenced("true"); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	if out, err := fenced("cat"); err != nil || string(out) != "stream" {
		t.Fatalf("got %q, %v", out, err)
	}
	worker.set(t, "uptime", "4600.00 0.00")
	refused("no longer holds")
	worker.set(t, "uptime", "5.00 0.00")
	worker.set(t, "boot_id", "second")
	refused("rebooted")
	worker.set(t, "boot_id", "first")
	l.Release(t.Context())
	refused("no longer holds")
}
