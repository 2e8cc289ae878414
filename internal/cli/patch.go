package cli

import (
	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/plan"
)

func (a *app) patch() *cobra.Command {
	var reboot bool
	cmd := a.errandCommand("patch", "Drain each host in turn and update its packages", func() (cluster.Errand, error) {
		return cluster.Errand{Maintenance: plan.Maintenance{Packages: true, Reboot: reboot}}, nil
	})
	cmd.Flags().BoolVar(&reboot, "reboot", false, "reboot each one afterwards")
	return a.limitFlag(cmd)
}

func (a *app) reboot() *cobra.Command {
	return a.limitFlag(a.errandCommand("reboot", "Drain each host in turn and reboot it", func() (cluster.Errand, error) {
		return cluster.Errand{Maintenance: plan.Maintenance{Reboot: true}}, nil
	}))
}
