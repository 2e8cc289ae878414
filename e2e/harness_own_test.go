//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/provider"
	"slipway/internal/provider/local"
	"slipway/internal/spec"
)

// A rack is a site's own servers. Slipway knows nothing of how they were made.
type rack struct {
	servers map[string]server
	// operator is this machine's address on their subnet.
	operator netip.Addr
	subnet   netip.Prefix
	bridge   string
}

// A server lets in the user ops, who has sudo, with the key ~/.ssh/site. Root cannot log in.
type server struct {
	host
	address string
}

const prepareServer = `useradd --create-home --shell /bin/bash --password '*' ops
install -d -o ops -m 700 ~ops/.ssh
echo %s >~ops/.ssh/authorized_keys
echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops
echo 'Authorised use only.' >/etc/issue.net
printf 'PermitRootLogin no\nBanner /etc/issue.net\n' >/etc/ssh/sshd_config.d/00-site.conf
systemctl restart ssh`

// newRack starts bare servers, and gives the test a HOME of its own.
func newRack(t *testing.T, names ...string) rack {
	t.Helper()
	return newRackOf(t, nil, names...)
}

// newRackOf is newRack with further servers, each of which has a root folder of its own in place of the base image.
func newRackOf(t *testing.T, roots map[string]string, names ...string) rack {
	t.Helper()
	check(t, interrupted.Err())
	caches, err := os.UserCacheDir()
	check(t, err)
	cache, dir, home := cmp.Or(os.Getenv("SLIPWAY_CACHE_DIR"), filepath.Join(caches, "slipway")), t.TempDir(), t.TempDir()
	t.Setenv("SLIPWAY_CACHE_DIR", cache)
	t.Setenv("HOME", home)
	// OpenSSH finds its configuration without HOME, and a shared connection would outlive the test.
	t.Setenv("ANSIBLE_SSH_ARGS", "-F /dev/null")
	t.Setenv("ANSIBLE_PIPELINING", "true")
	t.Setenv("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3")
	t.Setenv("LC_ALL", "C.UTF-8")
	key := here(t, `mkdir "$HOME/.ssh"; ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/site"; cat "$HOME/.ssh/site.pub"`).ok(t)

	maker, err := local.New(&spec.Cluster{Name: "rack"}, local.Options{Dir: dir, CacheDir: cache})
	check(t, err)
	want := provider.Want{UID: "rack"}
	for _, name := range names {
		want.Machines = append(want.Machines, provider.Wanted{Name: name, Pool: "bare"})
	}
	t.Cleanup(func() { check(t, maker.Destroy(context.Background(), want.UID)) })
	fleet, err := maker.Apply(t.Context(), want)
	check(t, err)
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		// A host keeps the base that it has started on.
		base := filepath.Join(dir, "rack", "base")
		check(t, os.Rename(base, filepath.Join(dir, "before-"+name)))
		check(t, os.Symlink(roots[name], base))
		want.Machines = append(want.Machines, provider.Wanted{Name: name, Pool: "bare"})
		fleet, err = maker.Apply(t.Context(), want)
		check(t, err)
	}

	state := decode[localState](t, readFile(t, filepath.Join(dir, "rack", "cluster.json")))
	r := rack{servers: map[string]server{}, subnet: state.Subnet, operator: state.Subnet.Addr().Next()}
	r.bridge = "slip" + state.ID
	for _, m := range fleet.Machines {
		s := server{host{m.Name, state.runDir() + "/runc"}, m.Address}
		eventually(t, time.Minute, m.Name+" has booted", func() error {
			return s.sh(t, "systemctl is-active ssh multi-user.target >/dev/null; systemctl is-active ssh").err()
		})
		s.sh(t, fmt.Sprintf(prepareServer, quote(key))).ok(t)
		r.servers[m.Name] = s
	}
	return r
}

// fill replaces ${NAME} with that server's address, ${operator} with this machine's and ${spare} with one that no one has.
func (r rack) fill(text string) string {
	pairs := []string{"${operator}", r.operator.String(), "${spare}", r.spare()}
	for name, s := range r.servers {
		pairs = append(pairs, "${"+name+"}", s.address)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (r rack) spare() string { return r.address(200) }

func (r rack) address(last byte) string {
	address := r.subnet.Addr().As4()
	address[3] = last
	return netip.AddrFrom4(address).String()
}

// cluster writes a spec for the rack's servers. They are destroyed when the test ends, so it needs no `down`.
func (r rack) cluster(t *testing.T, body string) *cluster {
	t.Helper()
	c := &cluster{site: newSite(t), name: "site", dir: t.TempDir()}
	c.spec = "apiVersion: slipway/v1\nkind: Cluster\nname: site\nsource: packages\nprovider: {ssh: {}}\n" +
		"ssh: {user: ops, keyFile: ~/.ssh/site}\n" + r.fill(body)
	c.configure(t, "")
	t.Cleanup(func() { c.explain(t) })
	return c
}

// admitSSHOnlyFrom gives the server an iptables firewall that rejects all else.
func (s server) admitSSHOnlyFrom(t *testing.T, address string) {
	t.Helper()
	s.sh(t, `iptables -A INPUT -i lo -j ACCEPT
		iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
		iptables -A INPUT -p tcp --dport 22 -s `+address+` -j ACCEPT
		iptables -A INPUT -j REJECT
		iptables -A FORWARD -j REJECT`).ok(t)
}

// stopSSH lasts until undo or the test's end.
func (s server) stopSSH(t *testing.T) (undo func()) {
	t.Helper()
	s.sh(t, "systemctl stop ssh").ok(t)
	return untilCleanup(t, func() { s.sh(t, "systemctl start ssh").ok(t) })
}

// A rackState is all that the servers have: files, units, processes, links, mounts and firewall rules.
type rackState map[string]bool

func (r rack) state(t *testing.T) rackState {
	t.Helper()
	state := rackState{}
	for name, s := range r.servers {
		for line := range strings.Lines(s.sh(t, readFile(t, "testdata/own/state.sh")).ok(t)) {
			state[name+": "+strings.TrimSpace(line)] = true
		}
		if !state[name+": unit ssh.service running"] {
			t.Fatalf("the state of %s lacks its units", name)
		}
	}
	return state
}

// wantState ignores the lines that hold any of the parts.
func (r rack) wantState(t *testing.T, before rackState, except ...string) {
	t.Helper()
	now := r.state(t)
	all := maps.Clone(before)
	maps.Copy(all, now)
	var differences []string
	for _, line := range slices.Sorted(maps.Keys(all)) {
		if before[line] != now[line] && !slices.ContainsFunc(except, func(part string) bool { return strings.Contains(line, part) }) {
			differences = append(differences, map[bool]string{true: "+ ", false: "- "}[now[line]]+line)
		}
	}
	if len(differences) > 0 {
		t.Errorf("the servers are not as they were, in %d ways:\n%s", len(differences), lastLines(strings.Join(differences, "\n")))
	}
}

// wantCleaned allows for what docs/firewalls.md says `down` leaves changed.
func (r rack) wantCleaned(t *testing.T, before rackState, except ...string) {
	t.Helper()
	r.wantState(t, before, append(except, "file /run/netns d ", "file /var/lib/containerd d ", "/etc/passwd-", "/etc/group-", "shadow-", "/etc/subuid-", "/etc/subgid-")...)
}
