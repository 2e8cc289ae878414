//go:build e2e

package local

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/isolate"
	"slipway/internal/provider"
	"slipway/internal/spec"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && (os.Args[1] == "apply" || os.Args[1] == "destroy") {
		os.Exit(actAsSlipway(os.Args[1], os.Args[2]))
	}
	os.Exit(isolate.Run(func() error { return Prepare(context.Background(), Options{CacheDir: cacheDir()}) }, m.Run))
}

// actAsSlipway is the process that tests kill.
func actAsSlipway(verb, dir string) int {
	p, err := New(&spec.Cluster{Name: "demo"}, Options{Dir: dir, CacheDir: cacheDir()})
	if err == nil && verb == "apply" {
		_, err = p.Apply(context.Background(), want("node-1", "node-2"))
	} else if err == nil {
		err = p.Destroy(context.Background(), want().UID)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func cacheDir() string {
	home, _ := os.UserCacheDir()
	return cmp.Or(os.Getenv("SLIPWAY_CACHE_DIR"), filepath.Join(home, "slipway"))
}

func want(names ...string) provider.Want {
	w := provider.Want{UID: "test", Balancer: provider.Balancer{Port: 6443, CheckPath: "/readyz", Members: names}}
	for _, name := range names {
		w.Machines = append(w.Machines, provider.Wanted{Name: name, Pool: "node"})
	}
	return w
}

// A site is a Dir of its own. When its test ends, it destroys what is there and checks that nothing is left.
type site struct {
	t   testing.TB
	dir string
	ids []string
}

func newSite(t testing.TB) *site {
	s := &site{t: t, dir: filepath.Join(t.TempDir(), "odd, name: here")}
	before := s.resources()
	t.Cleanup(func() {
		s.resources()
		for _, name := range must(Clusters(s.dir)) {
			if err := s.provider(name).Destroy(context.Background(), s.cluster(name).UID); err != nil {
				t.Error(err)
			}
		}
		if after := s.resources(); !slices.Equal(before, after) {
			t.Errorf("before the test:\n%s\nafter it:\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
		}
	})
	return s
}

func (s *site) provider(name string) provider.Provider {
	return must(New(&spec.Cluster{Name: name}, Options{Dir: s.dir, CacheDir: cacheDir()}))
}

func (s *site) cluster(name string) *cluster { return must(loadCluster(filepath.Join(s.dir, name))) }

func (s *site) apply(name string, w provider.Want) provider.Fleet {
	s.t.Helper()
	fleet, err := s.provider(name).Apply(context.Background(), w)
	if err != nil {
		s.t.Fatal(err)
	}
	return fleet
}

func (s *site) runc(verb, host string) {
	sh(s.t, `runc --root "$1" "$2" "$3"`, s.cluster("demo").runPath("runc"), verb, host)
}

// resources asks the system, not the provider. Other suites may be running, so it goes by the IDs seen here.
func (s *site) resources() []string {
	for _, name := range must(Clusters(s.dir)) {
		if id := s.cluster(name).ID; !slices.Contains(s.ids, id) {
			s.ids = append(s.ids, id)
		}
	}
	found := strings.Split(sh(s.t, `ip -o link | cut -d: -f1,2; ip route; nft -s list ruleset; grep -r . /proc/sys/net/ipv4/conf/*/forwarding
		grep -F "$1" /proc/mounts || true`, filepath.Dir(s.dir)), "\n")
	for _, pattern := range []string{"*", "*/*", "*/machines/*"} {
		found = append(found, must(filepath.Glob(filepath.Join(s.dir, pattern)))...)
	}
	ours := func(text string) bool {
		return slices.ContainsFunc(s.ids, func(id string) bool { return strings.Contains(text, id) })
	}
	for _, root := range []string{cgroupRoot, runRoot} {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() || !ours(entry.Name()) {
				return nil
			}
			found = append(found, path)
			return fs.SkipDir
		})
	}
	return found
}

func sh(t testing.TB, script string, args ...string) string {
	t.Helper()
	out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// on runs a script over SSH, with the host key pinned.
func on(t testing.TB, m provider.Machine, script string) string {
	t.Helper()
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(m.Login.HostKeys[0]))
	if err != nil {
		t.Fatal(err)
	}
	config := &ssh.ClientConfig{
		User: m.Login.User, HostKeyCallback: ssh.FixedHostKey(hostKey), Timeout: time.Second,
		Auth: []ssh.AuthMethod{ssh.PublicKeys(must(ssh.ParsePrivateKey(must(os.ReadFile(m.Login.KeyFile)))))},
	}
	var client *ssh.Client
	eventually(t, func() (err error) {
		client, err = ssh.Dial("tcp", net.JoinHostPort(m.Address, "22"), config)
		return err
	})
	defer func() { _ = client.Close() }()
	out, err := must(client.NewSession()).CombinedOutput("set -e; " + script)
	if err != nil {
		t.Fatalf("on %s: %s: %v\n%s", m.Name, script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	if err := poll(context.Background(), 40*time.Second, try); err != nil {
		t.Fatal(err)
	}
}
