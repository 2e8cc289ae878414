package cli

import (
	"io"

	"github.com/spf13/cobra"

	"slipway/internal/ui"
)

func (a *app) status() *cobra.Command {
	var deep bool
	cmd := a.clusterFlags(&cobra.Command{
		Use:   "status",
		Short: "Show how the cluster is doing; exit 1 if anything is unwell",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(true)
			if err != nil {
				return err
			}
			c.Limit = c.HostNames(cmd.Context(), c.Limit)
			status, err := c.Status(cmd.Context(), deep)
			if err != nil {
				return err
			}
			if err := a.print(status, func(w io.Writer) error { return ui.Status(w, status) }); err != nil || status.Healthy {
				return err
			}
			return exitCode(1)
		},
	})
	cmd.Flags().BoolVar(&deep, "deep", false, "prove it with short-lived pods: every node to every other, DNS, a Service, the router")
	return a.limitFlag(cmd)
}
