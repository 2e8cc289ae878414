package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/record"
	"slipway/internal/ui"
)

func (a *app) certs() *cobra.Command {
	cmd := a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "certs",
		Short: "List each certificate with its expiry, or replace the cluster's keys",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(true)
			if err != nil {
				return err
			}
			all, err := c.Certificates(cmd.Context())
			if all == nil {
				return err
			}
			rows := [][]string{{"HOST", "PATH", "SUBJECT", "EXPIRES", "DAYS LEFT"}}
			for _, c := range all {
				rows = append(rows, []string{c.Host, c.Path, c.Subject, c.Expires.Format(time.DateOnly), fmt.Sprint(int(time.Until(c.Expires).Hours() / 24))})
			}
			return errors.Join(a.print(all, printf("%s", ui.Printable(ui.Table(rows)))), err)
		},
	}))
	var stopAfter string
	rotate := a.errandCommand("rotate-ca", "Replace the CAs in three phases: trust both, reissue, drop the old", func() (cluster.Errand, error) {
		if phase := record.Phase(stopAfter); phase != "" && phase != record.Trust && phase != record.Reissue {
			return cluster.Errand{}, errors.New("--stop-after takes trust or reissue")
		}
		return cluster.Errand{RotateCA: true, StopAfter: record.Phase(stopAfter)}, nil
	})
	rotate.Flags().StringVar(&stopAfter, "stop-after", "", "stop after this `PHASE`, trust or reissue, such as to hand out new kubeconfigs")
	cmd.AddCommand(rotate, a.errandCommand("rotate-encryption-key", "Replace the key that encrypts Secrets in etcd", func() (cluster.Errand, error) {
		return cluster.Errand{RotateEncryption: true}, nil
	}))
	return cmd
}
