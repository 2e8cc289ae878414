package cluster

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/backup"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// An Errand is what a run does besides following the spec. The run is still the one plan.
type Errand struct {
	// Remove names a host to take out, although the spec still has it.
	Remove string
	// Join names a host of the spec that must answer, and whose packages are upgraded first with Upgrade.
	Join    string
	Upgrade bool
	// Maintenance is for every host in turn, once the cluster is as the spec says.
	Maintenance plan.Maintenance
	// Restore is a backup to go back to.
	Restore *backup.Backup
	// RotateCA and RotateEncryption follow once the cluster is as the spec says. The first ends early after StopAfter.
	RotateCA, RotateEncryption bool
	StopAfter                  record.Phase
	// Reviewed is the plan that the run must come to.
	Reviewed *SavedPlan
	// Approved is called once all checks have passed, before the first change.
	Approved func() error
	// Removed is called once the host is out.
	Removed func() error
}

func (e Errand) needsCluster() bool {
	return e.Join+e.Remove != "" || e.Maintenance != plan.Maintenance{} || e.RotateCA || e.RotateEncryption
}

// A FoundHost is a host that the operator has named.
type FoundHost struct {
	*Machine
	// OthersInPool is how many other machines the provider has in its pool.
	OthersInPool int
}

// FindHost returns a host by its name in the spec, or its Node's.
func (c *Cluster) FindHost(ctx context.Context, name string) (*FoundHost, error) {
	f, err := c.listMachines(ctx)
	if err != nil {
		return nil, err
	}
	m, err := c.findMachine(ctx, f, name)
	if err != nil {
		return nil, err
	}
	found := &FoundHost{Machine: m}
	for _, other := range f.Machines {
		if other.Pool == m.Pool && other.Name != m.Name {
			found.OthersInPool++
		}
	}
	return found, nil
}

func (c *Cluster) findMachine(ctx context.Context, f *fleet, name string) (*Machine, error) {
	for _, m := range f.machines {
		if strings.EqualFold(m.Name, name) {
			return m, nil
		}
	}
	r, err := c.anyRecord(ctx)
	if err != nil {
		return nil, err
	}
	for host, entry := range r.Hosts {
		if host != name && entry.NodeName != strings.ToLower(name) {
			continue
		}
		if m := f.find(host); m != nil {
			return m, nil
		}
		// Its machine has vanished, or the spec has dropped it already.
		gone := &Machine{Roles: entry.Roles}
		gone.Name, gone.Pool, gone.Own = host, entry.Pool, entry.Login
		return gone, nil
	}
	return nil, fmt.Errorf("cluster %s has no host or Node %s; `slipway status` names them", c.spec.Name, name)
}

// once calls one of an errand's functions, if it is set and has not been called.
func once(call *func() error) error {
	f := *call
	if *call = nil; f == nil {
		return nil
	}
	return f()
}
