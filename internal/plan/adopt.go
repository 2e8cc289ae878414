package plan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// TakeOver puts Slipway's units in the place of all that kubeadm runs on a host, on the same data.
// If any of them fails, the host is handed back.
type TakeOver struct {
	// Put has all of the host's files but for StaticPods, which stay where they are and only become Slipway's.
	Put        Put
	StaticPods []string
	// Tiers are in the order in which they start.
	Tiers  []RunUnits
	Images []string
	Gate   HandoverGate
	// APIPort is where kubeadm's API server listens.
	APIPort int
}

// A HandoverGate holds a host until every other member of etcd, and every other API server, answers a request.
// The usual gates ask health ports, which another installer's servers may not have.
type HandoverGate struct {
	Etcd, API []*topology.Host
	// Resumes is set for a host whose servers an earlier run may have stopped.
	Resumes bool
}

// RecordAdoption notes in the record which way the hosts are going, or that all have arrived.
type RecordAdoption struct{ Stage record.AdoptionStage }

func (TakeOver) String() string       { return "take over from kubeadm" }
func (RecordAdoption) String() string { return "record the adoption" }

// Units returns all that the host is to run.
func (a TakeOver) Units() (units []UnitStep) {
	for _, tier := range a.Tiers {
		units = append(units, tier.Units...)
	}
	return units
}

// Adopt returns the operations that take kubeadm's hosts over, one at a time. Nothing stops before the keys are in
// the record, every host has its programs, and there is a backup. What the spec asks beyond that is the next plan's.
func Adopt(in Input) (*Plan, error) {
	p := &planner{Input: in}
	p.SkipServices, p.Partial = true, p.Live.Etcd == nil || !p.Live.Serving
	hosts := p.stillKubeadms()
	if p.Partial && len(hosts) == 0 {
		return nil, errors.New("etcd or the API is down, and no takeover was cut short: " +
			"bring kubeadm's control plane back, and run this again")
	}
	stored, err := p.storeRecord()
	if err != nil {
		return nil, err
	}
	if stored != nil {
		p.add(stored)
	}
	if p.Stored == nil {
		stored.Changes = []Change{{Verb: Create, What: "the record", Why: "with the cluster's own CAs and keys"}}
	}
	p.noteSkipped()
	last := p.all(stored, p.stagePrograms(hosts, stored))
	if !p.Partial {
		last = p.backUpBeforeAdoption(last)
		last = p.all(last, p.applyObjects(desired.Service{Name: desired.Access}, last))
	}
	for _, hp := range p.hosts {
		last = p.add(p.takeOver(hp), last)
	}
	isKubeadms := func(h *topology.Host) bool { return h.Facts == nil || h.Facts.Takeover != facts.TakenOver }
	isLeftOut := func(h *topology.Host) bool { return isKubeadms(h) && !slices.Contains(hosts, h) }
	if !slices.ContainsFunc(p.Hosts, isLeftOut) {
		changes := []Change{{Verb: Update, What: "the record", Why: "`down` then refuses this cluster"}}
		p.add(&Op{Action: RecordAdoption{record.Adopted}, Effect: Adds, Changes: changes}, last)
	}
	return &p.Plan, nil
}

// stillKubeadms returns the hosts to take over now: one that was cut short, then etcd and the control plane, then
// the workers. While etcd or the API is down, that is only the first kind, which may be the cause.
func (p *planner) stillKubeadms() []*topology.Host {
	hosts := slices.DeleteFunc(p.inPlay(), func(h *topology.Host) bool {
		return h.Facts.Takeover == facts.TakenOver || p.Partial && h.Facts.Takeover == facts.NotTakenOver
	})
	isEtcd := func(h *topology.Host) bool { return h.Is(spec.Etcd) }
	sortForHandover(hosts, isEtcd)
	return hosts
}

// sortForHandover puts a host that was cut short first, then those that go early, then the control plane.
func sortForHandover(hosts []*topology.Host, goesEarly func(*topology.Host) bool) {
	rank := func(h *topology.Host) int {
		switch {
		case h.Facts.Takeover == facts.PartlyTakenOver:
			return 0
		case goesEarly(h):
			return 1
		case h.Is(spec.ControlPlane):
			return 2
		}
		return 3
	}
	slices.SortStableFunc(hosts, func(a, b *topology.Host) int { return rank(a) - rank(b) })
}

// stagePrograms gives all hosts at once what no program of kubeadm's reads. Their files wait for their turn.
func (p *planner) stagePrograms(hosts []*topology.Host, stored *Op) *Op {
	prepared := map[*topology.Host]*Op{}
	for _, h := range hosts {
		prepared[h] = stored
	}
	p.hooks(p.Spec, spec.BeforeInstall, p.Desired, hosts, prepared)
	var staged []*Op
	for _, h := range hosts {
		hp := &hostPlan{Host: h, want: p.Desired.Hosts[h.Name], tiers: map[desired.Tier]*tierPlan{}}
		if hp.first.Stamp = h.Facts.Stamp == nil; hp.first.Stamp {
			hp.firstChanges = []Change{{Verb: Create, What: layout.Stamp}}
		}
		hp.diffPrograms()
		last := p.all(prepared[h], p.installPackages(hp, prepared[h]))
		if len(hp.firstChanges) > 0 {
			last = p.add(&Op{Host: h, Action: hp.first, Effect: Adds, Changes: hp.firstChanges}, last)
		}
		p.hosts, staged = append(p.hosts, hp), append(staged, last)
	}
	return p.all(staged...)
}

// backUpBeforeAdoption takes one for as long as the whole cluster is kubeadm's.
func (p *planner) backUpBeforeAdoption(needs *Op) *Op {
	hasBegun := func(h *topology.Host) bool { return h.Facts.Takeover != facts.NotTakenOver }
	if slices.ContainsFunc(answering(p.Hosts), hasBegun) {
		return needs
	}
	changes := []Change{{Verb: Create, What: "a backup in " + layout.Backups, Why: "before anything stops"}}
	keeper := answering(p.With(spec.ControlPlane))[0]
	return p.add(&Op{Host: keeper, Action: TakeBackup{"adoption"}, Effect: Adds, Changes: changes}, needs)
}

func (p *planner) takeOver(hp *hostPlan) *Op {
	action := TakeOver{Gate: p.handoverGate(hp.Host), APIPort: p.Spec.API.Port}
	for _, f := range hp.want.Files {
		// A kubelet restarts a static pod whose manifest is replaced, even by the same text.
		if path.Dir(f.Path) == layout.StaticPodDir {
			action.StaticPods = append(action.StaticPods, f.Path)
		} else {
			action.Put.Files = append(action.Put.Files, f)
		}
	}
	for _, s := range hp.want.Software {
		if s.Image != "" {
			action.Images = append(action.Images, path.Join(desired.SoftwareDir(s), s.Files[0].Name))
		}
	}
	changes := []Change{{
		Verb: Update, What: fmt.Sprintf("%d files", len(action.Put.Files)),
		Why: "those that they replace are kept in " + layout.Originals,
	}}
	for _, u := range hp.want.Units {
		t := hp.tier(u.Tier)
		t.Units = append(t.Units, UnitStep{Unit: u, Verb: Restart})
		if why, replaces := replacedUnits[u.Name]; replaces {
			changes = append(changes, Change{Verb: Restart, What: u.Name, Why: why})
		} else {
			changes = append(changes, Change{Verb: Start, What: u.Name})
		}
	}
	for _, tier := range slices.Sorted(maps.Keys(hp.tiers)) {
		action.Tiers = append(action.Tiers, hp.tiers[tier].RunUnits)
	}
	return &Op{Host: hp.Host, Action: action, Effect: Disrupts, Changes: changes}
}

// replacedUnits says, of each unit that takes another's place, what stays.
var replacedUnits = map[string]string{
	release.Etcd:                  "as Slipway's unit, with the same data and member",
	release.KubeAPIServer:         "as a unit, in place of its static pod",
	release.KubeControllerManager: "as a unit, in place of its static pod",
	release.KubeScheduler:         "as a unit, in place of its static pod",
	release.Containerd:            "as Slipway's unit; its containers run on",
	release.Kubelet:               "as Slipway's unit; its pods run on",
}

func (p *planner) handoverGate(h *topology.Host) HandoverGate {
	others := func(role spec.Role) []*topology.Host {
		if !h.Is(role) {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(p.With(role)), func(peer *topology.Host) bool { return peer == h })
	}
	return HandoverGate{
		Etcd: others(spec.Etcd), API: others(spec.ControlPlane), Resumes: h.Facts.Takeover == facts.PartlyTakenOver,
	}
}
