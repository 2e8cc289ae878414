package inspect

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"slipway/internal/decide"
	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/spec"
	"slipway/internal/versions"
	"slipway/internal/world"
)

// Status is how a cluster is doing.
type Status struct {
	Name       string   `json:"name"`
	UID        string   `json:"uid"`
	Kubernetes string   `json:"kubernetes"`
	Endpoint   string   `json:"endpoint"`
	Healthy    bool     `json:"healthy"`
	Problems   []string `json:"problems"`
	// Notes say what is left alone or half done on purpose.
	Notes    []string        `json:"notes"`
	Hosts    []HostStatus    `json:"hosts"`
	Etcd     []MemberStatus  `json:"etcd"`
	Services []ServiceStatus `json:"services"`
	// Registry is where to push images.
	Registry string `json:"registry,omitempty"`
	// Proved is what a deep look has seen pods do.
	Proved []string `json:"proved,omitempty"`
	// Versions has each component's version.
	Versions map[string]string `json:"versions"`
	// Certificate is the one that expires first.
	Certificate *Certificate `json:"certificate,omitempty"`
	// LastBackup is when the newest was taken, by an operator or by a host.
	LastBackup time.Time `json:"lastBackup,omitzero"`
}

// HostStatus is one host. Without a kubelet, it is ready when it answers and its units run.
type HostStatus struct {
	Name    string      `json:"name"`
	Node    string      `json:"node,omitempty"`
	Address string      `json:"address"`
	Roles   []spec.Role `json:"roles"`
	Ready   bool        `json:"ready"`
	Version string      `json:"version,omitempty"`
}

// MemberStatus is one etcd member.
type MemberStatus struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Learner bool   `json:"learner"`
	Healthy bool   `json:"healthy"`
}

// ServiceStatus is a workload or a Helm release that Slipway applied.
type ServiceStatus struct {
	Name      string `json:"name"`
	Available int64  `json:"available"`
	Wanted    int64  `json:"wanted"`
}

// expiryWarning is well inside the time in which `up` renews.
const expiryWarning = 30 * 24 * time.Hour

func (s *Status) problem(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

// Status looks at the cluster, and changes nothing. With deep, it also runs short-lived pods.
func (c Cluster) Status(ctx context.Context, deep bool) (*Status, error) {
	v, err := c.look(ctx, world.Scope{EtcdStatus: true})
	if err != nil {
		return nil, err
	}
	r := v.record
	summary, _ := c.Remember(r) // It is only a cache.
	status := &Status{
		Name: r.Name, UID: r.UID, Kubernetes: r.Kubernetes, Endpoint: summary.Endpoint,
		Registry: render.RegistryAddress(v.topology), Versions: map[string]string{},
		Problems: []string{}, Notes: []string{}, Etcd: []MemberStatus{}, Services: []ServiceStatus{},
	}
	live, err := v.API.Get()
	if err != nil {
		status.problem("cannot tell what the API holds: %v", err)
	}
	if v.misplaced != nil {
		status.problem("%v", v.misplaced)
	}
	for _, m := range v.Missing {
		if c.whySkipped(m.Name, m.Pool) == "" {
			status.problem("%s: the machine does not exist; `slipway up` makes it", m.Name)
		}
	}
	for _, software := range r.Software {
		status.Versions[software.Component] = software.Version
	}
	status.Notes = append(status.Notes, release.SupportWarnings(versions.Running(v.topology, r), v.Now)...)
	status.addNotes(c, v)
	status.addHosts(c, v, live, c.hostProblems(ctx, v))
	status.addControlPlane(v)
	status.Problems = append(status.Problems, c.etcdProblems(ctx, v)...)
	status.addServices(r, live)
	if deep && live.Serving {
		if err := c.prove(ctx, v, live, status); err != nil {
			return nil, err
		}
	}
	status.Healthy = len(status.Problems) == 0
	return status, nil
}

func (c Cluster) whySkipped(name, pool string) string {
	return decide.WhySkipped(c.Spec, c.Limit, name, pool)
}

func (s *Status) addNotes(c Cluster, v *view) {
	r := v.record
	if r.Restore != nil {
		s.problem("a restore has not finished; run it again")
	}
	switch r.Stage() {
	case record.TakingOver:
		s.problem("the adoption has not finished; run `slipway up`, or `slipway adopt --undo`")
	case record.HandingBack:
		s.problem("the cluster is on its way back to kubeadm; run `slipway adopt --undo` again")
	}
	if rotation := r.Keys.Rotation; rotation != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("the CAs are being replaced (phase %s); `slipway certs rotate-ca` goes on", rotation.Phase))
	}
	if r.Keys.ServiceAccountRotation != nil {
		s.Notes = append(s.Notes,
			"the service-account key is being replaced; `slipway certs rotate service-account-key` goes on")
	}
	if len(r.Keys.Encryption) > 1 {
		s.Notes = append(s.Notes, "the key of the Secrets is being replaced; `slipway certs rotate-encryption-key` goes on")
	}
	if n := len(r.History); n > 0 && len(r.History[n-1].Limit) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("the last run had --limit %s, so other hosts may differ from the spec", strings.Join(r.History[n-1].Limit, ",")))
	}
	for _, m := range v.Machines {
		if why := c.whySkipped(m.Name, m.Pool); why != "" {
			s.Notes = append(s.Notes, m.Name+" "+why)
		}
	}
}

func (s *Status) addHosts(c Cluster, v *view, live facts.API, problems map[string][]string) {
	for _, m := range v.Machines {
		entry, recorded := v.record.Hosts[m.Name]
		host := HostStatus{Name: m.Name, Address: m.Address, Roles: m.Roles}
		before := len(s.Problems)
		reported, err := m.Facts.Get()
		switch err = cmp.Or(err, m.NoTunnel); {
		case err != nil:
			s.problem("%s: %s", m.Name, strings.TrimPrefix(err.Error(), m.Name+": "))
		case !recorded:
			s.problem("%s: not in the cluster yet; run `slipway up`", m.Name)
		default:
			s.Problems = append(s.Problems, problems[m.Name]...)
			s.noteBackupAndCertificates(m, reported)
		}
		if entry.PodCIDR.IsValid() {
			node := live.Nodes[entry.NodeName]
			if host.Node, host.Roles = entry.NodeName, entry.Roles; node != nil {
				host.Version = node.Status.NodeInfo.KubeletVersion
			}
			if live.Serving {
				s.Problems = append(s.Problems, nodeProblems(m.Name, node)...)
			}
		}
		host.Ready = len(s.Problems) == before && (live.Serving || host.Node == "")
		s.Hosts = append(s.Hosts, host)
		if c.whySkipped(m.Name, m.Pool) != "" {
			s.Notes, s.Problems = append(s.Notes, s.Problems[before:]...), s.Problems[:before]
		}
	}
	slices.SortFunc(s.Hosts, func(a, b HostStatus) int { return strings.Compare(a.Name, b.Name) })
	if first := s.Certificate; first != nil && time.Until(first.Expires) < expiryWarning {
		s.problem("%s: %s expires on %s; %s",
			first.Host, first.Path, first.Expires.Format(time.DateOnly), c.howToRenew(v.Find(first.Host), first))
	}
}

func (c Cluster) howToRenew(m *world.Machine, certificate *Certificate) string {
	cfg, _ := m.Config(c.Spec) // A host that the spec cannot place has no files of the user's.
	_, isUsers := cfg.Settings.Files[certificate.Path]
	switch {
	case isUsers:
		return "put a new one under settings.files, and run `slipway up`"
	case strings.HasPrefix(path.Base(certificate.Path), "named-"):
		return "put a new one under api.namedCertificates, and run `slipway up`"
	case certificate.CA:
		return "run `slipway certs rotate-ca`"
	}
	return "`slipway up` renews it"
}

func (s *Status) noteBackupAndCertificates(m *world.Machine, reported *facts.Host) {
	if reported.LastBackup.After(s.LastBackup) {
		s.LastBackup = reported.LastBackup
	}
	for _, c := range certificatesOn(m) {
		if s.Certificate == nil || c.Expires.Before(s.Certificate.Expires) {
			s.Certificate = &c
		}
	}
}

func (s *Status) addControlPlane(v *view) {
	for _, name := range v.record.Holders() {
		if m := v.Find(name); m.Answers() && m.UnhealthyAPI != nil {
			s.problem("%s: kube-apiserver is not healthy: %v; see `slipway logs %[1]s kube-apiserver`",
				name, m.UnhealthyAPI)
		}
	}
	members, _ := v.Etcd.Get() // etcdProblems tells if they are unknown.
	hosts := map[uint64]string{}
	for name, id := range v.record.Etcd.Members {
		hosts[id] = name
	}
	for _, m := range members {
		if hosts[m.ID] == "" {
			s.problem("etcd member %x at %s is not in the record; `slipway up` finishes adding one of its own", m.ID, m.PeerURL)
		}
		on := v.Find(hosts[m.ID])
		healthy := on.Answers() && on.Unit(release.Etcd).Exists && on.UnhealthyEtcd == nil
		s.Etcd = append(s.Etcd,
			MemberStatus{Name: m.Name, ID: fmt.Sprintf("%x", m.ID), Learner: m.Learner, Healthy: healthy})
	}
	slices.SortFunc(s.Etcd, func(a, b MemberStatus) int { return strings.Compare(a.Name, b.Name) })
}

func (s *Status) addServices(r *record.Record, live facts.API) {
	if !live.Serving {
		return
	}
	for _, ref := range r.Objects {
		if facts.IsWorkload(ref.Kind) {
			w := facts.WorkloadOf(live.Objects[ref])
			s.Services = append(s.Services, ServiceStatus{Name: path.Join(ref.Namespace, ref.Name), Available: w.Available, Wanted: w.Wanted})
			if w.Available < w.Wanted {
				s.problem("%s has %d of %d replicas available; see `kubectl -n %s get pods -o wide`",
					ref, w.Available, w.Wanted, cmp.Or(ref.Namespace, "default"))
			}
		}
	}
	for _, chart := range r.Charts {
		service := ServiceStatus{Name: "chart " + chart.String(), Wanted: 1}
		if deployed, asked := live.Releases[chart.Release]; asked && (!deployed || chart.Hash == "") {
			s.problem("Helm release %s is not installed; run `slipway up`", chart.Release)
		} else {
			service.Available = 1
		}
		s.Services = append(s.Services, service)
	}
}
