package facts

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"time"

	"slipway/internal/distro"
	"slipway/internal/layout"
	"slipway/internal/record"
)

//go:embed gather.sh
var gatherScript string

//go:embed firewall.sh
var firewallFunctions string

// FirewallFunctions is shell text that finds a host's firewalls, so that the script that opens them finds the same ones.
func FirewallFunctions() string { return firewallFunctions }

// FirewallUnit opens a host's firewalls by running FirewallScript, whose verb "check" fails once its rules are gone.
const (
	FirewallUnit   = "slipway-firewall"
	FirewallScript = "/etc/slipway/firewall.sh"
)

// HostsUnit keeps a block in /etc/hosts by running HostsScript, whose verb "check" fails once the block differs.
const (
	HostsUnit   = "slipway-hosts"
	HostsScript = "/etc/slipway/hosts.sh"
)

// KeysUnit keeps the spec's keys in authorized_keys by running KeysScript, which has a verb "check" too.
const (
	KeysUnit   = "slipway-keys"
	KeysScript = "/etc/slipway/keys.sh"
)

// BackupUnit takes one backup each time that its timer starts it.
const BackupUnit = "slipway-backup"

const (
	// basicPrograms are asked about beside those that Slipway can install.
	basicPrograms = "systemctl ip ss flock NetworkManager"
	// These units are asked about even on a host of no cluster: another installer may own them, or they get in the way.
	units = "containerd.service kubelet.service etcd.service docker.service k3s.service k0scontroller.service " +
		"k0sworker.service atomic-openshift-node.service origin-node.service fapolicyd.service"
	folders = layout.EtcdData + " " + layout.EtcdLog + " " + layout.KubeletDir + " " + layout.ContainerdDir + " " + layout.KubernetesDir
)

// programs are the same for every host, so they are listed once.
var programs = sync.OnceValue(func() string { return basicPrograms + " " + strings.Join(distro.Programs(), " ") })

// Gather asks a host for its facts in one round trip. With verify, it hashes every installed program.
func Gather(ctx context.Context, name string, host record.Runner, verify bool) (*Host, error) {
	system := fmt.Sprintf("modules=%q mounted_folders=%q written=%s previous=%s taken_over=%s\n",
		strings.Join(distro.KernelModules(), " "), strings.Join(mountedFolders(), " "), layout.Written,
		layout.Previous, layout.TakenOver)
	vars := fmt.Sprintf("programs=%q known_units=%q folders=%q stamp=%s record=%s manifest=%s applied=%s pending=%s unit_dir=%s software=%s software_time=%d ctr=%s firewall=%s hosts=%s keys=%s backup_mark=%s verify=%t\n",
		programs(),
		units, folders, layout.Stamp, layout.Record, layout.Manifest, layout.Applied, layout.Pending,
		layout.UnitDir, layout.SoftwareDir, layout.SoftwareTime, layout.Ctr, FirewallScript, HostsScript, KeysScript, layout.BackupMark, verify)
	out, err := host.Run(ctx, system+vars+firewallFunctions+gatherScript, nil)
	if err != nil {
		return nil, err
	}
	h, err := Parse(out, time.Now())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return h, nil
}

// ReadRecord fetches only a host's record, which is nil if it keeps none.
func ReadRecord(ctx context.Context, name string, host record.Runner) (*record.Record, error) {
	out, err := host.Run(ctx, fmt.Sprintf("[ ! -e %[1]s ] || cat %[1]s", layout.Record), nil)
	if err != nil || len(out) == 0 {
		return nil, err
	}
	r, err := record.Parse(out)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}
