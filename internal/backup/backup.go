// Package backup is the file that a cluster can be made again from: a gzipped tar, in age unless the user opts out.
package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"filippo.io/age"

	"slipway/internal/record"
)

// Format is the version of the file that this Slipway writes.
const Format = 1

const (
	maxText     = 64 << 20
	maxSnapshot = 64 << 30
)

// A Header is the archive's first entry.
type Header struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
}

// A Backup is etcd's data, and the record with the keys that go with it.
type Backup struct {
	Header
	Record *record.Record
	// snapshot is a file without a name, which goes when it is closed.
	snapshot *os.File
	size     int64
}

// New keeps the snapshot that write gives in a folder, and checks it.
func New(dir string, r *record.Record, write func(io.Writer) error) (*Backup, error) {
	file, err := os.CreateTemp(dir, "snapshot-")
	if err != nil {
		return nil, err
	}
	b := &Backup{Header: Header{Format, time.Now().UTC().Truncate(time.Second)}, Record: r, snapshot: file}
	if err = os.Remove(file.Name()); err == nil {
		err = write(file)
	}
	if err == nil {
		err = b.checkSnapshot()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// checkSnapshot uses the SHA-256 that etcd puts at the end.
func (b *Backup) checkSnapshot() (err error) {
	if b.size, err = b.snapshot.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	sum, stream := sha256.New(), b.Snapshot()
	if _, err := io.CopyN(sum, stream, max(0, b.size-sha256.Size)); err != nil {
		return err
	}
	if stated, err := io.ReadAll(stream); err != nil || !bytes.Equal(stated, sum.Sum(nil)) {
		return errors.Join(err, errors.New("etcd's snapshot does not match its checksum"))
	}
	return nil
}

// Snapshot returns a reader of its own, from the start.
func (b *Backup) Snapshot() *io.SectionReader { return io.NewSectionReader(b.snapshot, 0, b.size) }

// Close frees the snapshot's room.
func (b *Backup) Close() { _ = b.snapshot.Close() }

// Write encrypts to the recipients, if there are any.
func (b *Backup) Write(w io.Writer, recipients ...age.Recipient) error {
	if len(recipients) > 0 {
		sealed, err := age.Encrypt(w, recipients...)
		if err != nil {
			return err
		}
		return errors.Join(b.Write(sealed), sealed.Close())
	}
	header, err := json.Marshal(b.Header)
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(packed)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: b.Taken}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	text := b.Record.Encode()
	return errors.Join(add("backup.json", int64(len(header)), bytes.NewReader(header)), add("record.json", int64(len(text)), bytes.NewReader(text)),
		add("snapshot.db", b.size, b.Snapshot()), archive.Close(), packed.Close())
}

// Read checks a backup to its last byte. It asks for identities only if the file is encrypted.
func Read(r io.Reader, dir string, identities func() ([]age.Identity, error)) (*Backup, error) {
	stream := bufio.NewReader(r)
	if start, _ := stream.Peek(len(ageIntro)); string(start) != ageIntro {
		return unpack(stream, dir)
	}
	keys, err := identities()
	if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(stream, keys...)
	if _, locked := errors.AsType[*age.NoIdentityMatchError](err); locked {
		return nil, ErrLocked
	} else if err != nil {
		return nil, damaged(err)
	}
	return unpack(plain, dir)
}

const ageIntro = "age-encryption.org/"

// ErrLocked says that the file is for someone else.
var ErrLocked = errors.New("it is encrypted, and no key at hand opens it: name the private key with --identity, or set SLIPWAY_BACKUP_PASSPHRASE")

func damaged(err error) error {
	return fmt.Errorf("it is damaged, cut short, or not a Slipway backup (%w): copy it again, or use another", err)
}

func unpack(r io.Reader, dir string) (*Backup, error) {
	packed, err := gzip.NewReader(r)
	if err != nil {
		return nil, damaged(err)
	}
	archive := tar.NewReader(packed)
	next := func(name string, limit int64, to io.Writer) error {
		entry, err := archive.Next()
		if err == nil && (entry.Name != name || entry.Size > limit) {
			err = fmt.Errorf("it has no %s of at most %d MiB", name, limit>>20)
		}
		if err == nil {
			_, err = io.Copy(to, archive)
		}
		return err
	}
	var header Header
	var head, text bytes.Buffer
	if err := errors.Join(next("backup.json", maxText, &head), json.Unmarshal(head.Bytes(), &header)); err != nil {
		return nil, damaged(errors.New("it has no header"))
	} else if header.Format > Format {
		return nil, fmt.Errorf("it has format %d and this Slipway reads up to %d: use a newer Slipway", header.Format, Format)
	}
	if err := next("record.json", maxText, &text); err != nil {
		return nil, damaged(err)
	}
	stored, err := record.Parse(text.Bytes())
	if err != nil {
		return nil, err
	}
	b, err := New(dir, stored, func(w io.Writer) error {
		if err := next("snapshot.db", maxSnapshot, w); err != nil {
			return err
		}
		// The checksums of gzip and age come last.
		_, err := io.CopyN(io.Discard, packed, maxText)
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if _, local := errors.AsType[*os.PathError](err); local {
		return nil, err
	} else if err != nil {
		return nil, damaged(err)
	}
	b.Header = header
	return b, nil
}
