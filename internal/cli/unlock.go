package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"slipway/internal/record"
	"slipway/internal/ui"
)

func (a *app) unlock() *cobra.Command {
	return a.clusterFlags(&cobra.Command{
		Use:   "unlock",
		Short: "Show who holds the cluster's lock, and break it",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(true)
			if err != nil {
				return err
			}
			holder, err := a.engine(cmd).Unlock(cmd.Context(), func(holder record.Holder) (err error) {
				a.progress.Pause(func() {
					if _, err = fmt.Fprintf(a.Err, "The lock is held by %s. Breaking it stops that run where it is.\n", ui.Printable(holder.String())); err == nil && !a.yes {
						err = a.ask(cmd.Context(), "this stops someone's run")
					}
				})
				return err
			})
			if err != nil {
				return err
			}
			result := struct {
				Broken *record.Holder `json:"broken"`
			}{holder}
			if holder == nil {
				return a.print(result, printf("No one holds the lock of cluster %s.\n", c.Spec.Name))
			}
			return a.print(result, printf("The lock of cluster %s is free.\n", c.Spec.Name))
		},
	})
}
