package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"slipway/internal/kube"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/topology"
)

const unpacked = layout.EtcdData + "/.restoring"

// takeBackup keeps only the newest of those from before an upgrade.
func (r *Rollout) takeBackup(ctx context.Context, h *topology.Host, a plan.TakeBackup) error {
	stream, sink := io.Pipe()
	defer func() { _ = stream.Close() }()
	go func() { sink.CloseWithError(r.WriteBackup(ctx, sink)) }()
	const partial = layout.Backups + "/.partial"
	if _, err := r.shell(h).Run(ctx, "set -e; umask 077; mkdir -p "+layout.Backups+"; cat >"+partial, stream); err != nil {
		return err
	}
	s := newScript()
	s.raw("sync " + partial + "; rm -f " + layout.Backups + "/before-*.backup")
	s.run("mv", partial, path.Join(layout.Backups, "before-"+a.Before+".backup"))
	s.run("touch", layout.BackupMark)
	return r.sh(ctx, h, s.String())
}

func (r *Rollout) unpackSnapshot(ctx context.Context, h *topology.Host, a plan.UnpackSnapshot) error {
	// Clients cache by revision, so it must pass any that they have seen: in the old cluster, or after an earlier restore.
	const writesASecond = 2000
	bump := 1_000_000_000 + writesASecond*int64(max(0, r.began.Sub(r.Backup.Taken).Seconds()))
	s := newScript()
	s.raw(fmt.Sprintf("umask 077; rm -rf %[1]s %[1]s.db; mkdir -p %[2]s; trap 'rm -f %[1]s.db' EXIT; cat >%[1]s.db", unpacked, layout.EtcdData))
	s.run(">&2", a.Tools+"/etcdutl", "snapshot", "restore", unpacked+".db", "--data-dir", unpacked, "--name", h.Node,
		"--initial-cluster", strings.Join(memberList(a.Founders), ","), "--initial-advertise-peer-urls", h.PeerURL(),
		// A new token keeps out any member of the old cluster that wakes up.
		"--initial-cluster-token", fmt.Sprint(r.Stored.UID, "-", r.began.Unix()), "--bump-revision", fmt.Sprint(bump), "--mark-compacted")
	_, err := r.shell(h).Run(ctx, s.String(), r.Backup.Snapshot())
	return err
}

// aside ends the name of what a restore replaces.
func (r *Rollout) aside() string { return "-until-" + r.began.UTC().Format("20060102T150405Z") }

// keepRecords saves the keys that the data set aside was encrypted with.
func (r *Rollout) keepRecords(ctx context.Context) error {
	for _, h := range r.Topology.Hosts {
		if h.Facts != nil && h.Facts.Record != nil {
			if err := r.sh(ctx, h, "cp -p "+layout.Record+" "+layout.Record+r.aside()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rollout) stopUnits(ctx context.Context, h *topology.Host, a plan.StopUnits) error {
	s := newScript()
	s.raw("exclusive")
	for _, unit := range a.Units {
		s.run("retire", unit)
	}
	return r.sh(ctx, h, s.String())
}

func (r *Rollout) swapData(ctx context.Context, h *topology.Host) error {
	return r.sh(ctx, h, fmt.Sprintf("cd %s\ntest -d %[2]s/member\n[ ! -e member ] || mv member .member%s\nchown -R --reference=. %[2]s\nmv %[2]s/member member\nrm -rf %[2]s\nsync -f .", layout.EtcdData, unpacked, r.aside()))
}

func (r *Rollout) recordRestore(ctx context.Context, a plan.RecordRestore) error {
	return r.store.Update(ctx, func(next *record.Record) { next.Restore = a.Restore })
}

func (r *Rollout) dropNodes(ctx context.Context) error {
	nodes, err1 := r.Kube.Nodes(ctx)
	pods, err2 := r.Kube.Pods(ctx, "kube-system", "k8s-app=kube-dns")
	err := errors.Join(err1, err2)
	for _, pod := range pods {
		err = errors.Join(err, r.Kube.Delete(ctx, record.Object{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}))
	}
	hosts := slices.Concat(r.Topology.Nodes(), r.Topology.Leaving)
	for name, node := range nodes {
		switch i := slices.IndexFunc(hosts, func(h *topology.Host) bool { return h.Node == name }); {
		case i < 0:
			err = errors.Join(err, r.Kube.Delete(ctx, kube.NodeRef(name)))
		case node.Spec.PodCIDR != hosts[i].PodCIDR.String():
			err = errors.Join(err, r.Kube.FreeRange(ctx, node))
		}
	}
	return err
}
