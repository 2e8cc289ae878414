package cli

import (
	"github.com/spf13/cobra"

	"slipway/internal/cluster"
)

func (a *app) down() *cobra.Command {
	return a.limitFlag(a.lockFlag(a.clusterFlags(&cobra.Command{
		Use:   "down",
		Short: "Destroy the cluster and its data",
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.options.Confirm = a.confirm(cmd.Context())
			c, err := a.open(true)
			if err != nil {
				return err
			}
			return a.takeDown(cmd, c)
		},
	})))
}

func (a *app) takeDown(cmd *cobra.Command, c *cluster.Cluster) error {
	existed, err := c.Down(cmd.Context())
	if err != nil {
		return err
	}
	result := struct {
		Name    string `json:"name"`
		Existed bool   `json:"existed"`
	}{c.Name(), existed}
	if !existed {
		return a.print(result, printf("There is no cluster %s: nothing to remove.\n", result.Name))
	}
	return a.print(result, printf("Cluster %s is gone.\n", result.Name))
}
