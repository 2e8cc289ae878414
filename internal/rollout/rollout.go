// Package rollout carries a plan out: concurrency, health gates and rollback. No other stage changes a cluster.
package rollout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"slipway/internal/decide"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/wait"
	"slipway/internal/world"
)

// These bound open channels, files and memory, whatever the number of hosts.
const (
	maxOps       = 256
	maxTransfers = 32
)

// gateLimit is how long a unit, a node or the API may take to become healthy.
const gateLimit = 3 * time.Minute

// ErrOutdated says that a plan was stopped, with no harm done, since the cluster is no longer as it was observed.
var ErrOutdated = errors.New("it answers again, so the plan must be made anew")

// A Rollout applies one decision.
type Rollout struct {
	Site     Site
	Spec     *spec.Config
	World    *world.World
	Decision *decide.Decision
	// Lock is the run's. It binds the rollout if the plan names hosts to lock.
	Lock *record.Lock
	// Entry is the run's in the history. It is nil while the run has changed nothing.
	Entry *record.Run
	// SaveSpec writes the command's edit of the spec.
	SaveSpec     func() error
	DrainTimeout time.Duration
	Progress     progress.Reporter

	// Sent counts the bytes of the programs that went over SSH.
	Sent atomic.Int64

	Clients
	topology *topology.Cluster
	// machines are those that gave their facts.
	machines map[string]*world.Machine
	store    *record.Store
	peers    *peerCache
	began    time.Time
	// suffix keeps this run's files on their way apart from any other run's.
	suffix    string
	transfers *semaphore.Weighted
	locked    atomic.Bool
	// newClocks has a record.Clock for each host that has rebooted since it gave its facts.
	newClocks sync.Map
}

// Run carries out each operation as soon as its preconditions hold. A failure stops what depends on it,
// and a rollback all that has not started. All failures are returned. The record is as the run left it.
func (r *Rollout) Run(ctx context.Context) (*record.Record, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err := r.prepare(ctx)
	if err == nil {
		err = r.beginEntry(ctx)
	}
	if err == nil {
		err = execute(ctx, r.Decision.Ops, r.report)
	}
	if err == nil {
		err = r.finishEntry(ctx)
	}
	return r.store.Current(), err
}

func (r *Rollout) prepare(ctx context.Context) (err error) {
	d := r.Decision
	r.topology, r.began = d.Topology, time.Now()
	r.suffix = ".slipway-" + strings.ToLower(rand.Text()[:8])
	r.transfers = semaphore.NewWeighted(maxTransfers)
	r.locked.Store(len(d.Lock) > 0)
	r.machines = map[string]*world.Machine{}
	for _, m := range r.World.Machines {
		if m.Answers() {
			r.machines[m.Name] = m
		}
	}
	r.store = record.NewStore(d.Stored, func(name string) (record.Writer, bool) {
		if r.machines[name] == nil {
			return nil, false
		}
		return r.writer(name), true
	})
	if d.Topology != nil {
		serve := func(h *topology.Host) { r.writer(h.Name).Serve(ctx, h.Internal, r.suffix) }
		r.peers = newPeerCache(d.Topology.Hosts, serve)
	}
	if d.Topology != nil || d.UsesAPI() {
		r.Clients, err = r.Site.Clients(r.World.Endpoints(d.Record), d.Release)
	}
	return err
}

func (r *Rollout) reader(name string) host.Reader { return r.Site.Reader(r.machines[name]) }

// writer returns the means to change a host, which refuses each change once the lock has lapsed.
func (r *Rollout) writer(name string) host.Writer {
	m := r.machines[name]
	if !r.locked.Load() {
		return r.Site.Writer(m, nil)
	}
	return r.Site.Writer(m, func() (record.Fence, error) {
		if clock, rebooted := r.newClocks.Load(name); rebooted {
			return r.Lock.Fence(clock.(record.Clock))
		}
		reported, _ := m.Facts.Get()
		return r.Lock.Fence(reported.Clock)
	})
}

// await polls a check for as long as a gate may take, and shows why it does not hold yet.
func (r *Rollout) await(ctx context.Context, task progress.Task, check func(context.Context) error) error {
	return awaitFor(ctx, r.Spec.Stretch(gateLimit), task, check)
}

func awaitFor(ctx context.Context, limit time.Duration, task progress.Task, check func(context.Context) error) error {
	return wait.For(ctx, limit, func(ctx context.Context) error {
		err := check(ctx)
		if err != nil {
			task.Update(err.Error())
		}
		return err
	})
}

// report carries out one operation, as a task that the operator sees.
func (r *Rollout) report(ctx context.Context, op *plan.Op) error {
	// The provider, the API and etcd cannot check the lease themselves.
	if r.locked.Load() && r.Lock.Held() != nil {
		return record.ErrLockLost
	}
	err := progress.Do(r.Progress, op.Subject(), op.Action.String(), func(task progress.Task) error {
		return r.do(ctx, op, task)
	})
	if err == nil {
		return nil
	}
	if op.Host != nil && strings.Contains(strings.ToLower(err.Error()), "no space left on device") {
		err = fmt.Errorf("%w\nthe disk is full: free some room under /opt, /etc and /var, and run this again", err)
	}
	return &Error{Op: op, Err: err}
}

// An Error is one failed operation.
type Error struct {
	Op  *plan.Op
	Err error
}

func (e *Error) Error() string {
	subject := e.Op.Subject()
	return fmt.Sprintf("%s: %s: %s", subject, e.Op.Action, strings.TrimPrefix(e.Err.Error(), subject+": "))
}

func (e *Error) Unwrap() error { return e.Err }
