//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The benchmark's cluster has five hosts. Either one more worker joins it later, or ten more do.
const (
	benchMasters = 3
	benchSize    = 5
	withOneMore  = benchSize + 1
	withTenMore  = benchSize + 10
)

// benchHosts returns the first hosts of the benchmark, by name.
func benchHosts(count int) (names []string) {
	for i := range count {
		if i < benchMasters {
			names = append(names, fmt.Sprint("master-", i+1))
		} else {
			names = append(names, fmt.Sprint("compute-", i+1-benchMasters))
		}
	}
	return names
}

// A capture is a folder with all that the peers need to run the programs of one install by Slipway.
type capture struct{ dir, version string }

// A track is fresh hosts, at the addresses that they always get, and a capture from such hosts.
type track struct {
	rack
	*cluster
	capture capture
}

func newTrack(t *testing.T, hosts int, from capture) track {
	r := newRack(t, benchHosts(hosts)...)
	k := track{r, r.cluster(t, "pools: {master: {roles: [control-plane, etcd]}, compute: {roles: [worker]}}\n"), from}
	k.list(t, benchSize)
	for _, h := range r.servers {
		// Or sudo would ask DNS for it, at every call that the peers make.
		h.sh(t, "echo "+h.address+" "+h.name+" >>/etc/hosts").ok(t)
	}
	return k
}

// list puts so many of the hosts in the spec.
func (k track) list(t *testing.T, count int) {
	text := "kubernetes: {version: " + k.capture.version + "}\nhosts:\n"
	for _, name := range benchHosts(count) {
		pool, _, _ := strings.Cut(name, "-")
		text += fmt.Sprintf("  %s: {pool: %s, address: %s}\n", name, pool, k.servers[name].address)
	}
	k.configure(t, text)
}

// addresses returns those of the hosts from one index up to another, with blanks between.
func (k track) addresses(from, to int) string {
	var addresses []string
	for _, name := range benchHosts(to)[from:] {
		addresses = append(addresses, k.servers[name].address)
	}
	return strings.Join(addresses, " ")
}

// script starts one of testdata/bench, once for each of some verbs. env adds to its variables, or replaces them.
func (k track) script(t *testing.T, file, verbs string, env ...string) *process {
	path, err := filepath.Abs("testdata/bench/" + file)
	check(t, err)
	const members = "master-1=https://${master-1}:2380,master-2=https://${master-2}:2380," +
		"master-3=https://${master-3}:2380"
	usual := []string{
		"MASTERS=" + k.addresses(0, benchMasters), "WORKERS=" + k.addresses(benchMasters, benchSize),
		"NEWCOMERS=" + k.addresses(benchSize, len(k.servers)), "MEMBERS=" + k.fill(members),
		"KUBECTL=" + os.Getenv(kubectlEnv), "VERSION=" + k.capture.version,
	}
	args := []string{"bash", "-c", `for verb in $1; do bash "$0" "$verb" || exit; done`, path, verbs}
	p := command{args: args, dir: k.capture.dir, env: append(usual, env...)}.start(t)
	*k.runs = append(*k.runs, p)
	return p
}

// applyTestdata applies a manifest of testdata/bench, with the image that every node has.
func (k track) applyTestdata(t *testing.T, file string) {
	image := strings.TrimSpace(readFile(t, k.capture.dir+"/busybox"))
	k.apply(t, strings.ReplaceAll(readFile(t, "testdata/bench/"+file), "IMAGE", image))
}

// settle keeps the writes and start-up work of one step out of the next one's time.
func settle(t *testing.T) { here(t, "sync; sleep 2").ok(t) }
