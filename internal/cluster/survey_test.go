package cluster

import (
	"testing"

	"slipway/internal/fixture"
	"slipway/internal/record"
	"slipway/internal/spec"
)

func TestOnlyTheControlPlaneSuppliesTheRecord(t *testing.T) {
	controlPlane, worker := []spec.Role{spec.ControlPlane}, []spec.Role{spec.Worker}
	holders := map[string]record.Host{"master-1": {Roles: controlPlane}, "master-2": {Roles: controlPlane}}
	// host has a record with a serial, or for 0 none. One without roles is of a pool that the spec has dropped.
	host := func(name string, roles []spec.Role, serial int64) *Machine {
		m := &Machine{Machine: fixture.Machine(name, fixture.Address(1)), Roles: roles}
		m.Leaving = roles == nil
		if serial > 0 {
			m.Facts.Record = &record.Record{Name: "demo", UID: "ours", Serial: serial, Hosts: holders}
		}
		return m
	}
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
		c := &Cluster{spec: fixture.Spec(t, []string{"master-1"})}
		s := &survey{fleet: &fleet{machines: test.machines}}
		if err := c.chooseRecord(s); err != nil || s.recordFrom != test.want {
			t.Errorf("%s: the record is from %q, want %q; %v", name, s.recordFrom, test.want, err)
		}
	}
}
