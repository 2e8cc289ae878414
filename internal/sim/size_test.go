package sim

import (
	"strings"
	"testing"

	"slipway/internal/desired"
)

const largerQuota = "--quota-backend-bytes=4294967296"

func (c *cluster) etcdHas(flag string) bool {
	return strings.Contains(string(c.machines["master-1"].Files[desired.UnitPath("etcd")].Content), flag)
}

func TestGrowingRestartsNothingAndAnUpgradeBringsTheHigherLimits(t *testing.T) {
	scenario(t, false, map[string]int{"master": 3, "compute": 2}, func(t *testing.T, c *cluster) {
		c.scale("compute", 97)
		// A run that would ask anything fails.
		c.do(declined(up())).succeeds(t)
		if c.etcdHas(largerQuota) {
			t.Error("etcd has a new quota, although it was not to restart")
		}

		c.set("version", `kubernetes: {version: "1.34"}`)
		c.do(up()).succeeds(t)
		if !c.etcdHas(largerQuota) {
			t.Error("the upgrade has not raised etcd's quota")
		}

		c.scale("compute", 96)
		c.do(up()).succeeds(t)
		if !c.etcdHas(largerQuota) {
			t.Error("etcd's quota has fallen, perhaps below the size of its data")
		}
	})
}

func TestALargeClusterBeginsWithTheHigherLimits(t *testing.T) {
	scenario(t, false, map[string]int{"master": 1, "compute": 99}, func(t *testing.T, c *cluster) {
		if !c.etcdHas(largerQuota) {
			t.Error("etcd has its default quota")
		}
	})
}
