package provider

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"slipway/internal/spec"
)

// Unavailable is a preemptible machine that none of its zones had room for.
type Unavailable struct {
	Wanted
	Cause string
}

// A Shortfall remembers such machines, so that the rest of a run goes on without them. The zero value has none.
type Shortfall struct {
	mu       sync.Mutex
	machines []Unavailable
}

// MakeAnywhere makes a preemptible machine in the first of some zones that has room, and otherwise remembers it.
func (s *Shortfall) MakeAnywhere(
	m Wanted, zones []string, makeIn func(zone string) error, isFull func(error) bool,
) (err error) {
	for _, zone := range zones {
		if err = makeIn(zone); !isFull(err) {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machines = append(s.machines, Unavailable{m, err.Error()})
	slices.SortFunc(s.machines, func(a, b Unavailable) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// Machines returns those that could not be made, sorted by name.
func (s *Shortfall) Machines() []Unavailable {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.machines)
}

// Remaining returns those of some machines that are not unavailable.
func (s *Shortfall) Remaining(wanted []Wanted) []Wanted {
	unavailable := s.Machines()
	return slices.DeleteFunc(slices.Clone(wanted), func(m Wanted) bool {
		return slices.ContainsFunc(unavailable, func(u Unavailable) bool { return u.Wanted == m })
	})
}

// Without returns the wanted machines, less one of its pool for each that is unavailable.
// It goes by pool, since a later look may give the missing machine another name.
func Without(wanted []Wanted, unavailable []Unavailable) []Wanted {
	wanted = slices.Clone(wanted)
	for _, u := range unavailable {
		i := slices.Index(wanted, u.Wanted)
		if i < 0 {
			i = slices.IndexFunc(wanted, func(m Wanted) bool { return m.Pool == u.Pool })
		}
		if i >= 0 {
			wanted = slices.Delete(wanted, i, i+1)
		}
	}
	return wanted
}

// PreemptiblePools returns those that are to have machines, sorted.
// A firewall keeps their rules while the cloud has taken them all away, or has no room for one.
func PreemptiblePools(c *spec.Cluster) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Pools)) {
		if c.Pools[name].Preemptible && c.Pools[name].Count > 0 {
			names = append(names, name)
		}
	}
	return names
}

// StartingWith returns the zones with one of them moved to the front.
func StartingWith(first string, zones []string) []string {
	others := slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return zone == first })
	return append([]string{first}, others...)
}
