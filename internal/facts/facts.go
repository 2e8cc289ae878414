// Package facts is what hosts and a running cluster report of themselves.
package facts

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/netip"
	"strings"
	"time"

	"slipway/internal/layout"
	"slipway/internal/record"
)

// Host is one host's report.
type Host struct {
	Hostname  string
	MachineID string
	OS        OS
	// Arch is as Go names it.
	Arch   string
	Memory int64
	// DiskFree is the room under /var/lib, in bytes.
	DiskFree int64
	// Mounts has the file system of each folder that programs run from. Only a host of no cluster reports NoExec.
	Mounts map[string]Mount
	// Kernel is the release that runs, and MissingModules those of distro.KernelModules that it lacks.
	Kernel         string
	MissingModules []string
	// KernelUninstalled is set when that kernel's folder of modules is gone, as it may be after an update.
	KernelUninstalled bool
	// OpenFiles is the hard limit of systemd itself, or 0 if there is none.
	OpenFiles int64
	// Neighbours is the size of the kernel's neighbour table. It is zero on a host that cannot set it.
	Neighbours NeighbourLimits
	// CloudInitRuns is set while cloud-init is still setting up a host of no cluster.
	CloudInitRuns bool
	// Time is the host's wall clock at Clock.Seen.
	Time  time.Time
	Clock record.Clock

	// LoginUser and LoginKey, a SHA-256 fingerprint, are what this run came in with.
	LoginUser, LoginKey string
	// LoginAddress is where SSH has connected to, after ~/.ssh/config. It is empty behind a ProxyCommand.
	LoginAddress string
	// LastBackup is zero if the host knows of none.
	LastBackup time.Time

	CgroupV2 bool
	// Container is set when the host shares a kernel that it may not tune.
	Container bool
	// CanRaiseLimits is CAP_SYS_RESOURCE: without it nothing may lower an OOM score either.
	CanRaiseLimits    bool
	SELinux, AppArmor bool
	// Networkd is set when systemd-networkd has run since the boot.
	Networkd bool
	// Firewall is set when something other than the cluster drops or rejects packets.
	Firewall bool
	// Programs are those of the ones that Slipway may need that are installed.
	Programs map[string]bool

	Addresses []Address
	// DefaultLink carries the default route, if there is one.
	DefaultLink string
	// OtherDefaultRoute is set when a routing table other than the main one has a default route.
	OtherDefaultRoute bool
	// AcceptsRA has the links on which the kernel follows IPv6 router advertisements.
	AcceptsRA map[string]bool
	Routes    []Route
	Listeners []Listener
	// ResolvConf is the file with the real name servers, behind any local stub.
	ResolvConf string
	// NameServers are all that it lists, and ResolverOptions its lines for search domains and options.
	NameServers     []netip.Addr
	ResolverOptions []string

	// Stamp is nil on a host of no cluster, and Record on a host that keeps none.
	Stamp  *record.Stamp
	Record *record.Record
	// RecordDamaged is set when there is a record that cannot be read.
	RecordDamaged bool
	Takeover      Takeover
	// Occupied lists the components' folders that have something in them.
	Occupied map[string]bool
	Units    map[string]Unit
	// Files are the managed files by path. One that has been deleted is there, with Missing set.
	Files map[string]File
	// Written has the ContentID of all that Slipway has put in those files. It is nil on a host without such a list.
	Written  map[string]bool
	Software map[string]SoftwareFile
	// Images is nil when containerd does not answer.
	Images map[string]bool
}

// Cluster returns the name and UID of the cluster that the host belongs to, if any.
// The record lands before the stamp, and so counts as one.
func (h *Host) Cluster() (name, uid string) {
	switch {
	case h.Stamp != nil:
		return h.Stamp.Cluster, h.Stamp.UID
	case h.Record != nil:
		return h.Record.Name, h.Record.UID
	}
	return "", ""
}

// Skew returns how far the host's clock is ahead of this machine's.
func (h *Host) Skew() time.Duration { return h.Time.Sub(h.Clock.Seen) }

// CgroupDriver is systemd wherever systemd owns the hierarchy, which under cgroup v1 in a container it does not.
func (h *Host) CgroupDriver() string {
	if h.Container && !h.CgroupV2 {
		return "cgroupfs"
	}
	return "systemd"
}

// Version returns that of the component which the unit of its name is set to run; "" if there is no such unit.
func (h *Host) Version(component string) string {
	_, rest, _ := strings.Cut(string(h.Files[layout.UnitDir+"/"+component+".service"].Content), "ExecStart="+layout.SoftwareDir+"/"+component+"/")
	folder, _, _ := strings.Cut(rest, "/")
	return folder[:max(0, strings.LastIndex(folder, "-"))]
}

// Minor returns 34 for 1.34.3 or v1.34, and 0 for "".
func Minor(version string) (n int) {
	_, _ = fmt.Sscanf(strings.TrimPrefix(version, "v"), "1.%d", &n)
	return n
}

// An Address is one address of a link.
type Address struct {
	Prefix netip.Prefix
	Link   string
	MTU    int
}

// A Route is a network that the host reaches by something other than its default route.
type Route struct {
	To   netip.Prefix
	Link string
}

// A Listener is an open port.
type Listener struct {
	Protocol string
	Port     int
	Process  string
}

// Unit is the state of a systemd unit.
type Unit struct {
	Exists  bool
	Active  bool
	Failed  bool
	Enabled bool
	// CrashLoop is set while it exits again and again soon after systemd has started it.
	CrashLoop bool
	// Applied is the hash of the inputs with which it was last healthy; empty if it never was.
	Applied string
	// Pending is set between a change to its files and its next passed health gate.
	Pending bool
}

// A Process is what systemd says of a unit at one moment.
type Process struct {
	Running bool
	// Restarts counts the times that systemd has had to start it again.
	Restarts int
}

// A File is a managed file as it is now.
type File struct {
	Missing bool
	Content []byte
	Link    string
	Mode    fs.FileMode
	// Owned is set when root owns it.
	Owned bool
}

// ContentID stands for one content of one file.
func ContentID(path string, content []byte) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(append([]byte(path+"\x00"), content...)))
}

// A SoftwareFile is an installed program or image archive.
type SoftwareFile struct {
	Size int64
	Mode fs.FileMode
	// SHA256 is set only when the file was hashed: on request, or because its time has changed.
	SHA256 string
}
