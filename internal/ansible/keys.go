package ansible

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/ansible/inventory"
)

// A key is a path in cluster.yaml, such as ssh.user.
type key [8]string

func parseKey(dotted string) (k key) {
	copy(k[:], strings.Split(dotted, "."))
	return k
}

func (k key) parts() []string { return k[:slices.Index(k[:], "")] }
func (k key) String() string  { return strings.Join(k.parts(), ".") }

func (k key) with(name string) key {
	k[len(k.parts())] = name
	return k
}

// An origin is a key's value and the variable that gave it.
type origin struct {
	value    any
	variable string
	at       inventory.Position
}

// keys is one level of the spec: the cluster, a pool or a host.
type keys map[key]origin

// put keeps a key's first value, and adds to a list.
func (k keys) put(at key, o origin) {
	held, taken := k[at]
	if more, isList := o.value.([]string); isList {
		list, _ := held.value.([]string)
		seen := map[string]bool{}
		list = slices.DeleteFunc(slices.Concat(list, more), func(item string) (again bool) {
			again, seen[item] = seen[item], true
			return again
		})
		if o.value = list; len(list) > 0 {
			k[at] = o
		}
	} else if !taken {
		k[at] = o
	}
}

// settled returns what a key holds, and whether no later value can change or add to that.
func (k keys) settled(at key) (origin, bool) {
	held, taken := k[at]
	_, isList := held.value.([]string)
	_, isPresent := held.value.(present)
	return held, taken && !isList && !isPresent
}

func (k keys) set(at key, value any) { k.put(at, origin{value: value}) }

func spelling(value any) string { return fmt.Sprintf("%#v", value) }
func same(a, b any) bool        { return spelling(a) == spelling(b) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// levels is a whole spec.
type levels struct {
	cluster      keys
	pools, hosts map[string]keys
}

// lift moves what hosts have in common up to their pool or the cluster.
func lift(cluster keys, hosts []*host) levels {
	l := levels{cluster, map[string]keys{}, map[string]keys{}}
	var all []keys
	members := map[string][]keys{}
	for _, h := range hosts {
		pool, roles := h.roles.pool()
		all, members[pool] = append(all, h.keys), append(members[pool], h.keys)
		l.pools[pool], l.hosts[h.Name] = keys{{"roles"}: {value: roles}}, h.keys
		h.keys.set(key{"pool"}, pool)
	}
	maps.Copy(cluster, shared(all, "ssh", "settings"))
	for name, hosts := range members {
		pool := l.pools[name]
		maps.Copy(pool, shared(hosts, "ssh", "settings", "labels", "annotations", "taints", "schedulable"))
		for _, h := range hosts {
			maps.DeleteFunc(h, func(at key, o origin) bool {
				above, ok := pool[at]
				if !ok {
					above, ok = cluster[at]
				}
				return ok && same(above.value, o.value)
			})
		}
		maps.DeleteFunc(pool, func(at key, o origin) bool { return same(cluster[at].value, o.value) })
	}
	return l
}

// shared returns the keys that every host sets and most agree on. Lists merge instead of overriding, so all must agree on those.
func shared(hosts []keys, under ...string) keys {
	common := keys{}
	for at := range hosts[0] {
		if !slices.Contains(under, at[0]) || slices.ContainsFunc(hosts, func(h keys) bool { return h[at].value == nil }) {
			continue
		}
		votes := map[string]int{}
		for _, h := range hosts {
			_, isList := h[at].value.([]string)
			value := spelling(h[at].value)
			if votes[value]++; votes[value] == len(hosts) || !isList && 2*votes[value] > len(hosts) {
				common[at] = h[at]
				break
			}
		}
	}
	return common
}

// keyOrder puts the keys that a reader looks for first ahead of the rest, which go by name.
func keyOrder(a, b key) int {
	first := []string{"apiVersion", "kind", "name", "kubernetes", "provider", "api", "pool", "roles", "address", "internalAddress",
		"publicAddress", "nodeName", "schedulable", "labels", "annotations", "taints", "ssh", "settings", "services", "version", "user", "port", "publicName"}
	rank := func(name string) uint { return uint(slices.Index(first, name)) }
	for i := range a {
		if a[i] != b[i] {
			return cmp.Or(cmp.Compare(rank(a[i]), rank(b[i])), cmp.Compare(a[i], b[i]))
		}
	}
	return 0
}
