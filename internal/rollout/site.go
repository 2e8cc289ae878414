package rollout

import (
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/world"
)

// A Site is all that operations act on.
type Site interface {
	Reader(m *world.Machine) host.Reader
	// Writer is for a machine that has given its facts.
	Writer(m *world.Machine, guard host.Guard) host.Writer
	// Clients opens no connection yet. The release chooses the version of Helm.
	Clients(ends world.Endpoints, r release.Release) (Clients, error)
	// Provider is nil for the user's own servers.
	Provider() provider.Provider
	// ApplyMachines is the provider's Apply. It first notes where the machines will be.
	ApplyMachines(ctx context.Context, want provider.Want) error

	// OpenProgram reads a program from the cache.
	OpenProgram(p plan.Program) (io.ReadCloser, error)
	// RunCommand runs a hook's command on the operator's machine, and returns its output. The record may be nil.
	RunCommand(ctx context.Context, a plan.RunHook, machines []*world.Machine, r *record.Record) ([]byte, error)
	// WriteBackup writes a record and a snapshot as one backup, for the spec's recipients if it has any.
	WriteBackup(w io.Writer, r *record.Record, snapshot func(io.Writer) error) error
}

// Clients are the ways to change what runs on the hosts.
type Clients struct {
	Etcd Etcd
	API  API
	Helm Helm
}

// Etcd changes the member list, and looks after the database. Each change that has been made already is no error.
type Etcd interface {
	// Members fails without a quorum.
	Members(ctx context.Context) ([]facts.EtcdMember, error)
	AddLearner(ctx context.Context, peerURL string) ([]facts.EtcdMember, error)
	Promote(ctx context.Context, id uint64) error
	Remove(ctx context.Context, id uint64) error
	Snapshot(ctx context.Context, w io.Writer) error
	Compact(ctx context.Context) error
	Defragment(ctx context.Context, host string) error
	ClearNoSpace(ctx context.Context, hosts []string) error
}

// API is the part of package kube that operations use.
type API interface {
	Ready(ctx context.Context) error
	Fetch(ctx context.Context, path string) ([]byte, error)
	Apply(ctx context.Context, o desired.Object) error
	Delete(ctx context.Context, ref record.Object) error
	Works(ctx context.Context, ref record.Object) error
	LoadBalancers(ctx context.Context) ([]record.Object, error)

	Node(ctx context.Context, name string) (*corev1.Node, error)
	Nodes(ctx context.Context) (map[string]*corev1.Node, error)
	ApplyNode(ctx context.Context, want *desired.Node) error
	FreeRange(ctx context.Context, old *corev1.Node) error
	Drain(ctx context.Context, d kube.Drain, task progress.Task) error
	Uncordon(ctx context.Context, node string) error

	Pods(ctx context.Context, namespace, selector string) ([]*corev1.Pod, error)
	PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error)
	ProbedAgain(ctx context.Context, node string, pods []*corev1.Pod) error
	Roll(ctx context.Context, pod *corev1.Pod, limit time.Duration, task progress.Task) error

	Published(ctx context.Context, certificate string) error
	ReissueToken(ctx context.Context, secret record.Object, limit time.Duration) error
	RewriteSecrets(ctx context.Context, task progress.Task) error

	DropPending(ctx context.Context, r record.Release) error
	KeepChartData(ctx context.Context, r record.Release) error
	DisownChartData(ctx context.Context, r record.Release) error
}

// Helm installs and uninstalls releases.
type Helm interface {
	// Install also upgrades, and waits until the release works.
	Install(ctx context.Context, chart desired.Chart) error
	Uninstall(ctx context.Context, r record.Release) error
}
