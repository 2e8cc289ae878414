package plan

import (
	"fmt"
	"slices"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// TakeBackup leaves one on a control-plane host, before an upgrade to a version.
type TakeBackup struct{ Before string }

func (TakeBackup) String() string { return "take a backup" }

// UpgradeBegins reports whether a run would be the first to take any API server to the record's version.
func (in Input) UpgradeBegins() bool {
	var versions []string
	for _, h := range answering(in.With(spec.ControlPlane)) {
		if version := h.Facts.Version(release.KubeAPIServer); version != "" {
			versions = append(versions, version)
		}
	}
	return len(versions) > 0 && !slices.Contains(versions, in.Record.Kubernetes) && in.Record.Etcd.Formed() && in.Record.Restore == nil
}

// guardUpgrade lets no restart come before every host has the new programs and there is a backup.
func (p *planner) guardUpgrade(staged []*Op) error {
	for _, h := range p.With(spec.ControlPlane) {
		if h.Facts != nil && p.Held[h.Name] != "" && facts.Minor(h.Facts.Version(release.KubeAPIServer)) < facts.Minor(p.Record.Kubernetes) &&
			slices.ContainsFunc(p.hosts, func(hp *hostPlan) bool { return hp.IsNode() && !hp.Is(spec.ControlPlane) }) {
			return fmt.Errorf("%s %s, and no kubelet may be newer than its API server: upgrade the whole control plane first", h.Name, p.Held[h.Name])
		}
	}
	if !p.UpgradeBegins() || p.Live.Etcd == nil {
		return nil
	}
	p.staged = p.add(&Op{Host: answering(p.With(spec.ControlPlane))[0], Action: TakeBackup{p.Record.Kubernetes}, Effect: Adds,
		Changes: []Change{{Verb: Create, What: "a backup in " + layout.Backups, Why: "before the first restart"}}}, staged...)
	return nil
}

// changesMinor reports whether a kubelet moves to another minor version, which it may not do under running pods.
func (p *planner) changesMinor(h *topology.Host) bool {
	running := h.Facts.Version(release.Kubelet)
	if node := p.Live.Nodes[h.Node]; node != nil && node.Status.NodeInfo.KubeletVersion != "" {
		running = node.Status.NodeInfo.KubeletVersion
	}
	return running != "" && facts.Minor(running) != facts.Minor(p.Record.Kubernetes)
}
