package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/spec"
)

func stamp() string { return time.Now().UTC().Format("20060102T150405Z") }

// outFile takes a file to write as an argument or with --out. The function returns it, or else a default.
func outFile(cmd *cobra.Command) func(args []string, otherwise string) string {
	cmd.Args = cobra.MaximumNArgs(1)
	flag := cmd.Flags().String("out", "", "the `FILE` to write")
	return func(args []string, otherwise string) string { return cmp.Or(append(args, *flag, otherwise)...) }
}

func (a *app) backup() *cobra.Command {
	var choice spec.Backup
	cmd := &cobra.Command{Use: "backup [FILE]", Short: "Write etcd's data and the cluster's keys to one encrypted file"}
	file := outFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.open(true)
		if err != nil {
			return err
		}
		saved, err := c.Backup(cmd.Context(), file(args, c.Spec.Name+"-"+stamp()+".backup"), choice)
		if err != nil {
			return err
		}
		return a.print(saved, printf("Wrote %s (%d KiB, %s).\n", saved.File, saved.Bytes>>10, map[bool]string{true: "encrypted", false: "NOT encrypted"}[saved.Encrypted]))
	}
	cmd.Flags().StringArrayVarP(&choice.Recipients, "recipient", "r", nil, "encrypt to this age or SSH public `KEY`, in place of backup.recipients")
	cmd.Flags().BoolVar(&choice.Unencrypted, "unencrypted", false, "write every key and Secret in the clear")
	cmd.MarkFlagsMutuallyExclusive("recipient", "unencrypted")
	return a.outputFlag(a.specFlags(cmd))
}

func (a *app) restore() *cobra.Command {
	var keyFiles []string
	cmd := a.upFlags(a.clusterFlags(&cobra.Command{
		Use:   "restore FILE",
		Short: "Take the cluster back to a backup, on its own hosts or on new ones",
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			c, err := a.openSpec(cfg, true)
			if err != nil {
				return err
			}
			saved, err := c.ReadBackup(args[0], keyFiles)
			if err != nil {
				return err
			}
			defer saved.Close()
			a.progress.Note("the backup is of cluster %s, from %s", saved.Record.Name, saved.Taken.Format(time.DateTime+" MST"))
			a.close()
			return a.runUp(cmd, cfg, decide.Restore{Backup: saved})
		},
	}))
	cmd.Args = cobra.ExactArgs(1)
	cmd.Flags().StringArrayVar(&keyFiles, "identity", nil, "a `FILE` with the age or SSH private key that opens it")
	return cmd
}
