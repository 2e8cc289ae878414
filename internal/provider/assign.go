package provider

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
)

// An Assignment says what becomes of a fleet under the pools' counts.
type Assignment struct {
	Keep, Remove []Machine
	Create       []Wanted
}

// Assign keeps the machines that exist, as far as the counts allow. A pool that shrinks loses its highest numbers.
func Assign(have []Machine, counts map[string]int, name func(pool string, taken func(string) bool) string) Assignment {
	var a Assignment
	taken, kept := map[string]bool{}, map[string]int{}
	for _, m := range slices.SortedFunc(slices.Values(have), func(a, b Machine) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	}) {
		taken[m.Name] = true
		if kept[m.Pool] < counts[m.Pool] {
			kept[m.Pool]++
			a.Keep = append(a.Keep, m)
		} else {
			a.Remove = append(a.Remove, m)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(counts)) {
		for range counts[pool] - kept[pool] {
			fresh := name(pool, func(name string) bool { return taken[name] })
			taken[fresh] = true
			a.Create = append(a.Create, Wanted{Name: fresh, Pool: pool})
		}
	}
	return a
}

// FreeAddress returns the lowest address of an isolated network that is not taken. The first three are kept for routers.
func FreeAddress(cidr netip.Prefix, taken func(netip.Addr) bool) (netip.Addr, bool) {
	address := cidr.Addr().Next().Next().Next().Next()
	for taken(address) {
		address = address.Next()
	}
	return address, cidr.Contains(address.Next())
}

// Numbered returns the first of POOL-1, POOL-2 and so on that is not taken.
func Numbered(pool string, taken func(string) bool) string {
	for n := 1; ; n++ {
		if name := pool + "-" + strconv.Itoa(n); !taken(name) {
			return name
		}
	}
}

// LeastUsed returns the first of the zones that the fewest machines are in, or "" if there are none.
func LeastUsed(zones, used []string) string {
	counts := map[string]int{}
	for _, zone := range used {
		counts[zone]++
	}
	if len(zones) == 0 {
		return ""
	}
	return slices.MinFunc(zones, func(a, b string) int { return counts[a] - counts[b] })
}
