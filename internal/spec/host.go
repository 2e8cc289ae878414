package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// HostConfig is what holds for one host once the levels are merged: OS family < cluster < pool < host.
type HostConfig struct {
	Name  string `yaml:"name"`
	Roles []Role `yaml:"roles"`
	Host  `yaml:",inline"`
}

// PoolOf finds a host's pool: from its entry under hosts, or else from a name POOL-N, whatever the pool's count:
// removing a machine leaves a gap in the numbers.
func (c *Config) PoolOf(host string) (string, bool) {
	if pool := c.Hosts[host].Pool; pool != "" {
		return pool, true
	}
	return c.countedPool(host)
}

// HostOfNode returns the host whose nodeName this is. Any other name comes back as it is.
func (c *Config) HostOfNode(name string) string {
	if _, isHost := c.PoolOf(name); isHost || name == "" {
		return name
	}
	for host, entry := range c.Hosts {
		if entry.NodeName == name {
			return host
		}
	}
	return name
}

// IsOwn reports whether an entry under hosts is a machine that no provider makes.
func (c *Config) IsOwn(host string) bool { return !c.counted() || c.Hosts[host].Address != "" }

// PoolSizes returns how many hosts each pool has: the provider's machines, and the user's own.
func (c *Config) PoolSizes() map[string]int {
	sizes := map[string]int{}
	for name, host := range c.Hosts {
		if c.IsOwn(name) {
			sizes[host.Pool]++
		}
	}
	for name, pool := range c.Pools {
		if c.counted() {
			sizes[name] += pool.Count
		}
	}
	return sizes
}

func (c *Config) countedPool(host string) (string, bool) {
	cut := strings.LastIndexByte(host, '-')
	if cut < 0 {
		return "", false
	}
	pool, digits := host[:cut], host[cut+1:]
	if c.HashedNames() {
		return c.hashedPool(host, digits)
	}
	n, err := strconv.Atoi(digits)
	if err != nil || strconv.Itoa(n) != digits || n < 1 || c.Pools[pool].Roles == nil || !c.counted() {
		return "", false
	}
	return pool, true
}

// hashedPool prefers the entry's own pool, since two pools of masters name their machines alike.
func (c *Config) hashedPool(host, digits string) (string, bool) {
	for _, pool := range append([]string{c.Hosts[host].Pool}, slices.Sorted(maps.Keys(c.Pools))...) {
		if c.Pools[pool].Roles != nil && len(digits) == 5 && host == c.NamePrefix(pool)+digits {
			return pool, true
		}
	}
	return "", false
}

// Host merges the levels for one host, which need not be under hosts. An empty pool is looked up
// with PoolOf, and an empty family adds nothing. The result shares no memory with c.
func (c *Config) Host(name, pool string, family OSFamily) (HostConfig, error) {
	var host HostConfig
	tree, err := c.hostTree(name, pool, family)
	tree.decode(reflect.ValueOf(&host).Elem())
	return host, err
}

func (c *Config) hostTree(name, pool string, family OSFamily) (*node, error) {
	if pool == "" {
		var ok bool
		if pool, ok = c.PoolOf(name); !ok {
			return nil, fmt.Errorf("the spec has no host %s; %s", quote(name), c.hostHint(name))
		}
	}
	if _, ok := c.Pools[pool]; !ok {
		return nil, fmt.Errorf("host %s: pool %w", name, oneOf(pool, slices.Sorted(maps.Keys(c.Pools))))
	}
	poolLevel, hostLevel := c.tree.get("pools", pool), c.tree.get("hosts", name)
	tree := &node{kind: mapNode, shape: hostShape()}
	for _, f := range tree.shape.fields {
		var value *node
		for _, level := range []*node{c.tree.get("osFamilies", string(family)), c.tree, poolLevel, hostLevel} {
			// Of the cluster's keys only those of Layer are a host's too: its `name` is not.
			if n := level.get(f.name); n != nil && n.shape.typ == f.typ && (level != c.tree || level.shape.declares(f)) {
				value = merge(value, n)
			}
		}
		if value != nil {
			tree.put(f.name, value)
		}
	}
	named := poolLevel.keyPos
	if hostLevel != nil {
		named = hostLevel.keyPos
	}
	tree.put("name", &node{kind: scalarNode, shape: tree.shape.child("name"), value: name, text: name, pos: named})
	if own := tree.get("pool"); own == nil || own.text != pool {
		tree.put("pool", &node{kind: scalarNode, shape: tree.shape.child("pool"), value: pool, text: pool, pos: poolLevel.keyPos})
	}
	if taints := tree.get("taints"); taints != nil {
		tree.put("taints", lastTaints(taints))
	}
	return tree, nil
}

func (s *shape) declares(f field) bool {
	return slices.ContainsFunc(s.fields, func(own field) bool { return own.name == f.name && own.owner == f.owner })
}

// lastTaints keeps the highest layer's value for each key and effect, as a Node can hold only one.
func lastTaints(list *node) *node {
	out := list.clone()
	out.items = nil
	place := map[Taint]int{}
	for _, item := range list.items {
		taint := item.value.(Taint)
		taint.Value = ""
		if i, seen := place[taint]; seen {
			out.items[i] = item
			continue
		}
		place[taint] = len(out.items)
		out.items = append(out.items, item)
	}
	return out
}

func (c *Config) hostHint(name string) string {
	if !c.counted() {
		best, _ := nearest(name, slices.Sorted(maps.Keys(c.Hosts)))
		return fmt.Sprintf("the nearest is %q", best)
	}
	if c.HashedNames() {
		return "`slipway list -f cluster.yaml` names the machines"
	}
	var names []string
	for _, pool := range slices.Sorted(maps.Keys(c.Pools)) {
		if count := c.Pools[pool].Count; count == 1 {
			names = append(names, pool+"-1")
		} else if count > 1 {
			names = append(names, fmt.Sprintf("%s-1 to %s-%d", pool, pool, count))
		}
	}
	return "the machines are " + strings.Join(names[:min(len(names), 20)], ", ")
}

// IsPaused reports whether the spec has paused a host, or its pool.
func (c *Config) IsPaused(host, pool string) bool {
	return c.Hosts[host].Paused || c.Pools[pool].Paused
}

// Stretch returns a time limit, made longer for machines whose processors are emulated.
func (c *Cluster) Stretch(limit time.Duration) time.Duration {
	if p := c.Provider.Libvirt; p != nil && p.Emulate {
		return 6 * limit
	}
	return limit
}
