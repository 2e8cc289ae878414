package providertest

import (
	"fmt"
	"sync"
	"testing"

	"slipway/internal/provider"
)

// An Interceptor is asked about each call that reaches a stand-in, and reports whether the call is to fail.
type Interceptor = func(call string, writes bool) (fails bool)

// repeatedReads is how many times the same read counts as another call. Polling may repeat it without end.
const repeatedReads = 3

// faults fails one call of a run.
type faults struct {
	mu sync.Mutex
	// chooses picks the call, and is nil once one has failed.
	chooses func(call string) bool
	counts  map[string]int
	// failed is the last call that it has failed, such as "CreateSubnet 2".
	failed string
	writes bool
}

func (f *faults) intercept(call string, writes bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.chooses == nil {
		return false
	}
	if writes || f.counts[call] < repeatedReads {
		f.counts[call]++
	}
	numbered := fmt.Sprint(call, " ", f.counts[call])
	if !f.chooses(numbered) {
		return false
	}
	f.chooses, f.failed, f.writes = nil, numbered, writes
	return true
}

// during runs work, and returns the call that has failed in it, or "".
func (f *faults) during(work func(), chooses func(call string) bool) (failed string, writes bool) {
	f.mu.Lock()
	f.chooses, f.counts, f.failed = chooses, map[string]int{}, ""
	f.mu.Unlock()
	work()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.chooses = nil
	return f.failed, f.writes
}

// FailEachCall makes a first Apply fail at each of its calls in turn. The next Apply must then finish the cluster,
// and Destroy must leave nothing. After a call that writes, Destroy must do so without that Apply too.
func FailEachCall(t *testing.T, site Site, install func(Interceptor), want provider.Want) {
	f, tried := new(faults), map[string]bool{}
	install(f.intercept)
	defer install(nil)
	site.Reach = nil
	c := &contract{Site: site}
	var before []string
	firstApply := func() {
		c.uid = newUID()
		want.UID = c.uid
		_, _ = c.New("demo").Apply(t.Context(), want) // It may get by without the call.
	}
	destroy := func(after string) {
		if err := c.New("demo").Destroy(t.Context(), c.uid); err != nil {
			t.Fatalf("Destroy after %s: %v", after, err)
		}
		same(t, "resources after "+after, before, c.resources())
	}
	for {
		if site.Reset != nil {
			site.Reset()
		}
		before = c.resources()
		call, writes := f.during(firstApply, func(call string) bool { return !tried[call] })
		if _, err := c.New("demo").Apply(t.Context(), want); err != nil {
			t.Fatalf("Apply after a failure of %s: %v", call, err)
		}
		c.expect(t, want)
		destroy("a failure of " + call + " and another Apply")
		if call == "" {
			break
		}
		if tried[call] = true; writes {
			f.during(firstApply, func(again string) bool { return again == call })
			destroy("a failure of " + call)
		}
	}
	if t.Logf("%d calls have failed", len(tried)); len(tried) == 0 {
		t.Error("no call has reached the stand-in")
	}
}
