package plan_test

import (
	"slices"
	"testing"

	"slipway/internal/record"
	"slipway/internal/release"
)

func TestAnotherMinorOfEtcdBeginsAnUpgrade(t *testing.T) {
	w := newWorld(t, 1, map[string]int{"master": 3})
	w.up()
	for version, want := range map[string]string{"3.6.99": "", "3.7.1": "etcd-3.7.1"} {
		in := w.last
		in.Record = in.Record.Clone()
		isEtcd := func(s record.Software) bool { return s.Component == release.Etcd }
		in.Record.Software[slices.IndexFunc(in.Record.Software, isEtcd)].Version = version
		if got := in.BeginningUpgrade(); got != want {
			t.Errorf("a move to etcd %s begins the upgrade %q, want %q", version, got, want)
		}
	}
}
