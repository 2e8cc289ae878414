package inspect

import (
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

	"slipway/internal/layout"
	"slipway/internal/observe"
	"slipway/internal/progress"
	"slipway/internal/spec"
	"slipway/internal/versions"
	"slipway/internal/world"
)

// A Saved backup is one on the operator's machine.
type Saved struct {
	File      string    `json:"file"`
	Taken     time.Time `json:"taken"`
	Bytes     int64     `json:"bytes"`
	Encrypted bool      `json:"encrypted"`
}

// Backup writes a new file, and takes no lock. What is set in choice stands over the spec.
func (c Cluster) Backup(ctx context.Context, file string, choice spec.Backup) (*Saved, error) {
	if _, err := os.Lstat(file); err == nil {
		return nil, fmt.Errorf("%s exists, and is not overwritten: choose another name", file)
	}
	if len(choice.Recipients) == 0 && !choice.Unencrypted {
		choice = c.Spec.Backup
	}
	v, err := c.look(ctx, world.Scope{HostsOnly: true})
	if err != nil {
		return nil, err
	}
	recipients, err := c.Recipients(choice)
	if err != nil {
		return nil, err
	}
	saved := &Saved{File: file, Taken: time.Now().UTC().Truncate(time.Second), Encrypted: len(recipients) > 0}
	err = progress.Do(c.Progress, "cluster", "take, check and write a snapshot", func(progress.Task) (err error) {
		saved.Bytes, err = c.writeBackup(ctx, v, file, recipients)
		return err
	})
	if err != nil {
		return nil, err
	}
	observe.Each(v.Machines, func(m *world.Machine) {
		if reported, err := m.Facts.Get(); err == nil && reported.Record != nil {
			_, _ = c.Conn(m).Run(ctx, "touch "+layout.BackupMark, nil) // Only `status` reads it.
		}
	})
	return saved, nil
}

// writeBackup leaves the whole file or none, and returns its size.
func (c Cluster) writeBackup(ctx context.Context, v *view, file string, recipients []age.Recipient) (int64, error) {
	members, _, err := c.Connect(v.Endpoints(v.record))
	if err != nil {
		return 0, err
	}
	out, err := renameio.NewPendingFile(file,
		renameio.WithTempDir(filepath.Dir(file)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return 0, err
	}
	defer func() { _ = out.Cleanup() }()
	snapshot := func(w io.Writer) error { return members.Snapshot(ctx, w) }
	if err := c.WriteBackupFor(recipients, out, versions.ForBackup(v.topology, v.record), snapshot); err != nil {
		return 0, err
	}
	// Keys that changed meanwhile might not fit the snapshot.
	now, err := c.Record(ctx)
	if err != nil {
		return 0, err
	}
	if now.NewerThan(v.record) && !reflect.DeepEqual(now.Keys, v.record.Keys) {
		return 0, errors.New("another run is replacing the cluster's keys: take the backup once it has ended")
	}
	size, _ := out.Seek(0, io.SeekCurrent) // It is only shown.
	return size, out.CloseAtomicallyReplace()
}
