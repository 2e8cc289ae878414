// Package sim runs the real engine against hosts, etcd, an API and a provider that exist only in memory.
// It needs the fake clock of testing/synctest, under which a wait of minutes costs nothing.
//
// A history is a list of steps drawn from a seed: changes to the spec, harm to the hosts, and commands that are
// disturbed. Every change that a command makes passes through run.change, which checks the rules in rules.go.
package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// A cluster is the whole simulated world.
type cluster struct {
	mu   sync.Mutex
	seed uint64

	machines map[string]*machine
	members  []facts.EtcdMember
	alarms   []string
	api      apiState
	cloud    cloud
	// counter numbers addresses, boots, pods and etcd members.
	counter int

	// checkout is what the operator has now, and stale what a colleague who has not pulled has.
	checkout, stale checkout
	// rejected is text that makes a unit fail if one of its files has it, besides the flags in flaws.
	rejected string
	// armed are the faults that the next command meets.
	armed []fault

	audit audit
	// story says what has happened so far, and violation is the first rule that was broken.
	story     []string
	violation error
}

// A checkout is an operator's files. It is never changed in place.
type checkout struct {
	onProvider bool
	// counts are the pools' sizes with a provider, and hosts the user's own servers without one.
	counts map[string]int
	hosts  []string
	// layers are further YAML, keyed by what they set.
	layers    map[string]string
	manifests string
	// chart is the content of the one chart's folder, and rule the one rule of the provider's firewall besides SSH's.
	chart, rule string
}

const pools = `
apiVersion: slipway/v1
kind: Cluster
name: sim
source: upstream
kubernetes: {version: "1.33"}
pools:
  master: {roles: [control-plane, etcd]}
  api: {roles: [control-plane]}
  store: {roles: [etcd]}
  infra: {roles: [infra]}
  compute: {roles: [worker]}
`

var poolNames = []string{"master", "api", "store", "infra", "compute"}

// specs has each spec that was loaded, by its text, since histories share most of them.
var specs sync.Map

func (k checkout) spec() (*spec.Config, error) {
	texts := []string{pools, "provider: {ssh: {}}"}
	if k.onProvider {
		texts[1] = "provider: {local: {}}\npools:"
		for _, pool := range poolNames {
			texts[1] += fmt.Sprintf("\n  %s: {count: %d}", pool, k.counts[pool])
		}
	}
	if len(k.hosts) > 0 {
		var hosts strings.Builder
		for _, name := range k.hosts {
			fmt.Fprintf(&hosts, "\n  %s: {pool: %s}", name, fixture.Pool(name))
		}
		texts = append(texts, "hosts:"+hosts.String())
	}
	for _, key := range sorted(k.layers) {
		texts = append(texts, k.layers[key])
	}
	key := strings.Join(texts, "\n---\n")
	if cfg, loaded := specs.Load(key); loaded {
		return cfg.(*spec.Config), nil
	}
	var layers []spec.Input
	for _, text := range texts {
		layers = append(layers, spec.Input{Name: "cluster.yaml", Data: []byte(text)})
	}
	cfg, err := spec.Load(layers, nil)
	if err == nil && len(k.layers) < 2 {
		specs.Store(key, cfg)
	}
	return cfg, err
}

// size returns how many hosts of a pool the checkout asks for.
func (k checkout) size(pool string) int {
	inOtherPool := func(name string) bool { return fixture.Pool(name) != pool }
	return k.counts[pool] + len(slices.DeleteFunc(slices.Clone(k.hosts), inOtherPool))
}

// newCluster returns a world with no cluster in it yet, and a checkout for pools of these sizes.
func newCluster(onProvider bool, sizes map[string]int) *cluster {
	c := &cluster{machines: map[string]*machine{}, api: newAPIState(), audit: newAudit()}
	c.checkout = checkout{
		onProvider: onProvider, counts: map[string]int{}, layers: map[string]string{}, rule: "api from the office",
	}
	for _, pool := range sorted(sizes) {
		c.scale(pool, sizes[pool])
	}
	c.stale = c.checkout
	return c
}

// clone returns a copy that shares only what is never changed in place.
func (c *cluster) clone(seed uint64) *cluster {
	other := &cluster{
		seed: seed, machines: map[string]*machine{}, members: slices.Clone(c.members), api: c.api.clone(),
		cloud: c.cloud, counter: c.counter, checkout: c.checkout, stale: c.checkout, audit: newAudit(),
	}
	other.cloud.rules, other.audit.ca = slices.Clone(c.cloud.rules), c.audit.ca
	for name, m := range c.machines {
		other.machines[name] = m.clone()
	}
	return other
}

// edit gives the operator a changed checkout.
func (c *cluster) edit(change func(*checkout)) {
	c.stale = c.checkout
	k := &c.checkout
	k.counts, k.hosts, k.layers = maps.Clone(k.counts), slices.Clone(k.hosts), maps.Clone(k.layers)
	change(k)
}

// set puts a layer of YAML in the spec, in place of the last one with that key. An empty one drops it.
func (c *cluster) set(key, layer string) {
	c.tell("the spec gets %s", cmp.Or(layer, "no "+key))
	c.edit(func(k *checkout) {
		if k.layers[key] = layer; layer == "" {
			delete(k.layers, key)
		}
	})
}

// scale changes a pool's size in the spec. Of the user's own servers, the newest go first.
func (c *cluster) scale(pool string, size int) {
	c.tell("the pool %s gets the size %d", pool, size)
	c.edit(func(k *checkout) {
		if k.onProvider {
			k.counts[pool] = size
			return
		}
		for k.size(pool) < size {
			name := provider.Numbered(pool, func(name string) bool { return c.machines[name] != nil })
			k.hosts = append(k.hosts, c.addMachine(name).name)
		}
		for i, name := range slices.Backward(k.hosts) {
			if fixture.Pool(name) == pool && k.size(pool) > size {
				k.hosts = slices.Delete(k.hosts, i, i+1)
			}
		}
	})
}

// newestRecord returns the newest copy on any machine of ours, or nil.
func (c *cluster) newestRecord() (newest *record.Record) {
	for _, m := range c.machines {
		if m.Record != nil && m.Record.NewerThan(newest) {
			newest = m.Record
		}
	}
	return newest
}

func (c *cluster) next() int {
	c.counter++
	return c.counter
}

func (c *cluster) tell(format string, args ...any) {
	c.story = append(c.story, fmt.Sprintf(format, args...))
}

func (c *cluster) violate(format string, args ...any) {
	if c.violation == nil {
		c.violation = fmt.Errorf(format, args...)
	}
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
