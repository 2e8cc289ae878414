package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"slipway/internal/release"
	"slipway/internal/spec"
)

func (a *app) init() *cobra.Command {
	var provider, file string
	cmd := &cobra.Command{
		Use:   "init [NAME]",
		Short: "Write a short, commented cluster.yaml",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			content, err := spec.Starter(provider, append(args, "demo")[0], release.Newest().Name)
			if err != nil {
				return err
			}
			out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already: edit it, or name another file with -f", file)
			} else if err != nil {
				return err
			}
			_, err = out.Write(content)
			if err := errors.Join(err, out.Close()); err != nil {
				return err
			}
			return printf("Wrote %s. Look it over, then run `slipway up`.\n", file)(a.Out)
		},
	}
	cmd.Flags().StringVar(&provider, "provider", "local", "who makes the machines")
	cmd.Flags().StringVarP(&file, "file", "f", "cluster.yaml", "the `FILE` to write")
	return cmd
}
