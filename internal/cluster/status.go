package cluster

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/rollout"
	"slipway/internal/spec"
	"slipway/internal/versions"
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
func (c *Cluster) Status(ctx context.Context, deep bool) (*Status, error) {
	s, t, clients, err := c.look(ctx)
	if err != nil {
		return nil, err
	}
	live, err := clients.observe(ctx, s.record, c.spec.Services.Charts)
	if err != nil {
		return nil, err
	}

	r := s.record
	_ = c.state.save(c.summary(r), r) // it is only a cache
	status := &Status{Name: r.Name, UID: r.UID, Kubernetes: r.Kubernetes, Endpoint: endpoint(r).URL(),
		Problems: []string{}, Notes: []string{}, Etcd: []MemberStatus{}, Services: []ServiceStatus{}, Versions: map[string]string{}}
	if s.misplaced != nil {
		status.problem("%v", s.misplaced)
	}
	for _, m := range s.create {
		status.problem("%s: the machine does not exist; `slipway up` makes it", m.Name)
	}
	for _, software := range r.Software {
		status.Versions[software.Component] = software.Version
	}
	status.Notes = append(status.Notes, release.SupportWarnings(versions.Running(t, r), time.Now())...)
	status.addNotes(c, s)
	status.addHosts(c, s, live)
	status.addControlPlane(ctx, s, live)
	status.addServices(r, live)
	status.Registry = render.RegistryAddress(t)
	if deep && live.Serving {
		if err := c.prove(ctx, s, t, clients.kube, live, status); err != nil {
			return nil, err
		}
	}
	status.Healthy = len(status.Problems) == 0
	return status, nil
}

func (s *Status) addNotes(c *Cluster, survey *survey) {
	r := survey.record
	if r.Restore != nil {
		s.problem("a restore has not finished; run it again")
	}
	if rotation := r.Keys.Rotation; rotation != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("the CAs are being replaced (phase %s); `slipway certs rotate-ca` goes on", rotation.Phase))
	}
	if len(r.Keys.Encryption) > 1 {
		s.Notes = append(s.Notes, "the key of the Secrets is being replaced; `slipway certs rotate-encryption-key` goes on")
	}
	if n := len(r.History); n > 0 && len(r.History[n-1].Limit) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("the last run had --limit %s, so other hosts may differ from the spec", strings.Join(r.History[n-1].Limit, ",")))
	}
	for _, m := range survey.machines {
		if why := c.held(m.Name, m.Pool); why != "" {
			s.Notes = append(s.Notes, m.Name+" "+why)
		}
	}
}

func (s *Status) addHosts(c *Cluster, survey *survey, live facts.Cluster) {
	for _, m := range survey.machines {
		entry, recorded := survey.record.Hosts[m.Name]
		host := HostStatus{Name: m.Name, Address: m.Address, Roles: m.Roles}
		before := len(s.Problems)
		switch {
		case m.err != nil:
			s.problem("%s: %s", m.Name, strings.TrimPrefix(m.err.Error(), m.Name+": "))
		case !recorded:
			s.problem("%s: not in the cluster yet; run `slipway up`", m.Name)
		default:
			s.checkHost(m)
		}
		if entry.PodCIDR.IsValid() {
			node := live.Nodes[entry.NodeName]
			if host.Node, host.Roles = entry.NodeName, entry.Roles; node != nil {
				host.Version = node.Status.NodeInfo.KubeletVersion
			}
			if ready, why := facts.NodeReady(node); !ready && live.Serving {
				s.problem("%s: not Ready: %s", m.Name, why)
			}
		}
		host.Ready = len(s.Problems) == before && (live.Serving || host.Node == "")
		s.Hosts = append(s.Hosts, host)
		if c.held(m.Name, m.Pool) != "" {
			s.Notes, s.Problems = append(s.Notes, s.Problems[before:]...), s.Problems[:before]
		}
	}
	slices.SortFunc(s.Hosts, func(a, b HostStatus) int { return strings.Compare(a.Name, b.Name) })
	if c := s.Certificate; c != nil && time.Until(c.Expires) < expiryWarning {
		fix := "`slipway up` renews it"
		if strings.HasPrefix(path.Base(c.Path), "named-") {
			fix = "put a new one under api.namedCertificates, and run `slipway up`"
		} else if c.CA {
			fix = "run `slipway certs rotate-ca`"
		}
		s.problem("%s: %s expires on %s; %s", c.Host, c.Path, c.Expires.Format(time.DateOnly), fix)
	}
}

func (s *Status) checkHost(m *Machine) {
	for _, name := range slices.Sorted(maps.Keys(m.Facts.Units)) {
		if u := m.Facts.Units[name]; u.Applied != "" && !u.Active {
			s.problem("%s: %s is not running; `slipway up` starts it", m.Name, name)
		}
	}
	if m.Facts.Units[facts.BackupUnit].Failed {
		s.problem("%s: its last scheduled backup failed; see `journalctl -u %s` there", m.Name, facts.BackupUnit)
	}
	if m.Facts.LastBackup.After(s.LastBackup) {
		s.LastBackup = m.Facts.LastBackup
	}
	for _, c := range m.certificates() {
		if s.Certificate == nil || c.Expires.Before(s.Certificate.Expires) {
			s.Certificate = &c
		}
	}
}

func (s *Status) addControlPlane(ctx context.Context, survey *survey, live facts.Cluster) {
	healthy := func(name, what, url string) bool {
		m := survey.find(name)
		if m == nil || m.Facts == nil {
			return false
		}
		err := rollout.Probe(ctx, m.Conn, url)
		if err != nil {
			s.problem("%s: %s is not healthy: %v", name, what, err)
		}
		return err == nil
	}
	for _, name := range survey.record.Keepers() {
		healthy(name, "kube-apiserver", fmt.Sprintf("https://127.0.0.1:%d/readyz", survey.record.APIPort))
	}
	if live.Etcd == nil {
		s.problem("etcd has no quorum")
	}
	hosts := map[uint64]string{}
	for name, id := range survey.record.Etcd.Members {
		hosts[id] = name
	}
	for _, m := range live.Etcd {
		if hosts[m.ID] == "" {
			s.problem("etcd member %x at %s is not in the record; `slipway up` finishes adding one of its own", m.ID, m.PeerURL)
		}
		s.Etcd = append(s.Etcd, MemberStatus{Name: m.Name, ID: fmt.Sprintf("%x", m.ID), Learner: m.Learner,
			Healthy: healthy(hosts[m.ID], "etcd", etcdHealth())})
	}
	slices.SortFunc(s.Etcd, func(a, b MemberStatus) int { return strings.Compare(a.Name, b.Name) })
}

func (s *Status) addServices(r *record.Record, live facts.Cluster) {
	if !live.Serving {
		return
	}
	for _, ref := range r.Objects {
		if facts.IsWorkload(ref.Kind) {
			w := facts.WorkloadOf(live.Objects[ref])
			s.Services = append(s.Services, ServiceStatus{Name: path.Join(ref.Namespace, ref.Name), Available: w.Available, Wanted: w.Wanted})
			if w.Available < w.Wanted {
				s.problem("%s has %d of %d replicas available", ref, w.Available, w.Wanted)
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
