package site

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"

	"slipway/internal/backup"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/spec"
)

const passphraseEnv = "SLIPWAY_BACKUP_PASSPHRASE"

// WriteBackup implements rollout.Site.
func (s *Site) WriteBackup(w io.Writer, r *record.Record, snapshot func(io.Writer) error) error {
	recipients, err := parseRecipients(s.Spec.Backup.Recipients)
	if err != nil {
		return err
	}
	return s.WriteBackupFor(recipients, w, r, snapshot)
}

// WriteBackupFor checks the snapshot in the state folder first. Without recipients it writes in the clear.
func (s *Site) WriteBackupFor(
	recipients []age.Recipient, w io.Writer, r *record.Record, snapshot func(io.Writer) error,
) error {
	if err := s.State.Make(); err != nil {
		return err
	}
	b, err := backup.New(string(s.State), r, snapshot)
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

// Recipients are those that were named, or a passphrase, or else a key of the operator's own.
func (s *Site) Recipients(choice spec.Backup) ([]age.Recipient, error) {
	if choice.Unencrypted || len(choice.Recipients) > 0 {
		return parseRecipients(choice.Recipients)
	}
	if passphrase, _ := s.Getenv(passphraseEnv); passphrase != "" {
		recipient, err := age.NewScryptRecipient(passphrase)
		return []age.Recipient{recipient}, err
	}
	recipient, made, err := backup.OwnKey(s.BackupKey)
	if made {
		s.Progress.Note("made the key %s, without which no one can open these backups: keep a copy elsewhere",
			s.BackupKey)
	}
	return []age.Recipient{recipient}, err
}

// ReadBackup checks a whole file. Without key files it tries those that the operator has.
func (s *Site) ReadBackup(file string, keyFiles []string) (*backup.Backup, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	if err := os.MkdirAll(s.StateDir, 0o700); err != nil {
		return nil, err
	}
	var b *backup.Backup
	if err := progress.Do(s.Progress, file, "check", func(progress.Task) (err error) {
		b, err = backup.Read(in, s.StateDir, func() ([]age.Identity, error) { return s.identities(keyFiles) })
		return err
	}); err != nil {
		return nil, fmt.Errorf("%s: %w; nothing was changed", file, err)
	}
	return b, nil
}

func (s *Site) identities(named []string) (all []age.Identity, err error) {
	if passphrase, _ := s.Getenv(passphraseEnv); passphrase != "" {
		identity, _ := age.NewScryptIdentity(passphrase) // only an empty one is refused
		all = append(all, identity)
	}
	files := named
	if len(named) == 0 {
		ssh := filepath.Join(s.Home, ".ssh")
		files = []string{
			s.BackupKey, string(s.Spec.SSH.KeyFile), filepath.Join(ssh, "id_ed25519"), filepath.Join(ssh, "id_rsa"),
		}
	}
	for _, file := range files {
		keys, err := backup.ReadIdentities(file, s.AskPassphrase)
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
