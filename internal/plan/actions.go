package plan

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/record"
	"slipway/internal/topology"
)

// An Action is what an operation does. Its String reads as a line of progress.
type Action interface{ fmt.Stringer }

// Join does nothing: it stands for the operations that it waits for.
type Join struct{}

// StoreRecord writes the record, and with it a new cluster's keys.
type StoreRecord struct{ Record *record.Record }

// RecordEtcd notes etcd's members in the record.
type RecordEtcd struct{}

// RecordSpec notes the spec as applied.
type RecordSpec struct{}

// InstallPackages installs from the host's distribution.
type InstallPackages struct {
	// Upgrade brings all that is installed up to date first.
	Upgrade  bool
	Packages []desired.Package
	Env      map[string]string
}

// Put sends files and programs in one stream, and moves them into place.
type Put struct {
	// Stamp marks the host as the cluster's first.
	Stamp    bool
	Files    []desired.File
	Programs []Program
	// Stale are the units that must restart for what lands.
	Stale []string
}

// A Program is one file of an artifact, and its place on a host.
type Program struct {
	Ref artifact.Ref
	record.SoftwareFile
	Path string
}

// ImportImages loads image archives that are on the host into containerd.
type ImportImages struct{ Archives []string }

// RunUnits brings one tier's units up, and waits until they are healthy.
type RunUnits struct {
	Tier  desired.Tier
	Units []UnitStep
	// Put holds the files that were held back until this host's turn.
	Put Put
	// Generation are the files to keep as the tier's last good ones.
	Generation []string
	// RollsBack is set when the units serve now, so that a failure puts the last good files back.
	RollsBack bool
	// Gates must open before anything lands.
	Gates []Gate
	// Client is the API server that talks only to this host's etcd.
	// It stops first and starts last, so that its callers move on in good order.
	Client *UnitStep
	// InitialMembers is etcd's first member list, for a cluster that has not formed.
	InitialMembers []*topology.Host
}

// A UnitStep is what happens to one unit.
type UnitStep struct {
	desired.Unit
	Verb Verb
	// Was is the hash with which it was last healthy.
	Was string
	// Stale is set when its inputs differ from those: if systemd was just starting it, it read the old ones.
	Stale bool
}

// JoinEtcd adds the host as a learner, starts it and promotes it. Each step is skipped if done before.
type JoinEtcd struct {
	// Replaces is the ID of the member that the host was before it lost its data.
	Replaces uint64
	Run      RunUnits
}

// LeaveEtcd removes a member by its ID.
type LeaveEtcd struct{ ID uint64 }

// RevertEtcd restarts a member with its last good files.
type RevertEtcd struct{}

// ApplyNode creates or updates a Node.
type ApplyNode struct{ Node *desired.Node }

// ApplyObjects applies objects server-side.
type ApplyObjects struct {
	Group   string
	Objects []desired.Object
}

// PruneObjects deletes objects that Slipway applied and no longer wants. Those in Release it only forgets.
type PruneObjects struct{ Objects, Release []record.Object }

// ConfirmDown checks that a tier which was down when the plan was made still is, before all of it restarts at once.
type ConfirmDown struct{ Tier desired.Tier }

// AwaitEtcd waits until etcd has a quorum.
type AwaitEtcd struct{}

// AwaitAPI waits for an API server that is ready.
type AwaitAPI struct{}

// AwaitNode waits until the host's Node is Ready.
type AwaitNode struct{}

// AwaitDNS waits until the DNS Service answers on the host.
type AwaitDNS struct{}

// Tidy removes what Slipway put on a host and no longer wants there.
type Tidy struct{ Units, Files, Folders []string }

// Drain cordons the host's Node and evicts its pods.
type Drain struct{ EvictBarePods bool }

// Retire takes a control-plane host out of the holders of the record, and stops its API server.
type Retire struct{}

// DestroyMachine destroys a provider's machine.
type DestroyMachine struct{}

// Clean removes all that Slipway put on a machine that no provider made.
type Clean struct {
	// DeleteBackups is set when the cluster lives on, so that its keys must not stay behind in the clear.
	DeleteBackups bool
}

// SaveSpec writes the command's edit of the spec to the operator's files.
type SaveSpec struct{}

// Forget deletes the host's Node, and only then frees its pod range.
type Forget struct{}

func (Join) String() string            { return "" }
func (StoreRecord) String() string     { return "store keys and record" }
func (RecordEtcd) String() string      { return "record etcd's members" }
func (RecordSpec) String() string      { return "record the spec" }
func (InstallPackages) String() string { return "install packages" }
func (Put) String() string             { return "send files" }
func (ImportImages) String() string    { return "import images" }
func (JoinEtcd) String() string        { return "join etcd" }
func (LeaveEtcd) String() string       { return "leave etcd" }
func (RevertEtcd) String() string      { return "put back etcd's last good files" }
func (a ApplyNode) String() string     { return "apply Node " + a.Node.Name }
func (a ApplyObjects) String() string  { return "apply " + a.Group }
func (PruneObjects) String() string    { return "prune objects" }
func (AwaitAPI) String() string        { return "wait for the API" }
func (AwaitNode) String() string       { return "wait until Ready" }
func (AwaitDNS) String() string        { return "check DNS" }
func (Tidy) String() string            { return "remove what is no longer used" }
func (Drain) String() string           { return "drain" }
func (Retire) String() string          { return "leave the control plane" }
func (Forget) String() string          { return "forget" }
func (DestroyMachine) String() string  { return "destroy" }
func (Clean) String() string           { return "clean" }
func (SaveSpec) String() string        { return "save the spec" }
func (AwaitEtcd) String() string       { return "wait for etcd" }
func (a ConfirmDown) String() string {
	return "check that the " + a.Tier.String() + " tier is still down"
}

// StartsKubeletAgain reports whether a kubelet that has pods from before is among the units that start.
func (a RunUnits) StartsKubeletAgain() bool {
	return slices.ContainsFunc(a.Units, func(u UnitStep) bool {
		return u.Name == "kubelet" && u.Was != "" && (u.Verb == Start || u.Verb == Restart)
	})
}

func (a RunUnits) String() string {
	var text strings.Builder
	for i, u := range a.Units {
		if i > 0 {
			text.WriteString(", ")
		}
		if i == 0 || a.Units[i-1].Verb != u.Verb {
			text.WriteString(string(u.Verb) + " ")
		}
		text.WriteString(u.Name)
	}
	return text.String()
}
