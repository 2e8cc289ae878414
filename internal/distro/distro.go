// Package distro is the one table of what differs between Linux distributions.
package distro

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/spec"
)

// These count as programs in a host's facts and in Packages, although they are not on any PATH.
const (
	// ContainerPolicy is the SELinux module that confines containers.
	ContainerPolicy = "container-selinux"
	// Modules is all of KernelModules, for the kernel that runs.
	Modules = "kernel-modules"
)

// KernelModules are those that a node loads at boot. The kernel loads the rest when they are first used.
func KernelModules() []string { return []string{"overlay", "br_netfilter", "vxlan", "nf_conntrack"} }

// oldestHAProxy is the oldest that Slipway's configuration is tested with.
var oldestHAProxy = []int{2, 2}

// A Distribution is a row of the table. It stands for its version and all later ones, up to the next row.
type Distribution struct {
	Name string
	// Family chooses the package manager. It is empty for a distribution that Slipway does not know.
	Family spec.OSFamily
	// NetworkManager and SecurityModule are those of its cloud images. What a host reports of itself wins over them.
	NetworkManager, SecurityModule string
	// HAProxy is the oldest version that it has shipped.
	HAProxy []int

	// id is the ID in os-release, and from the first major version.
	id   string
	from int
	// packages has the package of each program. In a name, KERNEL stands for the release of the kernel that runs.
	packages map[string]string
}

// All returns the table, each distribution from old to new.
func All() []Distribution {
	debian := map[string]string{
		"age": "age", "apparmor_parser": "apparmor", "conntrack": "conntrack", "curl": "curl",
		"exportfs": "nfs-kernel-server", "haproxy": "haproxy", "ipset": "ipset", "iptables": "iptables",
		"keepalived": "keepalived", "mkfs.ext4": "e2fsprogs", "modprobe": "kmod", "mount": "mount",
		"mount.nfs": "nfs-common", "nft": "nftables", "setsebool": "policycoreutils", "sysctl": "procps", "tar": "tar",
	}
	// age is only in EPEL.
	rhel := map[string]string{
		"conntrack": "conntrack-tools", ContainerPolicy: "container-selinux", "curl": "curl",
		"exportfs": "nfs-utils", "haproxy": "haproxy", "ipset": "ipset", "iptables": "iptables-nft",
		"keepalived": "keepalived", "mkfs.ext4": "e2fsprogs", "modprobe": "kmod", "mount": "util-linux",
		"mount.nfs": "nfs-utils", "nft": "nftables", "setsebool": "policycoreutils", "sysctl": "procps-ng",
		"tar": "tar",
	}
	rhel8 := with(rhel, "iptables", "iptables")
	// The bare name could bring a newer kernel's modules.
	rhel10 := with(rhel, Modules, "kernel-modules-extra-KERNEL")
	ubuntu := with(debian, Modules, "linux-modules-extra-KERNEL")
	fedora := with(rhel, "age", "age")

	const networkd, networkManager = "systemd-networkd", "NetworkManager"
	return []Distribution{
		{"Debian 10", spec.Debian, "ifupdown", "AppArmor", []int{1, 8}, "debian", 0, debian},
		{"Debian 11", spec.Debian, "ifupdown", "AppArmor", []int{2, 2}, "debian", 11, debian},
		{"Debian 12", spec.Debian, networkd, "AppArmor", []int{2, 6}, "debian", 12, debian},
		{"Debian 13", spec.Debian, networkd, "AppArmor", []int{3, 0}, "debian", 13, debian},
		{"Ubuntu 20.04", spec.Debian, networkd, "AppArmor", []int{2, 0}, "ubuntu", 0, ubuntu},
		{"Ubuntu 22.04", spec.Debian, networkd, "AppArmor", []int{2, 4}, "ubuntu", 22, ubuntu},
		{"Ubuntu 24.04", spec.Debian, networkd, "AppArmor", []int{2, 8}, "ubuntu", 24, ubuntu},
		{"Ubuntu 26.04", spec.Debian, networkd, "AppArmor", []int{3, 2}, "ubuntu", 26, debian},
		{"RHEL, Rocky and Alma 8", spec.RHEL, networkManager, "SELinux", []int{1, 8}, "rhel", 0, rhel8},
		{"RHEL, Rocky and Alma 9", spec.RHEL, networkManager, "SELinux", []int{2, 4}, "rhel", 9, rhel},
		{"RHEL, Rocky and Alma 10", spec.RHEL, networkManager, "SELinux", []int{3, 0}, "rhel", 10, rhel10},
		{"Amazon Linux 2", spec.RHEL, "network-scripts", "SELinux", []int{1, 5}, "amzn", 0, rhel8},
		{"Amazon Linux 2023", spec.RHEL, networkd, "SELinux", []int{2, 8}, "amzn", 2023, rhel},
		{"Fedora", spec.RHEL, networkManager, "SELinux", []int{2, 8}, "fedora", 0, fedora},
	}
}

func with(packages map[string]string, program, name string) map[string]string {
	changed := maps.Clone(packages)
	changed[program] = name
	return changed
}

var table = All()

// Find returns the row for the fields ID, ID_LIKE and VERSION_ID of os-release, or an empty one.
func Find(id, like, version string) Distribution {
	kin := strings.Fields(like)
	switch {
	case slices.ContainsFunc(table, func(d Distribution) bool { return d.id == id }):
	case slices.Contains(kin, "ubuntu"):
		id, version = "ubuntu", "" // A derivative has version numbers of its own.
	case slices.Contains(kin, "debian"):
		id, version = "debian", ""
	case slices.Contains(kin, "rhel"), slices.Contains(kin, "centos"), slices.Contains(kin, "fedora"):
		id = "rhel"
	}
	// With no version, as on Debian testing, it counts as the newest.
	majorText, _, _ := strings.Cut(version, ".")
	major, unnumbered := strconv.Atoi(majorText)
	var found Distribution
	for _, d := range table {
		if d.id == id && (unnumbered != nil || d.from <= major) {
			found = d
		}
	}
	return found
}

// Programs returns all that any distribution has a package for, sorted.
func Programs() []string {
	all := map[string]string{}
	for _, d := range table {
		maps.Copy(all, d.packages)
	}
	return slices.Sorted(maps.Keys(all))
}

// Package returns the package that has a program on a host with this kernel release, or "" if there is none.
func (d Distribution) Package(program, kernel string) string {
	return strings.ReplaceAll(d.packages[program], "KERNEL", kernel)
}

// Refusal says why a new host cannot run this distribution, or is "".
func (d Distribution) Refusal() string {
	const advice = "use Debian from 11, Ubuntu from 22.04, RHEL, Rocky or Alma from 9, or Amazon Linux 2023"
	switch {
	case d.Family == "":
		return "Slipway does not know its packages: " + advice
	case slices.Compare(d.HAProxy, oldestHAProxy) < 0:
		return fmt.Sprintf("its HAProxy is older than %d.%d: %s", oldestHAProxy[0], oldestHAProxy[1], advice)
	}
	return ""
}
