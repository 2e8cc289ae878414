package cli

import (
	"io"

	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/inspect"
	"slipway/internal/ui"
)

func (a *app) etcd() *cobra.Command {
	status := a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "status",
		Short: "Show each member's health, size and alarms; exit 1 if anything is unwell",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.open(true); err != nil {
				return err
			}
			status, err := a.printEtcdStatus(cmd)
			if err == nil && len(status.Problems) > 0 {
				return exitCode(1)
			}
			return err
		},
	}))
	defrag := a.lockFlag(a.clusterFlags(&cobra.Command{
		Use:   "defrag",
		Short: "Shrink each member's database in turn, the leader last, and clear a NOSPACE alarm",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.open(true); err != nil {
				return err
			}
			if _, err := a.engine(cmd).Run(cmd.Context(), decide.Defragment{}); err != nil {
				return err
			}
			_, err := a.printEtcdStatus(cmd)
			return err
		},
	}))
	return group("etcd", "Look at etcd's database, or shrink it", status, defrag)
}

func (a *app) printEtcdStatus(cmd *cobra.Command) (*inspect.EtcdStatus, error) {
	status, err := inspect.Cluster{Site: a.site}.EtcdStatus(cmd.Context())
	if err != nil {
		return nil, err
	}
	return status, a.print(status, func(w io.Writer) error { return ui.EtcdStatus(w, status) })
}
