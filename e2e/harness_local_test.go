//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// localState is what docs/local.md says of a local cluster.
type localState struct {
	ID     string
	Subnet netip.Prefix
}

func (c *cluster) local(t *testing.T) localState {
	t.Helper()
	return decode[localState](t, readFile(t, filepath.Join(c.localDir, c.name, "cluster.json")))
}

func (l localState) runDir() string { return "/run/slipway-local/" + l.ID }

// A host is a local host, reached without Slipway or the network.
type host struct{ name, runcRoot string }

func (c *cluster) host(t *testing.T, name string) host {
	t.Helper()
	return host{name, c.local(t).runDir() + "/runc"}
}

// hosts returns those of the named pools, or else all.
func (c *cluster) hosts(t *testing.T, pools ...string) []host {
	t.Helper()
	var hosts []host
	for _, m := range c.machines(t) {
		if len(pools) == 0 || slices.Contains(pools, m.Pool) {
			hosts = append(hosts, c.host(t, m.Name))
		}
	}
	if len(hosts) == 0 {
		t.Fatalf("no hosts in %q", pools)
	}
	return hosts
}

func (h host) runc(t *testing.T, args ...string) result {
	t.Helper()
	return command{args: append([]string{"runc", "--root", h.runcRoot}, args...)}.run(t)
}

// sh leaves /usr/local out of its PATH, and so passes no gate.
func (h host) sh(t *testing.T, script string) result {
	t.Helper()
	return h.runc(t, "exec", "--env", "PATH=/usr/sbin:/usr/bin", h.name, "sh", "-ec", script)
}

func (h host) has(t *testing.T, path string) bool {
	t.Helper()
	return h.sh(t, "if [ -e "+quote(path)+" ]; then echo yes; fi").ok(t) == "yes"
}

type containerState struct {
	PID    int
	Status string
}

func (h host) state(t *testing.T) containerState {
	t.Helper()
	return decode[containerState](t, h.runc(t, "state", h.name).ok(t))
}

// freeze stops every process of the host, whose kernel still accepts connections. It lasts until undo or the test's end.
func (h host) freeze(t *testing.T) (undo func()) {
	t.Helper()
	h.runc(t, "pause", h.name).ok(t)
	return untilCleanup(t, func() { h.runc(t, "resume", h.name).ok(t) })
}

// cutOff drops every packet to and from the host.
func (h host) cutOff(t *testing.T) (undo func()) {
	t.Helper()
	return h.drop(t, `iifname != "lo"`, `oifname != "lo"`)
}

// drop loses the packets that match nftables expressions, on their way in and out.
func (h host) drop(t *testing.T, in, out string) (undo func()) {
	t.Helper()
	nft := fmt.Sprintf("nsenter -t %d -n nft ", h.state(t).PID)
	here(t, nft+"-f - <<END\n"+fmt.Sprintf(`table inet e2e {
		chain arriving { type filter hook prerouting priority -400; %s drop; }
		chain leaving { type filter hook postrouting priority 400; %s drop; }
	}`, in, out)+"\nEND").ok(t)
	return untilCleanup(t, func() { here(t, nft+"delete table inet e2e").ok(t) })
}

// breakTunnels leaves no way to the host's ports through SSH: sshd forwards nothing, and no bash can relay.
func (h host) breakTunnels(t *testing.T) (undo func()) {
	t.Helper()
	const config, bash = "/etc/ssh/sshd_config.d/00-no-tunnels.conf", "/usr/local/bin/bash"
	h.sh(t, "ln -s /bin/false "+bash+"; echo AllowTcpForwarding no >"+config+"; systemctl restart ssh").ok(t)
	return untilCleanup(t, func() { h.sh(t, "rm "+config+" "+bash+"; systemctl restart ssh").ok(t) })
}

func untilCleanup(t *testing.T, undo func()) func() {
	once := sync.OnceFunc(undo)
	t.Cleanup(once)
	return once
}

// powerOff leaves a local cluster as a reboot of the machine does. It deletes only
// that cluster's firewall tables, since one test runs in the machine's own network namespace.
func (c *cluster) powerOff(t *testing.T) {
	t.Helper()
	l := c.local(t)
	here(t, fmt.Sprintf(`for name in $(runc --root %[1]s/runc list -q); do runc --root %[1]s/runc delete -f "$name"; done
		rm -r %[1]s; ip link del slip%[2]s
		nft list tables | grep slipway-%[2]s | while read -r table; do nft delete $table; done`,
		l.runDir(), l.ID)).ok(t)
}

// traces returns, by kind, all that the machine has of the local cluster with this ID.
func (c *cluster) traces(t *testing.T, id string) map[string][]string {
	t.Helper()
	found, folder := map[string][]string{}, filepath.Join(c.localDir, c.name)+"/"
	for kind, script := range map[string]string{
		"mount":         "cat /proc/self/mountinfo",
		"link":          "ip -o link",
		"firewall rule": "nft list ruleset; iptables-save",
		"folder":        "ls -dp /run/slipway-local/* " + quote(c.localDir) + "/* || true",
	} {
		for line := range strings.Lines(here(t, script).ok(t)) {
			if strings.Contains(line, id) || strings.Contains(line, folder) {
				found[kind] = append(found[kind], line)
			}
		}
	}
	processes, err := filepath.Glob("/proc/[0-9]*")
	check(t, err)
	for _, dir := range processes {
		// A process that has ended has no command line, even before it is reaped.
		cgroups, _ := os.ReadFile(dir + "/cgroup")
		args, _ := os.ReadFile(dir + "/cmdline")
		if program, _, _ := strings.Cut(string(args), "\x00"); program != "" && strings.Contains(string(cgroups)+string(args), id) {
			found["process"] = append(found["process"], dir+" "+program)
		}
	}
	check(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(entry.Name(), id) {
			found["cgroup"] = append(found["cgroup"], path)
			return fs.SkipDir
		}
		return nil // Other cgroups come and go during the walk.
	}))
	return found
}

// A snapshot maps "HOST: UNIT" and "HOST: PATH" to a text that changes with every restart or write.
type snapshot map[string]string

const (
	recordFile     = "/var/lib/slipway/record.json"
	snapshotScript = `systemctl show -p Id -p InvocationID etcd kube-apiserver kube-controller-manager kube-scheduler \
		containerd kubelet kube-proxy flanneld kube-router kube-api-proxy slipway-kernel | sed -n 's/^Id=\(.*\)\.service$/\1/p; s/^InvocationID=//p' | paste - -
	for path in /etc /opt/slipway /var/lib/kubelet/config.yaml ` + recordFile + `; do
		[ ! -e $path ] || find $path -type f -printf '%p\t%i %T@\n'
	done`
)

func (c *cluster) snapshot(t *testing.T) snapshot {
	t.Helper()
	s := snapshot{}
	for _, h := range c.hosts(t) {
		for line := range strings.Lines(h.sh(t, snapshotScript).ok(t)) {
			what, version, _ := strings.Cut(strings.TrimSpace(line), "\t")
			s[h.name+": "+what] = version
		}
		if s[h.name+": kubelet"] == "" && s[h.name+": etcd"] == "" {
			t.Fatalf("the snapshot sees no unit running on %s", h.name)
		}
	}
	return s
}

// changedSince returns the sorted keys that differ.
func (s snapshot) changedSince(before snapshot) []string {
	all := maps.Clone(before)
	maps.Copy(all, s)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return s[key] == before[key] })
}

func (c *cluster) wantUntouched(t *testing.T, before snapshot) {
	t.Helper()
	if changed := c.snapshot(t).changedSince(before); len(changed) > 0 {
		t.Errorf("written or restarted: %q", changed)
	}
}
