package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/decide"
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
	// Each rotation has two spellings: `certs rotate ca` and `certs rotate-ca`.
	const short = "Replace the CAs, the key of the Secrets or the service-account key"
	cmd.AddCommand(group("rotate", short, a.rotations("")...))
	cmd.AddCommand(a.rotations("rotate-")...)
	return cmd
}

func (a *app) rotations(prefix string) []*cobra.Command {
	var stopAfter string
	ca := a.goalCommand(prefix+"ca", "Replace the CAs in three phases: trust both, reissue, drop the old",
		func() (decide.Goal, error) {
			phase := record.Phase(stopAfter)
			if phase != "" && phase != record.Trust && phase != record.Reissue {
				return nil, errors.New("--stop-after takes trust or reissue")
			}
			return decide.RotateCA{StopAfter: phase}, nil
		})
	ca.Flags().StringVar(&stopAfter, "stop-after", "",
		"stop after this `PHASE`, trust or reissue, such as to hand out new kubeconfigs")
	return []*cobra.Command{
		ca,
		a.goalCommand(prefix+"encryption-key", "Replace the key that encrypts Secrets in etcd",
			func() (decide.Goal, error) { return decide.RotateEncryptionKey{}, nil }),
		a.goalCommand(prefix+"service-account-key", "Replace the key that signs service-account tokens",
			func() (decide.Goal, error) { return decide.RotateServiceAccountKey{}, nil }),
	}
}
