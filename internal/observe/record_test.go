package observe

import (
	"testing"

	"slipway/internal/fixture"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/world"
)

func TestOnlyTheControlPlaneSuppliesTheRecord(t *testing.T) {
	controlPlane, worker := []spec.Role{spec.ControlPlane}, []spec.Role{spec.Worker}
	holders := map[string]record.Host{"master-1": {Roles: controlPlane}, "master-2": {Roles: controlPlane}}
	// host has a record with a serial, or for 0 none. One without roles is of a pool that the spec has dropped.
	host := func(name string, roles []spec.Role, serial int64) *world.Machine {
		reported := fixture.Facts(name, fixture.Address(1))
		if serial > 0 {
			reported.Record = &record.Record{Name: "demo", UID: "ours", Serial: serial, Hosts: holders}
		}
		m := &world.Machine{Roles: roles, Leaving: roles == nil, Facts: world.Known(reported)}
		m.Name = name
		return m
	}
	type Machine = world.Machine
	for name, test := range map[string]struct {
		machines []*Machine
		want     string
	}{
		"newer on a worker": {[]*Machine{host("compute-1", worker, 9), host("master-1", controlPlane, 1)}, "master-1"},
		"only on a worker":  {[]*Machine{host("compute-1", worker, 9), host("master-1", controlPlane, 0)}, ""},
		"a leaving worker":  {[]*Machine{host("compute-1", nil, 9), host("master-1", controlPlane, 1)}, "master-1"},
		"a leaving holder":  {[]*Machine{host("master-1", controlPlane, 1), host("master-2", nil, 2)}, "master-2"},
		"a renamed pool":    {[]*Machine{host("api-1", controlPlane, 0), host("master-1", nil, 1)}, "master-1"},
	} {
		observer := &Observer{Spec: fixture.Spec(t, []string{"master-1"})}
		l := &look{Observer: observer, World: &world.World{Machines: test.machines}}
		if err := l.chooseRecord(); err != nil || l.storedOn != test.want {
			t.Errorf("%s: the record is from %q, want %q; %v", name, l.storedOn, test.want, err)
		}
		if _, unknown := l.judgeRecord().Get(); (unknown != nil) != (test.want == "") {
			t.Errorf("%s: a record that is not believed must be unknown, and not absent; got %v", name, unknown)
		}
	}
}
