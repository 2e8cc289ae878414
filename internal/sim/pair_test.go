package sim

import (
	"fmt"
	"testing"

	"slipway/internal/decide"
	"slipway/internal/plan"
)

// withTwoAPIServers runs a test on each kind of machine, in a cluster whose lock needs both control-plane hosts.
func withTwoAPIServers(t *testing.T, test func(*testing.T, *cluster)) {
	for _, onProvider := range []bool{false, true} {
		t.Run(fmt.Sprint("provider=", onProvider), func(t *testing.T) {
			scenario(t, onProvider, map[string]int{"api": 2, "store": 3, "compute": 1}, test)
		})
	}
}

func TestADeadOneOfTwoControlPlaneHostsIsReplaced(t *testing.T) {
	for _, name := range []string{"api-1", "api-2"} {
		t.Run(name, func(t *testing.T) {
			withTwoAPIServers(t, func(t *testing.T, c *cluster) {
				dead := c.machines[name]
				blockSSH(c, dead)
				c.do(up()).failsWith(t, "slipway node replace").changedNothing(t)
				c.do(command{name: "node remove", goal: decide.Remove{Host: "compute-1"}}).
					failsWith(t, "cannot lock").changedNothing(t)
				c.scale("api", 1)
				if name == "api-1" && !c.checkout.onProvider {
					c.edit(func(k *checkout) { k.hosts = append(without(k.hosts, []string{name}), "api-2") })
				}
				saved := func() error { return nil }
				c.do(command{name: "node remove", goal: decide.Remove{Host: name}, saveSpec: saved}).succeeds(t)
				if holders := c.newestRecord().Holders(); len(holders) != 1 || holders[0] == name {
					t.Errorf("the record's holders are %q", holders)
				}
				c.scale("api", 2)
			})
		})
	}
}

func TestTheLockOutlivesTheRebootOfEachOfTwoControlPlaneHosts(t *testing.T) {
	withTwoAPIServers(t, func(t *testing.T, c *cluster) {
		c.do(command{name: "reboot", goal: decide.Maintain{Maintenance: plan.Maintenance{Reboot: true}}}).succeeds(t)
	})
}
