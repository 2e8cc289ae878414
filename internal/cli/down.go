package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/facts"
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
	result := downResult{Name: a.site.Spec.Name, Existed: outcome.Changed, DisksLeft: outcome.Last.LeftDisks}
	result.Location, _ = a.site.Location(cmd.Context()) // It only adds detail.
	return a.print(result, printf("%s", result))
}

type downResult struct {
	Name      string            `json:"name"`
	Existed   bool              `json:"existed"`
	Location  string            `json:"location,omitempty"`
	DisksLeft []facts.CloudDisk `json:"disksLeft,omitempty"`
}

func (r downResult) String() string {
	switch {
	case !r.Existed && r.Location != "":
		return fmt.Sprintf("There is no cluster %s in %s: nothing to remove.\n", r.Name, r.Location)
	case !r.Existed:
		return fmt.Sprintf("There is no cluster %s: nothing to remove.\n", r.Name)
	}
	text := fmt.Sprintf("Cluster %s is gone.\n", r.Name)
	if len(r.DisksLeft) > 0 {
		text += "Its volumes stay in the cloud, and cost money until you delete them there:\n"
	}
	for _, disk := range r.DisksLeft {
		text += "  " + disk.String() + "\n"
	}
	return text
}
