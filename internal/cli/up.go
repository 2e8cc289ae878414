package cli

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/spec"
	"slipway/internal/ui"
)

func (a *app) up() *cobra.Command {
	return a.upFlags(a.clusterFlags(&cobra.Command{
		Use:   "up",
		Short: "Make the cluster, or bring it back to what the spec says",
		Long: `Make the cluster, or bring it back to what the spec says.

It returns when every node is Ready and DNS answers. It asks before it deletes
anything or restarts part of a serving cluster. If it is interrupted, run it again.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			return a.runUp(cmd, cfg, cluster.Errand{})
		},
	}))
}

func (a *app) upFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().DurationVar(&a.options.DrainTimeout, "drain-timeout", 5*time.Minute, "how long a node's pods may take to leave")
	return a.verifyFlag(cmd)
}

func (a *app) verifyFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.options.Verify, "verify", false, "hash every installed program, not only those whose size or time changed")
	return cmd
}

func (a *app) bringUp(cmd *cobra.Command, cfg *spec.Config, errand cluster.Errand) (*cluster.Result, error) {
	a.options.Confirm = a.confirm(cmd.Context())
	c, err := a.openSpec(cfg, true)
	if err != nil {
		return nil, err
	}
	return c.Up(cmd.Context(), errand)
}

func (a *app) runUp(cmd *cobra.Command, cfg *spec.Config, errand cluster.Errand) error {
	result, err := a.bringUp(cmd, cfg, errand)
	if err != nil {
		return err
	}
	return a.print(result, func(w io.Writer) error { return ui.Result(w, result) })
}
