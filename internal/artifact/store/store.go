// Package store keeps files by their SHA-256, with an index of named entries beside them.
// Everything lands by rename, so readers need no lock and a killed writer leaves nothing half made.
package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const format = 1

// A Store is a folder that several processes may share.
type Store struct{ Dir string }

// Check refuses a folder in a format that this version does not know. A missing one is fine.
func (s Store) Check() error {
	text, err := os.ReadFile(filepath.Join(s.Dir, "format"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the cache: %w", err)
	}
	if found := strings.TrimSpace(string(text)); found != strconv.Itoa(format) {
		return fmt.Errorf("the cache %s has format %.20q and this Slipway reads format %d: upgrade Slipway, or set SLIPWAY_CACHE_DIR to another folder",
			s.Dir, found, format)
	}
	return nil
}

// Create makes the store's folders where they are missing.
func (s Store) Create() error {
	for _, name := range []string{"blobs", "index", "locks", "work"} {
		if err := os.MkdirAll(filepath.Join(s.Dir, name), 0o755); err != nil {
			return err
		}
	}
	return writeFile(filepath.Join(s.Dir, "format"), fmt.Appendln(nil, format))
}

// Path is where the blob with a digest lies.
func (s Store) Path(digest string) string { return filepath.Join(s.Dir, "blobs", digest) }

// Holds reports whether a blob is there at its full size, without reading it.
func (s Store) Holds(digest string, size int64) bool {
	info, err := os.Stat(s.Path(digest))
	return err == nil && info.Mode().IsRegular() && info.Size() == size
}

// Open reads a blob. If it does not match its digest, it is removed and the last Read fails.
func (s Store) Open(digest string) (io.ReadCloser, error) {
	file, err := os.Open(s.Path(digest))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &checkedReader{file: file, hash: sha256.New(), want: digest, left: info.Size()}, nil
}

type checkedReader struct {
	file *os.File
	hash hash.Hash
	want string
	left int64
	err  error
}

// Read withholds the last bytes of a bad blob, so that a caller who stops at its size notices too.
func (r *checkedReader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.file.Read(p)
	r.hash.Write(p[:n])
	r.left -= int64(n)
	if (r.left <= 0 || err == io.EOF) && hex.EncodeToString(r.hash.Sum(nil)) != r.want {
		r.err = fmt.Errorf("%s was damaged and is dropped from the cache: run the command again to fetch it anew", r.file.Name())
		if err := os.Remove(r.file.Name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.err = fmt.Errorf("%s is damaged: remove it and run the command again: %w", r.file.Name(), err)
		}
		return 0, r.err
	}
	return n, err
}

func (r *checkedReader) Close() error { return r.file.Close() }

// Load decodes an index entry. One that cannot be read counts as missing, and so is made again.
func (s Store) Load(key string, entry any) bool {
	text, err := os.ReadFile(filepath.Join(s.Dir, "index", key+".json"))
	return err == nil && json.Unmarshal(text, entry) == nil
}

// Save writes an index entry. Put its blobs first.
func (s Store) Save(key string, entry any) error {
	text, err := json.MarshalIndent(entry, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(s.Dir, "index", key+".json"), text)
}

func writeFile(path string, text []byte) error {
	return renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// A Job is the sole right to one name's work folders.
type Job struct {
	// Keep outlives a failed or killed job, for the next to resume from.
	Keep string
	// Scratch starts empty.
	Scratch string

	store Store
	lock  *flock.Flock
}

// Begin starts the job of that name. If another holds it, Begin calls waiting, and waits.
func (s Store) Begin(ctx context.Context, name string, waiting func()) (*Job, error) {
	lock := flock.New(filepath.Join(s.Dir, "locks", name))
	held, err := lock.TryLock()
	if err == nil && !held {
		waiting()
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	work := filepath.Join(s.Dir, "work", name)
	job := &Job{Keep: filepath.Join(work, "keep"), store: s, lock: lock}
	// A killed job's child may still be writing: so this may fail, and Scratch has a new name each time.
	scratch := filepath.Join(work, "scratch")
	_ = os.RemoveAll(scratch)
	if err = errors.Join(os.MkdirAll(job.Keep, 0o755), os.MkdirAll(scratch, 0o755)); err == nil {
		job.Scratch, err = os.MkdirTemp(scratch, "")
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return job, nil
}

// End releases the job, and drops what it kept if it succeeded. The next job clears any leftovers.
func (j *Job) End(succeeded bool) {
	_ = os.RemoveAll(j.Scratch)
	if succeeded {
		_ = os.RemoveAll(filepath.Dir(j.Keep))
	}
	_ = j.lock.Unlock()
}

// Put stores what write writes as a read-only, executable blob.
func (j *Job) Put(write func(io.Writer) error) (digest string, size int64, err error) {
	file, err := os.CreateTemp(j.Scratch, "blob")
	if err != nil {
		return "", 0, err
	}
	sum := sha256.New()
	if err := write(io.MultiWriter(file, sum)); err != nil {
		return "", 0, errors.Join(err, file.Close())
	}
	size, err = file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, file.Chmod(0o555), file.Sync(), file.Close()); err != nil {
		return "", 0, err
	}
	digest = hex.EncodeToString(sum.Sum(nil))
	return digest, size, os.Rename(file.Name(), j.store.Path(digest))
}
