package sim

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"time"

	"slipway/internal/decide"
	"slipway/internal/engine"
	"slipway/internal/host"
	"slipway/internal/observe"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/rollout"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// A command is what an operator types, and how they answer.
type command struct {
	name string
	goal decide.Goal
	// who is the operator's name; "" is the usual one.
	who string
	// declines is set for an operator who says no at this question, counted from 1.
	declines int
	// keepsUnlisted refuses to remove hosts that the spec lacks, as --yes does without --allow-delete.
	keepsUnlisted bool
	evictBarePods bool
	limit         []string
	saveSpec      func() error
}

func up() command { return command{name: "up", goal: decide.Converge{}} }

// A fault strikes a run just before one of its changes, counted from 0.
type fault struct {
	at     int
	strike func(*run)
}

// A run is one command under way. It is the engine's Site.
type run struct {
	*cluster
	command
	files  checkout
	spec   *spec.Config
	faults []fault
	cancel context.CancelFunc

	// attempts counts the changes that it has tried, and changes names those that it has made.
	attempts int
	changes  []string
	// agreed has what the operator has said yes to, as a change's What, alone and after its subject.
	agreed                       map[string]bool
	questions                    int
	killed, declined, rolledBack bool
	err                          error
}

var (
	errKilled   = errors.New("the run was killed")
	errDeclined = errors.New("stopped, as you asked")
)

// newRun readies a command, which meets the faults that are armed.
func (c *cluster) newRun(cmd command, files checkout) *run {
	r := &run{cluster: c, command: cmd, files: files, faults: c.armed, agreed: map[string]bool{}}
	c.armed, r.who = nil, cmp.Or(r.who, "the operator")
	if r.spec, r.err = files.spec(); r.err != nil {
		c.violate("the spec is not valid: %v", r.err)
	}
	return r
}

// do runs a command with the operator's checkout, to its end.
func (c *cluster) do(cmd command) *run {
	r := c.newRun(cmd, c.checkout)
	r.execute()
	return r
}

func (r *run) engine() *engine.Engine {
	intent := &decide.Intent{
		Spec: r.spec, Limit: r.limit, EvictBarePods: r.evictBarePods,
		NewUID: record.NewUID(), NewTokenKey: pki.ECDSAKey,
	}
	intent.Files.ChartFiles = map[string][]byte{"app": []byte(r.files.chart)}
	if r.files.manifests != "" {
		intent.Files.Manifests = []render.Manifest{{Name: "app.yaml", Text: r.files.manifests}}
	}
	return &engine.Engine{
		Site: r, Software: &software{spec: r.spec}, Intent: intent, Progress: progress.Discard{},
		Options: engine.Options{Confirm: r.confirm, SaveSpec: r.saveSpec, DrainTimeout: time.Minute},
	}
}

func (r *run) execute() {
	if r.err != nil {
		return
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	defer r.cancel()
	outcome, err := r.engine().Run(ctx, r.goal)
	if err == nil {
		err = outcome.Last.LeftOut()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = err
	r.tell("%s runs `%s`, which makes %d changes and ends with: %v", r.who, r.name, len(r.changes), err)
	r.checkEnd()
}

// plan returns what `slipway plan` would show.
func (c *cluster) plan() (*decide.Decision, error) {
	r := c.newRun(up(), c.checkout)
	if r.err != nil {
		return nil, r.err
	}
	return r.engine().Plan(context.Background())
}

func (r *run) confirm(d *decide.Decision) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkPlan(d)
	r.questions++
	if r.declined = r.questions == r.declines || r.keepsUnlisted && len(d.Unlisted) > 0; r.declined {
		return errDeclined
	}
	for _, op := range d.Ops {
		if op.Effect != plan.Disrupts {
			continue
		}
		r.agreed[op.Subject()] = true
		for _, change := range op.Changes {
			r.agreed[change.What], r.agreed[op.Subject()+": "+change.What] = true, true
		}
	}
	return nil
}

// kill ends a run as SIGKILL does: nothing that it still tries has any effect.
func (r *run) kill() {
	r.killed = true
	r.cancel()
}

// delay makes a call take a time that follows from the seed, so that concurrent calls have an order that repeats.
func (r *run) delay(what string) {
	sum := fnv.New64a()
	_, _ = sum.Write(binary.LittleEndian.AppendUint64(nil, r.seed^uint64(time.Now().UnixNano())))
	_, _ = sum.Write([]byte(what))
	time.Sleep(time.Millisecond + time.Duration(sum.Sum64()%uint64(20*time.Millisecond)))
}

// read is every call that changes nothing, or only a lease.
func (r *run) read(ctx context.Context, what string, work func() error) error {
	r.delay(what)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.killed || r.violation != nil {
		return errKilled
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.forgetRecovered()
	return work()
}

// change is every call that changes something. Faults strike before it, and the rules are checked after it.
func (r *run) change(ctx context.Context, subject, what string, work func() error) error {
	return r.read(ctx, subject+what, func() error {
		for _, f := range r.faults {
			if f.at == r.attempts {
				r.tell("  the next fault comes before %s: %s", subject, what)
				f.strike(r)
			}
		}
		r.attempts++
		if r.killed {
			return errKilled
		}
		hadQuorum := r.hasQuorum()
		err := work()
		if err == nil {
			r.changes = append(r.changes, subject+": "+what)
			r.checkChange(subject, what, hadQuorum)
		}
		if r.violation != nil {
			r.tell("  %s was at %s: %s", r.who, subject, what)
			r.cancel()
		}
		return err
	})
}

// What follows makes a run an engine.Site.

func (r *run) Fleet(ctx context.Context) (world.Fleet, error) {
	if !r.files.onProvider {
		return world.Fleet{}, nil
	}
	fleet, err := r.Provider().List(ctx)
	return world.Fleet{Fleet: fleet, HasProvider: true, Balanced: true}, err
}

func (*run) CheckCloud(context.Context, []provider.Wanted, bool) provider.Report {
	return provider.Report{}
}

func (r *run) ApplyMachines(ctx context.Context, want provider.Want) error {
	_, err := r.Provider().Apply(ctx, want)
	return err
}

func (r *run) Claim() (record.Holder, func(), error) {
	return record.Holder{Who: r.who, Origin: r.who, Since: time.Now()}, func() {}, nil
}

func (r *run) ReadClients(ends world.Endpoints) (observe.Etcd, observe.API, error) {
	return etcdClient{r, ends.Etcd}, apiClient{r, ends.API}, nil
}

func (r *run) Clients(ends world.Endpoints, _ release.Release) (rollout.Clients, error) {
	api := apiClient{r, ends.API}
	return rollout.Clients{Etcd: etcdClient{r, ends.Etcd}, API: api, Helm: api}, nil
}

func (r *run) Writer(m *world.Machine, guard host.Guard) host.Writer {
	return writer{reader{r, m.Name}, guard}
}
func (r *run) Reader(m *world.Machine) host.Reader   { return reader{r, m.Name} }
func (r *run) Leaser(m *world.Machine) record.Leaser { return reader{r, m.Name} }
func (r *run) Provider() provider.Provider           { return cloudClient{r} }

func (r *run) NewName(pool string, taken func(string) bool) string {
	return r.Provider().Name(pool, taken)
}

func (*run) WriteBackup(w io.Writer, _ *record.Record, snapshot func(io.Writer) error) error {
	return snapshot(w)
}

func (*run) PinHostKeys(context.Context, []*world.Machine, bool) error { return nil }
func (*run) OpenProgram(plan.Program) (io.ReadCloser, error)           { return nil, errNotSimulated }

func (*run) RunCommand(context.Context, plan.RunHook, []*world.Machine, *record.Record) ([]byte, error) {
	return nil, errNotSimulated
}
