// Package observe looks at a cluster and changes nothing. What it cannot see, it reports as unknown, with the cause.
package observe

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/internal/host"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// A Site is where the cluster runs, as far as looking goes.
type Site interface {
	// Fleet lists what the provider has.
	Fleet(ctx context.Context) (world.Fleet, error)
	// CheckCloud asks the provider's cloud what would keep it from making some machines.
	CheckCloud(ctx context.Context, fresh []provider.Wanted, withBalancer bool) provider.Report
	// NewName returns a name for a new machine of a pool.
	NewName(pool string, taken func(name string) bool) string
	// PinHostKeys learns the SSH keys that a cloud publishes. With patience, it waits for a machine's first boot.
	PinHostKeys(ctx context.Context, machines []*world.Machine, patience bool) error
	Reader(m *world.Machine) host.Reader
	// ReadClients opens no connection yet.
	ReadClients(ends world.Endpoints) (Etcd, API, error)
}

// An Observer takes the looks of one command.
type Observer struct {
	Site    Site
	Spec    *spec.Config
	Secrets spec.Secrets
	// Verify hashes every installed program, not only those whose size or time has changed.
	Verify bool
	// Adopt has hosts without a record searched for a cluster of kubeadm's.
	Adopt    bool
	Progress progress.Reporter
	// Patient gives etcd and the API time to answer before they count as down, as a plan needs.
	Patient bool
	// CheckCloud has the cloud asked about the machines that are yet to be made.
	CheckCloud bool
	// Lock, if set, is called for the hosts that keep the lock before they are asked, so that their answers stay true.
	Lock func(ctx context.Context, holders []*world.Machine) error

	// earlier has the machines of the last look, by name.
	earlier map[string]*world.Machine
	// gaveUpOn names those of them that did not answer, with nothing at hand that could mend that.
	gaveUpOn map[string]bool
}

// A look is one world in the making.
type look struct {
	*Observer
	*world.World
	scope world.Scope
	// stored is the newest copy of the record so far, and storedOn its host.
	stored   *record.Record
	storedOn string
}

// World looks at the provider, the hosts, etcd and the API. It fails only if the machines cannot be listed,
// the lock is someone else's, or the hosts are of two clusters.
func (o *Observer) World(ctx context.Context, scope world.Scope) (*world.World, error) {
	w, err := o.List(ctx, scope)
	if err != nil {
		return nil, err
	}
	l := &look{Observer: o, World: w, scope: scope}
	if err := l.askHosts(ctx); err != nil {
		return nil, err
	}
	outdated, err := l.listIsOutdated(ctx)
	if err != nil {
		return nil, err
	}
	if outdated {
		return o.World(ctx, scope)
	}
	o.remember(w)
	if !scope.HostsOnly || l.asksCloudUse() {
		l.askCluster(ctx)
	}
	if mayMake := o.CheckCloud && scope.Removing == "" && !scope.CloudUse; mayMake && len(w.Missing) > 0 {
		w.Readiness = o.Site.CheckCloud(ctx, w.Missing, w.Balanced)
	}
	if o.Adopt && w.Record.Err() == nil && l.stored == nil {
		l.surveyKubeadm(ctx)
	}
	w.Now = time.Now()
	return w, context.Cause(ctx)
}

// listIsOutdated reports whether a machine that seems to have vanished is there after all.
// Another run may have made it between the listing and the lock.
func (l *look) listIsOutdated(ctx context.Context) (bool, error) {
	vanished := func(m *world.Machine) bool { return m != nil && m.State == "" }
	if !slices.ContainsFunc(l.World.Machines, vanished) {
		return false, nil
	}
	fleet, err := l.Site.Fleet(ctx)
	return slices.ContainsFunc(fleet.Machines, func(m provider.Machine) bool { return vanished(l.Find(m.Name)) }), err
}

// remember keeps what spares the next look a second wait for a host that is dead.
func (o *Observer) remember(w *world.World) {
	o.earlier, o.gaveUpOn = map[string]*world.Machine{}, map[string]bool{}
	for _, m := range w.Machines {
		o.earlier[m.Name] = m
		o.gaveUpOn[m.Name] = !m.Answers() && !m.Leaving && m.State == provider.Running && !awaitsRepair(w)
	}
}

// awaitsRepair reports whether the provider has work to do on the way to the machines.
func awaitsRepair(w *world.World) bool { return len(w.Repairs) > 0 || len(w.Additions) > 0 }

// maxParallel bounds the open connections, whatever the number of hosts.
const maxParallel = 256

// Each does work for all machines at once.
func Each(machines []*world.Machine, work func(*world.Machine)) {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for _, m := range machines {
		group.Go(func() error { work(m); return nil })
	}
	_ = group.Wait()
}
