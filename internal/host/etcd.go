package host

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"slipway/internal/layout"
)

// An EtcdJoin is what a member needs for its first start.
type EtcdJoin struct {
	// Existing is set when the other members run already.
	Existing bool
	// Token keeps the members of two clusters apart.
	Token string
	// Members has NAME=URL for each.
	Members []string
}

func (j *EtcdJoin) environment() string {
	state := "new"
	if j.Existing {
		state = "existing"
	}
	return fmt.Sprintf("ETCD_INITIAL_CLUSTER_STATE=%s\nETCD_INITIAL_CLUSTER_TOKEN=%s\nETCD_INITIAL_CLUSTER=%s\n",
		state, j.Token, strings.Join(j.Members, ","))
}

// A Snapshot is a backup's data, and the member that is to start from it.
type Snapshot struct {
	Content io.Reader
	// Tools is the folder of etcd's programs on the host.
	Tools         string
	Name, PeerURL string
	Join          EtcdJoin
	// RevisionBump is added to the data's revision.
	RevisionBump int64
}

const unpacked = layout.EtcdData + "/.restoring"

func (w *writer) SetEtcdDataAside(ctx context.Context) error {
	s := newScript()
	s.raw("systemctl stop etcd || true")
	s.raw("cd " + layout.EtcdData + " 2>/dev/null || exit 0")
	s.raw(`[ ! -e member ] || mv member ".member-until-$(date -u +%Y%m%dT%H%M%SZ)"`)
	return w.run(ctx, "set etcd's data aside", s)
}

func (w *writer) StoreBackup(ctx context.Context, upgrade string, content io.Reader) error {
	const partial = layout.Backups + "/.partial"
	receive := "set -e; umask 077; mkdir -p " + layout.Backups + "; cat >" + partial
	if _, err := w.output(ctx, "receive a backup", receive, content); err != nil {
		return err
	}
	s := newScript()
	s.raw("sync " + partial + "; rm -f " + layout.Backups + "/before-*.backup")
	s.run("mv", partial, path.Join(layout.Backups, "before-"+upgrade+".backup"))
	s.run("touch", layout.BackupMark)
	return w.run(ctx, "keep the backup", s)
}

func (w *writer) UnpackSnapshot(ctx context.Context, snapshot Snapshot) error {
	const file = unpacked + ".db"
	s := newScript()
	s.raw("umask 077; rm -rf " + unpacked + " " + file + "; mkdir -p " + layout.EtcdData)
	s.raw("trap 'rm -f " + file + "' EXIT; cat >" + file)
	s.run(">&2", snapshot.Tools+"/etcdutl", "snapshot", "restore", file, "--data-dir", unpacked,
		"--name", snapshot.Name, "--initial-advertise-peer-urls", snapshot.PeerURL,
		"--initial-cluster", strings.Join(snapshot.Join.Members, ","), "--initial-cluster-token", snapshot.Join.Token,
		"--bump-revision", fmt.Sprint(snapshot.RevisionBump), "--mark-compacted")
	_, err := w.output(ctx, "unpack a snapshot", s.String(), snapshot.Content)
	return err
}

func (w *writer) SwapEtcdData(ctx context.Context, oldSuffix string) error {
	s := newScript()
	s.run("cd", layout.EtcdData)
	s.run("test -d", unpacked+"/member")
	s.run("[ ! -e member ] || mv member", ".member"+oldSuffix)
	s.run("chown -R --reference=.", unpacked)
	s.run("mv", unpacked+"/member", "member")
	s.run("rm -rf", unpacked)
	s.raw("sync -f .")
	return w.run(ctx, "swap etcd's data", s)
}
