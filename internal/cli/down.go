package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/inputs"
	"slipway/internal/spec"
)

func (a *app) down() *cobra.Command {
	return a.limitFlag(a.lockFlag(a.clusterFlags(&cobra.Command{
		Use:   "down",
		Short: "Destroy the cluster and its data",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.open(true); err != nil {
				return err
			}
			return a.takeDown(cmd)
		},
	})))
}

// takeDown destroys the open cluster. Of the spec's files it reads only the hooks that it runs.
func (a *app) takeDown(cmd *cobra.Command) (err error) {
	if a.intent.Files.HookFiles, err = inputs.ReadHooks(a.site.Spec, spec.BeforeRemove); err != nil {
		return err
	}
	outcome, err := a.engine(cmd).Run(cmd.Context(), decide.Destroy{})
	if err != nil {
		return err
	}
	if missed := outcome.Last.Unreachable.Join(); missed != nil {
		return fmt.Errorf("%w\nthese hosts were not cleaned; run `slipway down` again when they answer", missed)
	}
	a.site.State.Remove()
	result := struct {
		Name    string `json:"name"`
		Existed bool   `json:"existed"`
	}{a.site.Spec.Name, outcome.Changed}
	if !result.Existed {
		return a.print(result, printf("There is no cluster %s: nothing to remove.\n", result.Name))
	}
	return a.print(result, printf("Cluster %s is gone.\n", result.Name))
}
