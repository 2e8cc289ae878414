// Package statedir is what the operator's machine keeps of a cluster. It is a cache, and never holds a CA key.
package statedir

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"slipway/internal/record"
)

// format is the version of a state folder.
const format = 1

// A Dir is one cluster's folder: pinned host keys, a kubeconfig, a summary and the logs of the last runs.
type Dir string

// Of returns a cluster's folder under the root of all.
func Of(root, cluster string) Dir { return Dir(filepath.Join(root, cluster)) }

// Path returns that of a file in the folder.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// KnownHosts has the host keys that were pinned.
func (d Dir) KnownHosts() string { return d.Path("known_hosts") }

// VouchedHosts has the host keys that the provider vouches for, for OpenSSH. Slipway only writes it.
func (d Dir) VouchedHosts() string { return d.Path("provider_known_hosts") }

// Kubeconfig is the operator's own.
func (d Dir) Kubeconfig() string { return d.Path("kubeconfig") }

// KeptSpec is the spec of a cluster that `slipway cluster` made, which has no file of the user's.
func (d Dir) KeptSpec() string { return d.Path("translated.yaml") }

func (d Dir) summaryFile() string { return d.Path("cluster.json") }
func (d Dir) lockFile() string    { return d.Path("lock") }

// Make makes the folder if it is missing.
func (d Dir) Make() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("%w; set SLIPWAY_STATE_DIR to a folder that you can write", err)
	}
	return nil
}

// Remove leaves anything that the user keeps in the folder.
func (d Dir) Remove() {
	d.deleteLogs(0)
	for _, file := range []string{
		d.summaryFile(), d.Kubeconfig(), d.KnownHosts(), d.KnownHosts() + ".lock", d.VouchedHosts(), d.KeptSpec(),
		d.locationFile(), d.lockFile(), d.Path(logFolder), string(d),
	} {
		_ = os.Remove(file)
	}
}

// Claim keeps other runs that share this folder out, even before the cluster has a host to hold its lock.
func (d Dir) Claim(who string) (holder record.Holder, release func(), err error) {
	if _, err := d.Summary(); err != nil {
		return holder, nil, err
	}
	if err := d.Make(); err != nil {
		return holder, nil, err
	}
	lock := flock.New(d.lockFile())
	free, err := lock.TryLock()
	if err != nil {
		return holder, nil, err
	}
	if !free {
		held := &record.HeldError{Holder: record.Holder{Who: "another run on this machine"}}
		if data, err := os.ReadFile(lock.Path()); err == nil {
			_ = json.Unmarshal(data, &held.Holder) // It may not have written its name yet.
		}
		return holder, nil, held
	}
	holder = d.holder(who)
	data, _ := json.Marshal(holder)
	return holder, func() { _ = lock.Unlock() }, os.WriteFile(lock.Path(), data, 0o600)
}

func (d Dir) holder(who string) record.Holder {
	// Containers of one image share a host name and paths, and so need the file's own identity.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	origin := sha256.Sum256(fmt.Append(boot, who, d, fileIdentity(d.lockFile())))
	return record.Holder{Who: who, PID: os.Getpid(), Since: time.Now(), Origin: fmt.Sprintf("%x", origin[:12])}
}

func fileIdentity(path string) string {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return rand.Text()
	}
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}
