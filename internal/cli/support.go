package cli

import (
	"io"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
)

func (a *app) supportBundle() *cobra.Command {
	cmd := &cobra.Command{Use: "support-bundle [FILE]", Short: "Collect journals, facts, versions and status from all hosts, without secrets"}
	file := outFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.open(true)
		if err != nil {
			return err
		}
		result := struct {
			File string `json:"file"`
		}{file(args, c.Spec.Name+"-support-"+stamp()+".tar.gz")}
		collect := func(w io.Writer) error { return c.SupportBundle(cmd.Context(), w, a.run.Version) }
		if err := writeWhole(result.File, collect); err != nil {
			return err
		}
		return a.print(result, printf("Wrote %s. It names your hosts and addresses: look through it before you share it.\n", result.File))
	}
	return a.outputFlag(a.specFlags(cmd))
}

// writeWhole leaves the whole file or none, for its owner alone.
func writeWhole(file string, write func(io.Writer) error) error {
	out, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = out.Cleanup() }()
	if err := write(out); err != nil {
		return err
	}
	return out.CloseAtomicallyReplace()
}
