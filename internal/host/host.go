// Package host is all that Slipway asks of a host, and all that it does to one.
// The shell scripts for that are here, and nowhere above.
package host

import (
	"context"
	"io"
	"net/netip"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// A Reader asks a host, and changes nothing there.
type Reader interface {
	// Await returns once a machine that may be booting lets us in.
	Await(ctx context.Context) error
	// LogIn tries once to log in, which may wait for its turn or for the operator.
	LogIn(ctx context.Context) error
	// AwaitCloudInit returns once cloud-init has finished, whether or not it has succeeded.
	AwaitCloudInit(ctx context.Context) error
	// Facts returns the host's report. With verify, every installed program is hashed.
	Facts(ctx context.Context, verify bool) (*facts.Host, error)
	// Record returns the host's copy of the record, or nil if it keeps none.
	Record(ctx context.Context) (*record.Record, error)
	// Installation returns what another installer runs there, with some of its files.
	Installation(ctx context.Context, paths []string) (*facts.Installation, error)
	// CheckTunnel returns nil only if the host's ports are known to be reachable through SSH.
	CheckTunnel(ctx context.Context) error
	// Probe fetches a URL from the host, and demands a status. Another status is a *StatusError.
	Probe(ctx context.Context, url string, status int) error
	// LookUp resolves a name at a name server, from the host.
	LookUp(ctx context.Context, server netip.Addr, name string) (netip.Addr, error)
	Process(ctx context.Context, unit string) (facts.Process, error)
	// Journal returns the last lines that units have logged, or "". With onlyStopped it leaves out those that run.
	Journal(ctx context.Context, units []string, onlyStopped bool) string
	// HasRebooted reports whether the reboot that a Writer began is over.
	HasRebooted(ctx context.Context) (bool, error)
}

// A Writer changes a host. Every method can be cut short at any moment and called again.
type Writer interface {
	record.Writer

	// Send lands files beside their places, and Commit moves them there.
	Send(ctx context.Context, d Delivery, source Source) error
	Commit(ctx context.Context, d Delivery) error
	// Serve offers the host's programs to other hosts until the context ends, and Fetch takes some from others.
	Serve(ctx context.Context, address netip.Addr, suffix string)
	Fetch(ctx context.Context, offers []Offer, suffix string) (Fetched, error)
	ImportImages(ctx context.Context, archives []string) error
	// InstallPackages returns a *PackageLockError while another process uses the package manager.
	InstallPackages(ctx context.Context, a plan.InstallPackages) error
	Tidy(ctx context.Context, a plan.Tidy) error

	// StartUnits applies each step's verb. join is set for the first start of an etcd member.
	StartUnits(ctx context.Context, units []plan.UnitStep, join *EtcdJoin) error
	// MarkHealthy makes a change count, and keeps its files as the tier's last good ones.
	MarkHealthy(ctx context.Context, a plan.RunUnits) error
	// RollBack puts a tier's last good files back, and has the units take them. MarkRolledBack makes that count.
	RollBack(ctx context.Context, tier desired.Tier, units []plan.UnitStep) error
	MarkRolledBack(ctx context.Context, units []plan.UnitStep) error
	// ControlUnits starts, stops or restarts units, and RetireUnits stops them for good.
	ControlUnits(ctx context.Context, verb plan.Verb, units []string) error
	RetireUnits(ctx context.Context, units []string) error

	// SetEtcdDataAside stops the member and keeps its data under another name.
	SetEtcdDataAside(ctx context.Context) error
	// StoreBackup keeps a backup from before an upgrade, in place of any earlier one.
	StoreBackup(ctx context.Context, upgrade string, content io.Reader) error
	// UnpackSnapshot makes a member's data beside the present one, and SwapEtcdData puts that in its place.
	UnpackSnapshot(ctx context.Context, s Snapshot) error
	SwapEtcdData(ctx context.Context, oldSuffix string) error
	// KeepRecord copies the record aside.
	KeepRecord(ctx context.Context, suffix string) error

	// BeginHook voids the mark of a hook's last good run, and EndHook sets it. stamp is for a host that has none.
	BeginHook(ctx context.Context, hook desired.Hook, stamp []byte) error
	RunHook(ctx context.Context, hook desired.Hook) (output []byte, err error)
	EndHook(ctx context.Context, hook desired.Hook) error

	// BeginTakeover notes what it takes to hand a host back to kubeadm, and EndTakeover that all its units are ours.
	BeginTakeover(ctx context.Context, a plan.TakeOver) error
	EndTakeover(ctx context.Context) error
	// DisplaceKubeadm stops kubeadm's control plane, and starts our etcd and API server.
	DisplaceKubeadm(ctx context.Context, a plan.TakeOver) error
	// HandBack undoes a takeover, however far it has come. Disown then removes the rest of Slipway.
	HandBack(ctx context.Context) error
	Disown(ctx context.Context) error

	// Reboot returns before the host goes down.
	Reboot(ctx context.Context) error
	// Clean removes all that Slipway put there, and nothing else. What is absent counts as removed.
	Clean(ctx context.Context, a plan.Clean) error
}

// A Guard returns the fence for the next change to a host. A nil Guard lets every change through.
type Guard func() (record.Fence, error)
