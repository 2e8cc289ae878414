package cli

import (
	"io"

	"github.com/spf13/cobra"

	"slipway/internal/ui"
)

func (a *app) history() *cobra.Command {
	return a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "history",
		Short: "Show who changed the cluster, when, and how",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(false)
			if err != nil {
				return err
			}
			runs, err := c.History(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(runs, func(w io.Writer) error { return ui.History(w, runs) })
		},
	}))
}
