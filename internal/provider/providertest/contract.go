// Package providertest holds the contract that every provider must keep.
package providertest

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"slipway/internal/provider"
)

// A Site is somewhere to make machines.
type Site struct {
	// New returns a provider of the named cluster that remembers nothing, as a new process would.
	New func(cluster string) provider.Provider
	// Resources lists all that exists at the site, without asking the provider.
	// A resource that was made again must read differently.
	Resources func() []string
	// Reach, if set, logs in to the machine or otherwise proves that it works.
	Reach func(*testing.T, provider.Machine)
	// Balancer says whether the provider has one.
	Balancer bool
	// Reset, if set, starts the site anew, for a stand-in that gets slower with all that it has ever held.
	Reset func()
}

// Run takes the cluster demo through its life, beside a cluster demo-2 that must not notice.
func Run(t *testing.T, site Site) {
	c := &contract{Site: site, uid: newUID()}
	empty := c.resources()

	neighbour := provider.Want{UID: newUID(), Machines: []provider.Wanted{{Name: c.New("demo-2").Name("node", func(string) bool { return false }), Pool: "node"}}}
	t.Cleanup(func() {
		for name, uid := range map[string]string{"demo": c.uid, "demo-2": neighbour.UID} {
			check(t, c.New(name).Destroy(context.Background(), uid))
		}
	})
	foreign, err := c.New("demo-2").Apply(t.Context(), neighbour)
	check(t, err)
	c.foreign = c.resources()

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"absent", c.absent},
		{"two first runs at once", c.race},
		{"a balancer without members", c.noMembers},
		{"create through cancellations", c.create},
		{"apply again", c.applyAgain},
		{"another UID", c.anotherUID},
		{"scale", c.scale},
		{"remove one", c.removeOne},
		{"destroy through cancellations", c.destroy},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
		same(t, "demo-2 after "+step.name, foreign, c.list(t, "demo-2"))
	}
	c.reach(t, foreign)
	check(t, c.New("demo-2").Destroy(t.Context(), neighbour.UID))
	same(t, "resources after both clusters went", empty, c.resources())
}

type contract struct {
	Site
	uid     string
	foreign []string // the resources before demo was made
}

func (c *contract) absent(t *testing.T) {
	p := c.New("demo")
	same(t, "fleet", provider.Fleet{}, c.list(t, "demo"))
	check(t, p.Remove(t.Context(), c.uid, "node-1"))
	check(t, p.Destroy(t.Context(), c.uid))
	same(t, "resources", c.foreign, c.resources())

	first := p.Name("node", func(string) bool { return false })
	if second := p.Name("node", func(name string) bool { return name == first }); first == "" || second == "" || second == first {
		t.Errorf("Name gave %q, then %q with that taken", first, second)
	}
}

// race allows both runs to fail, but not two clusters to come of them.
func (c *contract) race(t *testing.T) {
	var won atomic.Int32
	_ = provider.Each([]string{newUID(), newUID()}, func(uid string) error {
		_, err := c.New("demo").Apply(t.Context(), provider.Want{UID: uid})
		if err == nil {
			won.Add(1)
		}
		return err
	})
	if won.Load() > 1 {
		t.Error("both runs made the cluster")
	}
	check(t, c.New("demo").Destroy(t.Context(), c.list(t, "demo").UID))
	same(t, "resources", c.foreign, c.resources())
}

// noMembers is what mends the network after a first run that made no control-plane machine.
func (c *contract) noMembers(t *testing.T) {
	c.apply(t, c.want())
	check(t, c.New("demo").Destroy(t.Context(), c.uid))
	same(t, "resources", c.foreign, c.resources())
}

func (c *contract) create(t *testing.T) {
	want := c.want("node-1", "node-10")
	var fleet provider.Fleet
	throughCancellations(t, func(ctx context.Context) (err error) {
		if uid := c.list(t, "demo").UID; uid != "" && uid != c.uid {
			t.Fatalf("a half-made cluster has UID %q, want %q", uid, c.uid)
		}
		fleet, err = c.New("demo").Apply(ctx, want)
		return err
	})
	same(t, "List after Apply", fleet, c.list(t, "demo"))
	c.expect(t, want)
	clusters, err := c.New("demo").Clusters(t.Context())
	check(t, err)
	same(t, "clusters", []string{"demo", "demo-2"}, clusters)
}

func (c *contract) applyAgain(t *testing.T) {
	fleet, resources := c.list(t, "demo"), c.resources()
	same(t, "fleet", fleet, c.apply(t, c.want("node-1", "node-10")))
	same(t, "resources", resources, c.resources())
}

func (c *contract) anotherUID(t *testing.T) {
	resources, want := c.resources(), c.want("node-1", "node-3")
	want.UID = newUID()
	p := c.New("demo")
	if _, err := p.Apply(t.Context(), want); err == nil {
		t.Error("Apply accepted another UID")
	}
	// These may refuse or find nothing, so long as they delete nothing.
	_ = p.Remove(t.Context(), want.UID, "node-1")
	_ = p.Destroy(t.Context(), want.UID)
	same(t, "resources", resources, c.resources())
}

func (c *contract) scale(t *testing.T) {
	before, want := c.list(t, "demo"), c.want("node-1", "node-10", "node-2")
	after := c.apply(t, want)
	c.expect(t, want)
	same(t, "old machines", before.Machines, after.Machines[:2])
	same(t, "endpoint", before.Endpoint, after.Endpoint)
	same(t, "machines after wanting fewer", after.Machines, c.apply(t, c.want("node-10", "node-2")).Machines)
}

func (c *contract) removeOne(t *testing.T) {
	before := c.list(t, "demo")
	for range 2 {
		check(t, c.New("demo").Remove(t.Context(), c.uid, "node-1"))
	}
	same(t, "other machines", before.Machines[1:], c.list(t, "demo").Machines)
	c.expect(t, c.want("node-10", "node-2"))
}

func (c *contract) destroy(t *testing.T) {
	throughCancellations(t, func(ctx context.Context) error { return c.New("demo").Destroy(ctx, c.uid) })
	same(t, "fleet", provider.Fleet{}, c.list(t, "demo"))
	same(t, "resources", c.foreign, c.resources())
}

// throughCancellations cancels work later and later, until it has time to finish.
func throughCancellations(t *testing.T, work func(context.Context) error) {
	t.Helper()
	for limit := time.Millisecond; ; limit += limit / 2 {
		// Not a deadline, which a dialer notices before the context does.
		ctx, cancel := context.WithCancel(t.Context())
		timer := time.AfterFunc(limit, cancel)
		err := work(ctx)
		cancelled := !timer.Stop()
		cancel()
		if err == nil {
			return
		}
		if !cancelled || limit > 10*time.Minute {
			t.Fatalf("given %s: %v", limit, err)
		}
	}
}

func (c *contract) want(names ...string) provider.Want {
	want := provider.Want{UID: c.uid}
	for _, name := range names {
		want.Machines = append(want.Machines, provider.Wanted{Name: name, Pool: "node"})
	}
	if c.Balancer {
		want.Balancer = provider.Balancer{Port: 6443, CheckPath: "/readyz", Members: names}
	}
	return want
}

// expect checks that exactly what is wanted exists and runs.
func (c *contract) expect(t *testing.T, want provider.Want) {
	t.Helper()
	fleet := c.list(t, "demo")
	var machines []provider.Wanted
	addresses := []string{""}
	for _, m := range fleet.Machines {
		if m.State != provider.Running || slices.Contains(addresses, m.Address) {
			t.Errorf("%s is %s at %q; want it running at an address of its own", m.Name, m.State, m.Address)
		}
		machines, addresses = append(machines, provider.Wanted{Name: m.Name, Pool: m.Pool}), append(addresses, m.Address)
	}
	same(t, "cluster", want, provider.Want{UID: fleet.UID, Machines: machines, Balancer: fleet.Balancer})
	same(t, "repairs and additions", nil, append(fleet.Repairs, fleet.Additions...))
	same(t, "has an endpoint", c.Balancer, fleet.Endpoint != "")
	c.reach(t, fleet)
}

func (c *contract) reach(t *testing.T, fleet provider.Fleet) {
	if c.Reach == nil {
		return
	}
	for _, m := range fleet.Machines {
		c.Reach(t, m)
	}
}

func (c *contract) apply(t *testing.T, want provider.Want) provider.Fleet {
	t.Helper()
	fleet, err := c.New("demo").Apply(t.Context(), want)
	check(t, err)
	return fleet
}

func (c *contract) list(t *testing.T, cluster string) provider.Fleet {
	t.Helper()
	fleet, err := c.New(cluster).List(t.Context())
	check(t, err)
	return fleet
}

func (c *contract) resources() []string { return slices.Sorted(slices.Values(c.Resources())) }

func newUID() string { return strings.ToLower(rand.Text()) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(provider.Machine{}.InternalAddress)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
