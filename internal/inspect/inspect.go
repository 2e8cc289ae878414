// Package inspect has the commands that only read a cluster, and so take no lock.
package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/ansible"
	"slipway/internal/decide"
	"slipway/internal/record"
	"slipway/internal/site"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// A Cluster answers questions about the cluster at a site.
type Cluster struct {
	*site.Site
	// Limit names the hosts and pools whose problems count.
	Limit []string
}

// A view is a world in which the cluster exists.
type view struct {
	*world.World
	record   *record.Record
	topology *topology.Cluster
	// misplaced says why any host has no place in the topology.
	misplaced error
}

func (c Cluster) look(ctx context.Context, scope world.Scope) (*view, error) {
	w, err := c.Observer().World(ctx, scope)
	if err != nil {
		return nil, err
	}
	if err := decide.CheckLimit(w, c.Spec, c.Limit); err != nil {
		return nil, err
	}
	stored, err := w.Record.Get()
	if err != nil {
		return nil, fmt.Errorf("%w; `slipway up` starts machines that have stopped", err)
	}
	if stored == nil {
		return nil, decide.ErrAbsent(c.Spec.Name)
	}
	v := &view{World: w, record: stored}
	v.topology, v.misplaced = topology.Build(w.TopologyInput(c.Spec, stored))
	return v, nil
}

// Record returns any control-plane host's copy.
func (c Cluster) Record(ctx context.Context) (*record.Record, error) {
	r, err := c.Observer().AnyRecord(ctx)
	if r == nil && err == nil {
		return nil, decide.ErrAbsent(c.Spec.Name)
	}
	return r, err
}

// History returns the runs that changed the cluster, the oldest first.
func (c Cluster) History(ctx context.Context) ([]record.Run, error) {
	v, err := c.look(ctx, world.Scope{HostsOnly: true})
	if err != nil {
		return nil, err
	}
	return append([]record.Run{}, v.record.History...), nil
}

// Inventory returns the hosts that exist as an Ansible inventory.
// It logs in only to learn addresses on isolated networks that it does not know.
func (c Cluster) Inventory(ctx context.Context) (*ansible.Export, error) {
	machines, err := c.Observer().Machines(ctx)
	if err != nil {
		return nil, err
	}
	addresses := c.State.Addresses()
	isNew := func(m *world.Machine) bool { return addresses[m.Name] == nil }
	if len(c.Spec.Networks) > 0 && slices.ContainsFunc(machines, isNew) {
		if r, err := c.Record(ctx); err != nil {
			c.Progress.Note("net_ip_map is left out for some hosts: %v", err)
		} else {
			addresses = r.Addresses()
		}
	}
	return c.Export(machines, addresses)
}

// A FoundHost is a host that the operator has named.
type FoundHost struct {
	Name, Pool   string
	UserProvided bool
	// OthersInPool is how many other machines the provider has in its pool.
	OthersInPool int
}

// FindHost returns a host by its name in the spec, or its Node's.
func (c Cluster) FindHost(ctx context.Context, name string) (*FoundHost, error) {
	w, err := c.Observer().List(ctx, world.Scope{})
	if err != nil {
		return nil, err
	}
	found, err := c.findHost(ctx, w, name)
	if err != nil {
		return nil, err
	}
	for _, other := range w.Fleet.Machines {
		if other.Pool == found.Pool && other.Name != found.Name {
			found.OthersInPool++
		}
	}
	return found, nil
}

// HostNames returns the words with each Node's name replaced by its host's. Whatever else they hold stays,
// also if the cluster cannot be asked: the caller then refuses it as unknown, or meets the same trouble.
func (c Cluster) HostNames(ctx context.Context, words []string) []string {
	names := slices.Clone(words)
	for i, word := range names {
		_, isPool := c.Spec.Pools[word]
		if _, isHost := c.Spec.PoolOf(word); isPool || isHost {
			continue
		}
		if found, err := c.FindHost(ctx, word); err == nil {
			names[i] = found.Name
		}
	}
	return names
}

func (c Cluster) findHost(ctx context.Context, w *world.World, name string) (*FoundHost, error) {
	for _, m := range w.Machines {
		if strings.EqualFold(m.Name, name) {
			return &FoundHost{Name: m.Name, Pool: m.Pool, UserProvided: m.UserProvided != nil}, nil
		}
	}
	// It may be a Node's name, or its machine has vanished, or the spec has dropped it already.
	r, err := c.Record(ctx)
	if err != nil {
		return nil, err
	}
	for recorded, entry := range r.Hosts {
		if recorded == name || entry.NodeName == strings.ToLower(name) {
			return &FoundHost{Name: recorded, Pool: entry.Pool, UserProvided: entry.Login != nil}, nil
		}
	}
	return nil, fmt.Errorf("cluster %s has no host or Node %s; `slipway status` names them", c.Spec.Name, name)
}
