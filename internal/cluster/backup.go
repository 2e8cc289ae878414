package cluster

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"filippo.io/age"
	"github.com/google/renameio/v2"

	"slipway/internal/backup"
	"slipway/internal/layout"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/versions"
)

const passphraseEnv = "SLIPWAY_BACKUP_PASSPHRASE"

// A Saved backup is one on the operator's machine.
type Saved struct {
	File      string    `json:"file"`
	Taken     time.Time `json:"taken"`
	Bytes     int64     `json:"bytes"`
	Encrypted bool      `json:"encrypted"`
}

// Backup writes a new file, and takes no lock. What is set in choice stands over the spec.
func (c *Cluster) Backup(ctx context.Context, file string, choice spec.Backup) (*Saved, error) {
	if _, err := os.Lstat(file); err == nil {
		return nil, fmt.Errorf("%s exists, and is not overwritten: choose another name", file)
	}
	if len(choice.Recipients) == 0 && !choice.Unencrypted {
		choice = c.spec.Backup
	}
	s, t, clients, err := c.look(ctx)
	if err != nil {
		return nil, err
	}
	recipients, err := c.recipients(choice)
	if err != nil {
		return nil, err
	}
	saved := &Saved{File: file, Taken: time.Now().UTC().Truncate(time.Second), Encrypted: len(recipients) > 0}
	if err := progress.Do(c.Progress, "cluster", "take, check and write a snapshot", func(progress.Task) error {
		out, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithStaticPermissions(0o600))
		if err != nil {
			return err
		}
		defer func() { _ = out.Cleanup() }()
		if err := c.writeBackup(ctx, out, clients, t, s.record, recipients); err != nil {
			return err
		}
		// Keys that changed meanwhile might not fit the snapshot.
		if now, err := c.anyRecord(ctx); err != nil || now.NewerThan(s.record) && !reflect.DeepEqual(now.Keys, s.record.Keys) {
			return cmp.Or(err, errors.New("another run is replacing the cluster's keys: take the backup once it has ended"))
		}
		saved.Bytes, _ = out.Seek(0, io.SeekCurrent) // it is only shown
		return out.CloseAtomicallyReplace()
	}); err != nil {
		return nil, err
	}
	each(s.machines, func(m *Machine) {
		if m.Facts != nil && m.Facts.Record != nil {
			_, _ = m.Conn.Run(ctx, "touch "+layout.BackupMark, nil) // only `status` reads it
		}
	})
	return saved, nil
}

func (c *Cluster) writeBackup(
	ctx context.Context, w io.Writer, clients *clients, t *topology.Cluster, r *record.Record,
	recipients []age.Recipient,
) error {
	// After an upgrade that stopped early, the record names a version that has not written this data.
	r = r.Clone()
	r.Kubernetes = versions.Running(t, r)
	if err := os.MkdirAll(string(c.state), 0o700); err != nil {
		return err
	}
	b, err := backup.New(string(c.state), r, func(w io.Writer) error { return clients.etcd.Snapshot(ctx, w) })
	if err != nil {
		return err
	}
	defer b.Close()
	buffered := bufio.NewWriterSize(w, 1<<20)
	return errors.Join(b.Write(buffered, recipients...), buffered.Flush())
}

func parseRecipients(texts []string) (recipients []age.Recipient, err error) {
	for _, text := range texts {
		recipient, err := spec.ParseRecipient(text)
		if err != nil {
			return nil, err
		}
		recipients = append(recipients, recipient)
	}
	return recipients, nil
}

// recipients are those that were named, or a passphrase, or else a key of the operator's own.
func (c *Cluster) recipients(choice spec.Backup) ([]age.Recipient, error) {
	if choice.Unencrypted || len(choice.Recipients) > 0 {
		return parseRecipients(choice.Recipients)
	}
	if passphrase, _ := c.Getenv(passphraseEnv); passphrase != "" {
		recipient, err := age.NewScryptRecipient(passphrase)
		return []age.Recipient{recipient}, err
	}
	recipient, made, err := backup.OwnKey(c.BackupKey)
	if made {
		c.Progress.Note("made the key %s, without which no one can open these backups: keep a copy elsewhere", c.BackupKey)
	}
	return []age.Recipient{recipient}, err
}

// ReadBackup checks a whole file. Without key files it tries those that the operator has.
func (c *Cluster) ReadBackup(file string, keyFiles []string) (*backup.Backup, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	if err := os.MkdirAll(c.StateDir, 0o700); err != nil {
		return nil, err
	}
	var b *backup.Backup
	if err := progress.Do(c.Progress, file, "check", func(progress.Task) (err error) {
		b, err = backup.Read(in, c.StateDir, func() ([]age.Identity, error) { return c.identities(keyFiles) })
		return err
	}); err != nil {
		return nil, fmt.Errorf("%s: %w; nothing was changed", file, err)
	}
	return b, nil
}

func (c *Cluster) identities(named []string) (all []age.Identity, err error) {
	if passphrase, _ := c.Getenv(passphraseEnv); passphrase != "" {
		identity, _ := age.NewScryptIdentity(passphrase) // only an empty one is refused
		all = append(all, identity)
	}
	files := named
	if len(named) == 0 {
		files = []string{c.BackupKey, string(c.spec.SSH.KeyFile), filepath.Join(c.Home, ".ssh", "id_ed25519"), filepath.Join(c.Home, ".ssh", "id_rsa")}
	}
	for _, file := range files {
		keys, err := backup.ReadIdentities(file, c.AskPassphrase)
		if err != nil && len(named) > 0 {
			return nil, err
		}
		all = append(all, keys...)
	}
	if len(all) == 0 {
		return nil, backup.ErrLocked
	}
	return all, nil
}
