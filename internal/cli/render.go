package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
)

func (a *app) render() *cobra.Command {
	var dir string
	cmd := a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "render --out DIR",
		Short: "Write what would be sent: the Heat templates, and each host's files without their secrets",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(true)
			if err != nil {
				return err
			}
			e, err := a.engineWithFiles(cmd)
			if err != nil {
				return err
			}
			files, incomplete := c.Render(cmd.Context(), e)
			for name, content := range files {
				file := filepath.Join(dir, name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, content, 0o644)); err != nil {
					return fmt.Errorf("%w; choose another folder with --out", err)
				}
			}
			if incomplete != nil {
				return incomplete
			}
			return a.print(append([]string{}, slices.Sorted(maps.Keys(files))...), printf("Wrote %d files to %s.\n", len(files), dir))
		},
	}))
	cmd.Flags().StringVar(&dir, "out", "", "the `DIR` to write to")
	_ = cmd.MarkFlagRequired("out")
	return cmd
}
