package decide_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/decide"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/kubeadm"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// An adoption is a cluster of kubeadm's, the spec that `adopt` prints for it, and any record that it has by now.
type adoption struct {
	t       *testing.T
	survey  *kubeadm.Survey
	printed []byte
	stored  *record.Record
	// silent names a host that does not answer.
	silent  string
	apiDown bool
}

func newAdoption(t *testing.T) *adoption {
	a := &adoption{t: t, survey: fixture.Kubeadm(t, "compute-1", "compute-2", "master-1", "master-2", "master-3")}
	var err error
	if a.printed, err = kubeadm.Read(*a.survey).Spec(kubeadm.Logins{Cluster: "site"}); err != nil {
		t.Fatal(err)
	}
	return a
}

func (a *adoption) world(cfg *spec.Config) *world.World {
	w := &world.World{Now: time.Now(), Record: world.Known(a.stored), Kubeadm: world.Known(a.survey)}
	w.Etcd = world.Known(a.survey.EtcdMembers)
	w.API = world.Known(facts.API{Serving: !a.apiDown, Nodes: a.survey.Nodes})
	for _, h := range a.survey.Hosts {
		entry := cfg.Hosts[h.Name]
		m := &world.Machine{UserProvided: new(record.Login), Roles: cfg.Pools[entry.Pool].Roles}
		m.Facts = world.Known(h.Facts)
		m.Name, m.Pool, m.State, m.Address = h.Name, entry.Pool, provider.Running, entry.Address
		if h.Name == a.silent {
			m.Facts = world.Unknown[*facts.Host](&remote.UnreachableError{Host: h.Name, Err: errors.New("no route")})
		}
		w.Machines = append(w.Machines, m)
	}
	return w
}

func (a *adoption) decide(goal decide.Goal, sets ...string) (*decide.Decision, error) {
	a.t.Helper()
	cfg, err := spec.Load([]spec.Input{{Name: "cluster.yaml", Data: a.printed}}, sets)
	if err != nil {
		a.t.Fatal(err)
	}
	intent := &decide.Intent{Spec: cfg, Adopt: true, NewUID: "uid", NewTokenKey: pki.ECDSAKey}
	for catalog := (decide.Catalog{Fetched: artifact.Set{}}); ; {
		d, err := decide.Plan(a.world(cfg), intent, goal, catalog)
		missing, misses := errors.AsType[*decide.MissingSoftware](err)
		if !misses {
			return d, err
		}
		for _, ref := range missing.Refs {
			version := missing.Release.Version(ref.Component)
			files := []artifact.File{{Name: ref.Component}}
			catalog.Fetched[ref] = artifact.Artifact{
				Component: ref.Component, Arch: ref.Arch, Version: version, Files: files,
			}
		}
	}
}

func (a *adoption) plan(goal decide.Goal, sets ...string) *decide.Decision {
	a.t.Helper()
	d, err := a.decide(goal, sets...)
	if err != nil {
		a.t.Fatal(err)
	}
	return d
}

func (a *adoption) wantRefusal(want string, goal decide.Goal, sets ...string) {
	a.t.Helper()
	if _, err := a.decide(goal, sets...); err == nil || !strings.Contains(err.Error(), want) {
		a.t.Errorf("with %q: got the error %v; want one with %q", sets, err, want)
	}
}

// begin stores the first plan's record, and takes some hosts so far.
func (a *adoption) begin(states map[string]facts.Takeover) {
	a.stored = a.plan(decide.Converge{}).Ops[0].Action.(plan.StoreRecord).Record
	for _, h := range a.survey.Hosts {
		h.Facts.Record, h.Facts.Takeover = a.stored, states[h.Name]
	}
}

// wantTurns checks the operations that stop something or lead up to that, and that each waits for the one before.
func wantTurns(t *testing.T, d *decide.Decision, want string) {
	t.Helper()
	var turns []string
	var last *plan.Op
	for _, op := range d.Ops {
		switch op.Action.(type) {
		case plan.TakeBackup, plan.TakeOver, plan.HandBack, plan.RecordAdoption:
			if last != nil && !needs(op, last) {
				t.Errorf("%s: %s does not wait for %s: %s", op.Subject(), op.Action, last.Subject(), last.Action)
			}
			turns, last = append(turns, strings.TrimPrefix(fmt.Sprintf("%T:%s", op.Action, op.Subject()), "plan.")), op
		}
	}
	if got := strings.Join(turns, " "); got != want {
		t.Errorf("the turns are\n%s; want\n%s", got, want)
	}
}

func needs(op, earlier *plan.Op) bool {
	return op == earlier || slices.ContainsFunc(op.Needs, func(needed *plan.Op) bool { return needs(needed, earlier) })
}

func TestAnAdoptionKeepsKeysVersionsAndRanges(t *testing.T) {
	a := newAdoption(t)
	d := a.plan(decide.Converge{})
	wantTurns(t, d, "TakeBackup:master-1 TakeOver:master-1 TakeOver:master-2 TakeOver:master-3 "+
		"TakeOver:compute-1 TakeOver:compute-2 RecordAdoption:cluster")
	for _, op := range d.Ops {
		if put, isPut := op.Action.(plan.Put); isPut && len(put.Files) > 0 {
			t.Errorf("%s gets files before its turn", op.Subject())
		}
	}
	stored := d.Ops[0].Action.(plan.StoreRecord).Record
	got := fmt.Sprint(stored.Protected, stored.Etcd.Members, stored.Hosts["compute-2"].PodCIDR, len(stored.Objects) > 0)
	if got != "true map[master-1:102 master-2:103 master-3:104] 10.200.2.0/24 true" {
		t.Errorf("the record has %s", got)
	}
	files := map[string]string{}
	for _, f := range d.Desired.Hosts["master-2"].Files {
		files[f.Path] = string(f.Content)
	}
	for path, want := range map[string]string{
		"/etc/kubernetes/pki/ca.crt":      string(a.survey.Hosts[0].Files["/etc/kubernetes/pki/ca.crt"].Content),
		"/etc/kubernetes/pki/sa.pub":      string(a.survey.Hosts[2].Files["/etc/kubernetes/pki/sa.pub"].Content),
		"/etc/kubernetes/encryption.yaml": "providers:\n      - {\"identity\":{}}\n",
		desired.UnitPath("etcd"):          "/etcd/3.5.21-/etcd",
		desired.UnitPath("containerd"):    "/containerd/2.0.5-/containerd",
		desired.UnitPath("kubelet"):       "/kubelet/1.34.3-/kubelet",
	} {
		if !strings.Contains(files[path], want) {
			t.Errorf("%s lacks %q:\n%s", path, want, files[path])
		}
	}
	if !strings.Contains(files[desired.UnitPath("etcd")], "--experimental-watch-progress-notify-interval") {
		t.Error("etcd 3.5 gets a flag by the name that it has in 3.6")
	}
	if strings.Contains(files[desired.UnitPath("kube-apiserver")], "kubelet-certificate-authority") {
		t.Error("the API server would refuse the kubelets that are still kubeadm's")
	}
}

func TestAnAdoptionRefusesASpecThatLosesSomething(t *testing.T) {
	a := newAdoption(t)
	for set, want := range map[string]string{
		"kubernetes.version=1.35":                      "an adoption changes no version",
		"kubernetes.serviceCIDR=10.97.0.0/16":          "kubernetes.serviceCIDR is 10.96.0.0/12",
		"kubernetes.coreDNS=true":                      "its own pod network, kube-proxy and DNS",
		"api.publicName=new.example.com":               "the API answers to api.example.com now",
		"api.serviceAccountIssuer=https://example.com": "after the adoption",
		"hosts.compute-1.nodeName=other":               "its Node is named compute-1",
		"pools.worker.roles=[control-plane]":           "it has the roles [worker] now",
	} {
		a.wantRefusal(want, decide.Converge{}, set)
	}
	a.printed = regexp.MustCompile(`(?m)^ +enable-bootstrap-token-auth: .*\n`).ReplaceAll(a.printed, nil)
	const lacking = "master-1, master-2, master-3: it has settings.apiServer.flags.enable-bootstrap-token-auth"
	a.wantRefusal(lacking, decide.Converge{})
}

func TestAnAdoptionCarriesOnWhereItWasCutShort(t *testing.T) {
	a := newAdoption(t)
	a.begin(map[string]facts.Takeover{"master-1": facts.TakenOver, "master-3": facts.PartlyTakenOver})
	wantTurns(t, a.plan(decide.Converge{}),
		"TakeOver:master-3 TakeOver:master-2 TakeOver:compute-1 TakeOver:compute-2 RecordAdoption:cluster")
	a.wantRefusal("the adoption of this cluster has not finished", decide.RotateCA{})
	a.wantRefusal("the adoption of this cluster has not finished", decide.Defragment{})
	wantTurns(t, a.plan(decide.Unadopt{}), "RecordAdoption:cluster HandBack:master-3 HandBack:master-1")

	a.silent = "compute-1"
	wantTurns(t, a.plan(decide.Converge{}), "TakeOver:master-3 TakeOver:master-2 TakeOver:compute-2")
	a.wantRefusal("every host must answer", decide.Unadopt{})

	a.silent, a.apiDown = "", true
	wantTurns(t, a.plan(decide.Converge{}), "TakeOver:master-3")
	a.survey.Hosts[4].Facts.Takeover = facts.NotTakenOver
	a.wantRefusal("bring kubeadm's control plane back", decide.Converge{})
}

func TestAnAdoptionIsUndoneOnlyWhileKubeadmsFilesFit(t *testing.T) {
	a := newAdoption(t)
	a.begin(nil)
	a.stored.Adoption = a.stored.Adoption.At(record.Adopted)
	for _, h := range a.survey.Hosts {
		h.Facts.Takeover = facts.TakenOver
	}
	wantTurns(t, a.plan(decide.Unadopt{}), "RecordAdoption:cluster HandBack:compute-1 HandBack:compute-2 "+
		"HandBack:master-1 HandBack:master-2 HandBack:master-3")

	worker := a.survey.Hosts[1].Facts
	const unit = "ExecStart=/opt/slipway/kubelet/1.34.5-0/kubelet"
	worker.Files[desired.UnitPath("kubelet")] = facts.File{Content: []byte(unit)}
	a.wantRefusal("compute-2 has moved from kubelet 1.34.3 to 1.34.5", decide.Unadopt{})
	worker.Takeover = facts.NotTakenOver
	a.wantRefusal("compute-2 has come since the adoption", decide.Unadopt{})
	a.stored.Keys, _ = pki.AdvanceEncryption(a.stored.Keys)
	a.wantRefusal("a key has been replaced", decide.Unadopt{})
}
