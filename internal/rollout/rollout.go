// Package rollout carries a plan out: concurrency, health gates and rollback.
package rollout

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"slipway/internal/backup"
	"slipway/internal/etcd"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/topology"
)

// These bound open channels, files and memory, whatever the number of hosts.
const (
	maxOps       = 256
	maxTransfers = 32
)

// A Rollout has all that operations act on.
type Rollout struct {
	Topology *topology.Cluster
	// Hosts are the connections of the hosts that answered.
	Hosts map[string]*remote.Host
	// Lock is nil for a cluster that is going down, which need not have a quorum.
	Lock *record.Lock
	Etcd *etcd.Client
	Kube *kube.Client
	// Stored is the record that the plan started from.
	Stored *record.Record
	// Entry is the run's in the history; nil if it changes nothing.
	Entry *record.Run
	// Backup is the one to restore, and WriteBackup takes a new one.
	Backup      *backup.Backup
	WriteBackup func(context.Context, io.Writer) error
	// Open reads a program from the cache.
	Open func(plan.Program) (io.ReadCloser, error)
	// RunHere runs a hook's command on the operator's machine, and returns its output.
	RunHere func(context.Context, plan.RunHook, *record.Record) ([]byte, error)
	// Helm runs helm against the cluster.
	Helm func(ctx context.Context, r *record.Record, stdin []byte, args ...string) error
	// Destroy removes one of the provider's machines.
	Destroy func(ctx context.Context, name string) error
	// Revive starts a machine that a reboot has only stopped, as it does a container.
	Revive       func(context.Context) error
	DrainTimeout time.Duration
	// GateLimit is how long a unit, a node or the API may take to become healthy.
	GateLimit time.Duration
	Progress  progress.Reporter

	// Sent counts the bytes of the programs that went over SSH.
	Sent atomic.Int64

	depot depot
	store *record.Store
	began time.Time
	// suffix keeps this run's files on their way apart from any other run's.
	suffix    string
	transfers *semaphore.Weighted
}

// Run carries out each operation as soon as its preconditions hold. A failure stops what depends on it,
// and a rollback all that has not started. All failures are returned. The record is as the run left it.
func (r *Rollout) Run(ctx context.Context, p *plan.Plan) (*record.Record, error) {
	r.suffix = ".slipway-" + strings.ToLower(rand.Text()[:8])
	r.transfers, r.began = semaphore.NewWeighted(maxTransfers), time.Now()
	hosts := map[string]*topology.Host{}
	for _, h := range r.Topology.Hosts {
		hosts[h.Name] = h
	}
	for _, h := range r.Topology.Leaving {
		hosts[h.Name] = h
	}
	r.store = record.NewStore(r.Stored, func(name string) (record.Runner, bool) {
		if h := hosts[name]; h != nil && h.Facts != nil {
			return r.shell(h), true
		}
		return nil, false
	})
	if err := r.begin(ctx, p); err != nil {
		return r.Stored, err
	}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	r.depot = depot{stocks: map[string]*stock{}, lenders: map[*topology.Host]int{}, shut: map[*topology.Host]bool{}, serving: serving}
	err := execute(ctx, p.Ops, r.report)
	return r.store.Current(), err
}

// shell runs changes on a host, which refuses them once the lock has lapsed.
func (r *Rollout) shell(h *topology.Host) record.Runner {
	if r.Lock == nil {
		return r.Hosts[h.Name]
	}
	return r.Lock.Fence(r.Hosts[h.Name], h.Facts.Clock)
}

func (r *Rollout) sh(ctx context.Context, h *topology.Host, script string) error {
	_, err := r.shell(h).Run(ctx, "set -e\n"+script, nil)
	return err
}

func (r *Rollout) report(ctx context.Context, op *plan.Op) error {
	// The API and etcd cannot check the lease themselves.
	if r.Lock != nil && r.Lock.Held() != nil {
		return record.ErrLockLost
	}
	err := progress.Do(r.Progress, op.Subject(), op.Action.String(), func(task progress.Task) error {
		return r.do(ctx, op, task)
	})
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "no space left on device") {
		err = fmt.Errorf("%w\nthe disk is full: free some room under /opt, /etc and /var, and run this again", err)
	}
	if err != nil {
		return &Error{Op: op, Err: err}
	}
	return nil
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

func (r *Rollout) do(ctx context.Context, op *plan.Op, task progress.Task) error {
	h := op.Host
	switch a := op.Action.(type) {
	case plan.StoreRecord:
		return r.storeRecord(ctx, a)
	case plan.RecordEtcd:
		return r.recordEtcd(ctx)
	case plan.RecordSpec:
		return r.recordSpec(ctx)
	case plan.RunHook:
		return r.runHook(ctx, a, task)
	case plan.InstallPackages:
		return r.installPackages(ctx, h, a)
	case plan.Put:
		return r.put(ctx, h, a, task)
	case plan.ImportImages:
		return r.importImages(ctx, h, a)
	case plan.RunUnits:
		return r.runUnits(ctx, h, a, op.Effect == plan.Disrupts, task)
	case plan.JoinEtcd:
		return r.joinEtcd(ctx, h, a, task)
	case plan.LeaveEtcd:
		return r.leaveEtcd(ctx, h, a)
	case plan.ApplyNode:
		return r.Kube.ApplyNode(ctx, a.Node)
	case plan.ApplyObjects:
		return r.applyObjects(ctx, a)
	case plan.PruneObjects:
		return r.pruneObjects(ctx, a)
	case plan.AwaitAPI:
		return r.awaitAPI(ctx, task)
	case plan.AwaitNode:
		return r.awaitNode(ctx, h, task)
	case plan.AwaitService:
		return r.awaitService(ctx, a, task)
	case plan.InstallChart:
		return r.installChart(ctx, a)
	case plan.RemoveChart:
		return r.removeChart(ctx, a)
	case plan.AwaitDNS:
		return r.awaitDNS(ctx, h, task)
	case plan.Tidy:
		return r.tidy(ctx, h, a)
	case plan.Drain:
		return r.drain(ctx, h, task)
	case plan.Uncordon:
		return r.Kube.Uncordon(ctx, h.Node)
	case plan.Maintain:
		return r.maintain(ctx, h, a, task)
	case plan.TakeBackup:
		return r.takeBackup(ctx, h, a)
	case plan.UnpackSnapshot:
		return r.unpackSnapshot(ctx, h, a)
	case plan.StopUnits:
		return r.stopUnits(ctx, h, a)
	case plan.SwapData:
		return r.swapData(ctx, h)
	case plan.RecordRestore:
		return r.recordRestore(ctx, a)
	case plan.DropNodes:
		return r.dropNodes(ctx)
	case plan.Retire:
		return r.retire(ctx, h)
	case plan.Dispose:
		return r.dispose(ctx, h, a)
	case plan.Forget:
		return r.forget(ctx, h)
	}
	return fmt.Errorf("no way to carry out %T", op.Action)
}
