//go:build e2e

package e2e

import "testing"

// Many kubespray inventories have this shape. The lock takes both control-plane hosts, which each step here strains.
func TestOperationsTwoControlPlaneHosts(t *testing.T) {
	c := newSite(t).cluster(t, "pair", `provider: {local: {}}
pools:
  master: {roles: [control-plane, etcd], count: 2}
  compute: {roles: [etcd, worker], count: 1}
`)
	c.up(t)
	w := c.startWriter(t, "write")
	c.slipway(t, "reboot", "--yes", "--limit", "master").ok(t)
	wantVoters(t, c)

	dead := c.host(t, "master-2")
	before := storedKeys(t, dead)
	dead.runc(t, "pause", dead.name).ok(t)
	c.slipway(t, "up", "--yes").fails(t, "cannot lock the cluster", "master-2", "slipway node replace")
	c.slipway(t, "node", "replace", "master-2", "--yes").ok(t)
	c.wantReady(t, 3)
	wantVoters(t, c)
	wantOneCA(t, c, before)
	w.wantNoLoss(t, c)
}
