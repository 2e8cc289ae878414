package preflight_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"slipway/internal/distro"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/layout"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/topology"
)

// The machines of a scene, by index.
const (
	worker = iota
	master
)

type scene struct{ preflight.Input }

func newScene(t *testing.T, formed bool) *scene {
	cfg := fixture.Spec(t, []string{"compute-1", "master-1", "master-2", "master-3"}, `kubernetes: {version: "1.34"}`)
	s := &scene{preflight.Input{Unreachable: map[string]error{}, Input: fixture.Input(cfg)}}
	if !formed {
		return s
	}
	c, err := topology.Build(s.Input.Input)
	if err != nil {
		t.Fatal(err)
	}
	s.Recorded = map[string]record.Host{}
	s.Record = &record.Record{UID: "ours", Name: "demo", Kubernetes: "1.34.1", APIPort: s.Spec.API.Port, Network: record.NetworkOf(s.Spec.Kubernetes),
		Hosts: s.Recorded, Etcd: record.Etcd{Members: map[string]uint64{"master-1": 1}}}
	for _, h := range c.Hosts {
		s.Recorded[h.Name], h.Facts.Stamp = h.Entry(), &record.Stamp{UID: "ours", Cluster: "demo", Host: h.Name}
	}
	return s
}

func (s *scene) silence(i int) {
	m := &s.Machines[i]
	m.Facts, s.Unreachable[m.Name] = nil, &remote.UnreachableError{Host: m.Name, Err: errors.New("timeout")}
}

func (s *scene) stamp(cluster, uid, host string) {
	s.Machines[worker].Facts.Stamp = &record.Stamp{UID: uid, Cluster: cluster, Host: host}
}

func (s *scene) runs(i int, unit, version string) {
	s.Machines[i].Facts.Files[layout.UnitDir+"/"+unit+".service"] = facts.File{Content: []byte("ExecStart=" + layout.SoftwareDir + "/" + unit + "/" + version + "-0123456789ab/" + unit)}
}

func (s *scene) runsOn(id, version string) {
	s.Machines[worker].Facts.OS.Distribution = distro.Find(id, "", version)
}

func (s *scene) lacksModule() {
	h := s.Machines[worker].Facts
	h.MissingModules, h.Programs[distro.Modules] = []string{"br_netfilter"}, false
}

func (s *scene) check() error {
	s.Topology, s.Misplaced = topology.Build(s.Input.Input)
	return preflight.Check(s.Input)
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		name   string
		formed bool
		edit   func(*scene)
		want   string
	}{
		{"empty hosts", false, func(*scene) {}, ""},
		{"RHEL 8", false, func(s *scene) { s.runsOn("rhel", "8.10") }, "its HAProxy is older than 2.2"},
		{"a member on RHEL 8", true, func(s *scene) { s.runsOn("rhel", "8.10") }, ""},
		{"an unknown system", false, func(s *scene) { s.runsOn("alpine", "3.22") }, "does not know its packages"},
		{"modules in a package", false, func(s *scene) { s.runsOn("rhel", "10.0"); s.lacksModule() }, ""},
		{"modules in no package", false, (*scene).lacksModule, "lacks the modules br_netfilter"},
		{"a kernel that was uninstalled", false, func(s *scene) {
			s.runsOn("rhel", "10.0")
			s.lacksModule()
			s.Machines[worker].Facts.KernelUninstalled = true
		}, "reboot it"},
		{"no default route", false, func(s *scene) { s.Machines[worker].Facts.DefaultLink = "" }, "no default route"},
		{"a default route in another table", false, func(s *scene) {
			s.Machines[worker].Facts.DefaultLink, s.Machines[worker].Facts.OtherDefaultRoute = "", true
		}, ""},
		{"fapolicyd", false, func(s *scene) {
			s.Machines[worker].Facts.Units["fapolicyd"] = facts.Unit{Active: true}
		}, "disable --now fapolicyd"},
		{"a small /opt", false, func(s *scene) {
			s.Machines[worker].Facts.Mounts = map[string]facts.Mount{layout.SoftwareDir: {Point: "/opt", Free: 5 << 20}}
		}, "5 MiB free on /opt"},
		{"a silent worker", false, func(s *scene) { s.silence(worker) }, ""},
		{"unreachable is not empty", false, func(s *scene) { s.silence(master) }, "master-1 may hold this cluster already"},
		{"a silent member", true, func(s *scene) { s.silence(master) }, ""},
		{"a silent founder", true, func(s *scene) { s.silence(master); s.Record.Etcd.Members = nil }, "master-1 cannot join"},
		{"a silent newcomer", true, func(s *scene) { s.silence(master); delete(s.Recorded, "master-1") }, "master-1 cannot join"},
		{"a refused login", true, func(s *scene) {
			s.silence(worker)
			s.Unreachable["compute-1"] = errors.New("compute-1: wrong key")
		}, "wrong key"},
		{"a damaged only record", false, func(s *scene) { s.Machines[master].Facts.RecordDamaged = true }, "no other host has a copy"},
		{"a damaged copy", true, func(s *scene) { s.Machines[master].Facts.RecordDamaged = true }, ""},
		{"a worker without its control plane", false, func(s *scene) { s.stamp("demo", "ours", "compute-1") }, "no control-plane host in the spec has"},
		{"another cluster's host", false, func(s *scene) { s.stamp("other", "theirs", "compute-1") }, "belongs to another cluster"},
		{"a namesake's host", true, func(s *scene) { s.stamp("demo", "theirs", "compute-1") }, "UID theirs"},
		{"a renamed host", true, func(s *scene) { s.stamp("demo", "ours", "old") }, "knows this machine as old"},
		{"another pod range", true, func(s *scene) { s.Record.Network.PodCIDR = netip.MustParsePrefix("10.1.0.0/16") }, "kubernetes.podCIDR is 10.1.0.0/16"},
		{"another port", true, func(s *scene) { s.Record.APIPort = 443 }, "api.port is 443"},
		{"an upgrade", true, func(s *scene) { s.runs(master, "kube-apiserver", "1.33.9") }, ""},
		{"a skipped version", true, func(s *scene) { s.runs(master, "kube-apiserver", "1.32.9") }, "one minor version at a time"},
		{"a worker left two versions behind", true, func(s *scene) { s.runs(worker, "kubelet", "1.32.9") }, "1.32.9 on compute-1"},
		{"an upgrade that was rolled back", true, func(s *scene) { s.Record.Kubernetes = "1.35.0"; s.runs(master, "kube-apiserver", "1.34.3") }, ""},
		{"no version", true, func(s *scene) {
			s.Spec.Kubernetes.Version = ""
			s.runs(master, "kube-apiserver", "1.35.0")
		}, ""},
		{"a downgrade", true, func(s *scene) { s.runs(master, "kube-apiserver", "1.35.0") }, "only forward"},
	} {
		s := newScene(t, c.formed)
		c.edit(s)
		if err := s.check(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestAllProblemsComeAtOnce(t *testing.T) {
	s := newScene(t, true)
	s.silence(worker)
	s.Machines[master].Facts.Stamp.UID = "theirs"
	s.Machines[master+1].Facts.Addresses = nil
	s.Record.APIPort = 443
	err := s.check()
	if failed, ok := errors.AsType[*preflight.Error](err); !ok || len(failed.Problems) != 4 {
		t.Errorf("want four problems, got %v", err)
	}
}
