package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/topology"
	"slipway/internal/versions"
)

func (r *Rollout) takeBackup(ctx context.Context, h *topology.Host, a plan.TakeBackup) error {
	stored := versions.ForBackup(r.topology, cmp.Or(r.Decision.Stored, r.store.Current()))
	snapshot := func(w io.Writer) error { return r.Etcd.Snapshot(ctx, w) }
	stream, sink := io.Pipe()
	defer func() { _ = stream.Close() }()
	go func() { sink.CloseWithError(r.Site.WriteBackup(sink, stored, snapshot)) }()
	return r.writer(h.Name).StoreBackup(ctx, a.Before, stream)
}

func (r *Rollout) unpackSnapshot(ctx context.Context, h *topology.Host, a plan.UnpackSnapshot) error {
	saved := r.Decision.Backup
	// Clients cache by revision, so it must pass any that they have seen: in the old cluster, or after an earlier restore.
	const writesASecond = 2000
	bump := 1_000_000_000 + writesASecond*int64(max(0, r.began.Sub(saved.Taken).Seconds()))
	// A new token keeps out any member of the old cluster that wakes up.
	token := fmt.Sprint(saved.Record.UID, "-", r.began.Unix())
	join := host.EtcdJoin{Token: token, Members: memberList(a.InitialMembers)}
	return r.writer(h.Name).UnpackSnapshot(ctx, host.Snapshot{
		Content: saved.Snapshot(), Tools: a.Tools, Name: h.Node, PeerURL: h.PeerURL(), Join: join, RevisionBump: bump,
	})
}

// replacedSuffix ends the name of what a restore replaces.
func (r *Rollout) replacedSuffix() string {
	return "-until-" + r.began.UTC().Format("20060102T150405Z")
}

// keepRecords saves the keys that the data set aside was encrypted with.
func (r *Rollout) keepRecords(ctx context.Context) error {
	for _, h := range r.topology.Hosts {
		if h.Facts == nil || h.Facts.Record == nil {
			continue
		}
		if err := r.writer(h.Name).KeepRecord(ctx, r.replacedSuffix()); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rollout) dropNodes(ctx context.Context) error {
	nodes, err1 := r.API.Nodes(ctx)
	pods, err2 := r.API.Pods(ctx, "kube-system", "k8s-app=kube-dns")
	err := errors.Join(err1, err2)
	for _, pod := range pods {
		ref := record.Object{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
		err = errors.Join(err, r.API.Delete(ctx, ref))
	}
	hosts := slices.Concat(r.topology.Nodes(), r.topology.Leaving)
	for name, node := range nodes {
		switch i := slices.IndexFunc(hosts, func(h *topology.Host) bool { return h.Node == name }); {
		case i < 0:
			err = errors.Join(err, r.API.Delete(ctx, kube.NodeRef(name)))
		case node.Spec.PodCIDR != hosts[i].PodCIDR.String():
			err = errors.Join(err, r.API.FreeRange(ctx, node))
		}
	}
	return err
}
