package cli

import (
	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/plan"
)

func (a *app) patch() *cobra.Command {
	var reboot bool
	cmd := a.goalCommand("patch", "Drain each host in turn and update its packages", func() (decide.Goal, error) {
		return decide.Maintain{Maintenance: plan.Maintenance{Packages: true, Reboot: reboot}}, nil
	})
	cmd.Flags().BoolVar(&reboot, "reboot", false, "reboot each one afterwards")
	return a.limitFlag(cmd)
}

func (a *app) reboot() *cobra.Command {
	return a.limitFlag(a.goalCommand("reboot", "Drain each host in turn and reboot it", func() (decide.Goal, error) {
		return decide.Maintain{Maintenance: plan.Maintenance{Reboot: true}}, nil
	}))
}
