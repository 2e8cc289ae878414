package cluster

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"slipway/internal/record"
	"slipway/internal/spec"
)

// stateFormat is the version of a state folder.
const stateFormat = 1

// A stateFolder is a cache: pinned host keys, a kubeconfig and a summary. It never holds a CA key.
type stateFolder string

// A Summary is what `slipway list` shows without asking any host.
type Summary struct {
	Name       string `json:"name"`
	Provider   string `json:"provider"`
	UID        string `json:"uid,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
	Endpoint   string `json:"endpoint,omitempty"`
	Hosts      int    `json:"hosts,omitempty"`
}

type storedSummary struct {
	Format int `json:"format"`
	Summary
	// Addresses are each host's, for commands that log in to none.
	Addresses map[string]spec.Addresses `json:"addresses,omitempty"`
}

func (s stateFolder) path(name string) string { return filepath.Join(string(s), name) }
func (s stateFolder) knownHosts() string      { return s.path("known_hosts") }
func (s stateFolder) kubeconfig() string      { return s.path("kubeconfig") }

// claim keeps other runs that share this folder out, even before the cluster has a host to hold its lock.
func (s stateFolder) claim(who string) (holder record.Holder, release func(), err error) {
	if _, err := s.summary(); err != nil {
		return holder, nil, err
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return holder, nil, fmt.Errorf("%w; set SLIPWAY_STATE_DIR to a folder that you can write", err)
	}
	lock := flock.New(s.path("lock"))
	if free, err := lock.TryLock(); err != nil {
		return holder, nil, err
	} else if !free {
		held := &record.HeldError{Holder: record.Holder{Who: "another run on this machine"}}
		if data, err := os.ReadFile(lock.Path()); err == nil {
			_ = json.Unmarshal(data, &held.Holder) // it may not have written its name yet
		}
		return holder, nil, held
	}
	holder = s.holder(who)
	data, _ := json.Marshal(holder)
	return holder, func() { _ = lock.Unlock() }, os.WriteFile(lock.Path(), data, 0o600)
}

func (s stateFolder) holder(who string) record.Holder {
	// Containers of one image share a host name and paths, and so need the file's own identity.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	origin := sha256.Sum256(fmt.Append(boot, who, s, fileIdentity(s.path("lock"))))
	return record.Holder{Who: who, PID: os.Getpid(), Since: time.Now(), Origin: fmt.Sprintf("%x", origin[:12])}
}

// summary is zero for a folder that has none, or a damaged one: the next `up` writes it again.
func (s stateFolder) summary() (stored storedSummary, err error) {
	if data, err := os.ReadFile(s.path("cluster.json")); err != nil || json.Unmarshal(data, &stored) != nil {
		return storedSummary{}, nil
	}
	if stored.Format > stateFormat {
		return storedSummary{}, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway", s, stored.Format, stateFormat)
	}
	return stored, nil
}

func (s stateFolder) save(summary Summary, r *record.Record) error {
	if _, err := s.summary(); err != nil {
		return err
	}
	data, err := json.MarshalIndent(storedSummary{stateFormat, summary, addressesIn(r)}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(string(s), 0o700), renameio.WriteFile(s.path("cluster.json"), data, 0o600))
}

func addressesIn(r *record.Record) map[string]spec.Addresses {
	all := map[string]spec.Addresses{}
	if r != nil {
		for name, h := range r.Hosts {
			all[name] = h.Addresses
		}
	}
	return all
}

// keptSpec is the spec of a cluster that `slipway cluster` made, which has no file of the user's.
const keptSpec = "translated.yaml"

// KeptSpec returns where that is.
func KeptSpec(opts Options, cluster string) string {
	return filepath.Join(opts.StateDir, cluster, keptSpec)
}

// LastAddresses returns each host's addresses as the last `up` or `status` from this machine saw them.
func LastAddresses(opts Options, cluster string) map[string]spec.Addresses {
	stored, _ := stateFolder(filepath.Join(opts.StateDir, cluster)).summary() // it is only a cache
	return stored.Addresses
}

// remove leaves anything that the user keeps in the folder.
func (s stateFolder) remove() {
	for _, name := range []string{"cluster.json", "kubeconfig", "known_hosts", "known_hosts.lock", vouchedHosts, keptSpec, "lock", ""} {
		_ = os.Remove(s.path(name))
	}
}

func readSummaries(dir string) (map[string]Summary, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	known := map[string]Summary{}
	for _, entry := range entries {
		summary, err := stateFolder(filepath.Join(dir, entry.Name())).summary()
		if err != nil {
			return nil, err
		}
		if summary.Name != "" {
			known[summary.Name] = summary.Summary
		}
	}
	return known, nil
}

func sortedSummaries(known map[string]Summary) []Summary {
	list := slices.AppendSeq([]Summary{}, maps.Values(known))
	slices.SortFunc(list, func(a, b Summary) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

func fileIdentity(path string) string {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return rand.Text()
	}
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}
