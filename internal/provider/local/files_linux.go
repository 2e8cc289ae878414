package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/moby/sys/mountinfo"
)

// lock waits for an exclusive lock on something that exists already, so that no lock file is left behind.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	l := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if _, err := l.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = l.Close() }, nil
}

func writeFile(path string, data []byte, mode fs.FileMode) error {
	return renameio.WriteFile(path, data, mode, renameio.WithTempDir(filepath.Dir(path)), renameio.IgnoreUmask())
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, append(data, '\n'), 0o600)
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// makeDir makes a folder with exactly that mode, whatever the umask.
func makeDir(path string, mode fs.FileMode) error {
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// publish makes a folder appear whole or not at all. The caller holds a lock.
func publish(dir string, fill func(partial string) error) error {
	partial := dir + ".partial"
	if err := removeTree(partial); err != nil {
		return err
	}
	if err := fill(partial); err != nil {
		return errors.Join(err, removeTree(partial))
	}
	return os.Rename(partial, dir)
}

// discard makes a published folder vanish at once, and finishes an earlier attempt.
func discard(dir string) error {
	partial := dir + ".partial"
	if err := errors.Join(refuseMounts(dir), removeTree(partial)); err != nil {
		return err
	}
	if err := ignoreAbsent(os.Rename(dir, partial)); err != nil {
		return err
	}
	return os.RemoveAll(partial)
}

func removeTree(dir string) error {
	if err := refuseMounts(dir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// refuseMounts guards a deletion. The provider's own mounts are private to each host, so any here is someone else's.
func refuseMounts(dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return ignoreAbsent(err)
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return fmt.Errorf("%s is a mount, and Slipway deletes nothing through one: unmount it and try again", mounts[0].Mountpoint)
	}
	return nil
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
