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

// TakeBackup leaves one on a control-plane host, before an upgrade.
type TakeBackup struct {
	// Before names the upgrade, as Input.BeginningUpgrade does.
	Before string
}

func (TakeBackup) String() string { return "take a backup" }

// BeginningUpgrade names the upgrade that this run would begin, as 1.37.3 or etcd-3.7.5, or returns "". One begins when
// no API server has the record's version yet, or no etcd member its minor version.
func (in Input) BeginningUpgrade() string {
	if !in.Record.Etcd.Formed() || in.Record.Restore != nil {
		return ""
	}
	servers := versionsOn(in.With(spec.ControlPlane), release.KubeAPIServer)
	if len(servers) > 0 && !slices.Contains(servers, in.Record.Kubernetes) {
		return in.Record.Kubernetes
	}
	etcd, members := in.Record.Installed(release.Etcd).Version, versionsOn(in.With(spec.Etcd), release.Etcd)
	sameMinor := func(version string) bool { return release.MinorOf(version) == release.MinorOf(etcd) }
	if len(members) > 0 && !slices.ContainsFunc(members, sameMinor) {
		return "etcd-" + etcd
	}
	return ""
}

// versionsOn returns the version of a component on each of the hosts that answers and has it.
func versionsOn(hosts []*topology.Host, component string) []string {
	var versions []string
	for _, h := range answering(hosts) {
		if version := h.Facts.Version(component); version != "" {
			versions = append(versions, version)
		}
	}
	return versions
}

// guardUpgrade lets no restart come before every host has the new programs and there is a backup.
func (p *planner) guardUpgrade(staged []*Op) error {
	for _, h := range p.With(spec.ControlPlane) {
		leftBehind := h.Facts != nil && p.Skipped[h.Name] != "" &&
			facts.Minor(h.Facts.Version(release.KubeAPIServer)) < facts.Minor(p.Record.Kubernetes)
		isOtherNode := func(hp *hostPlan) bool { return hp.IsNode() && !hp.Is(spec.ControlPlane) }
		if leftBehind && slices.ContainsFunc(p.hosts, isOtherNode) {
			return fmt.Errorf("%s %s, and no kubelet may be newer than its API server: "+
				"upgrade the whole control plane first", h.Name, p.Skipped[h.Name])
		}
	}
	upgrade := p.BeginningUpgrade()
	if upgrade == "" || p.Live.Etcd == nil {
		return nil
	}
	p.staged = p.add(&Op{Host: answering(p.With(spec.ControlPlane))[0], Action: TakeBackup{upgrade}, Effect: Adds,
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
