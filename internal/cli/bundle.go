package cli

import (
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"slipway/internal/artifact"
	"slipway/internal/ui"
)

func (a *app) bundle() *cobra.Command {
	return group("bundle", "Carry all software across an air gap, in one file", a.bundleCreate(), a.bundleList())
}

func (a *app) bundleCreate() *cobra.Command {
	var architectures []string
	cmd := &cobra.Command{Use: "create [FILE]", Short: "Write every program and image that the spec needs, for up --bundle"}
	file := outFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.open(true)
		if err != nil {
			return err
		}
		result := struct {
			File string `json:"file"`
			*artifact.Bundle
		}{File: file(args, c.Spec.Name+".bundle")}
		if err := writeWhole(result.File, func(w io.Writer) (err error) {
			result.Bundle, err = c.Software.CreateBundle(cmd.Context(), w, architectures)
			return err
		}); err != nil {
			return err
		}
		return a.print(result, printf("Wrote %s, for Kubernetes %s. Use it with `slipway up --bundle %[1]s`.\n", result.File, result.Kubernetes))
	}
	cmd.Flags().StringSliceVar(&architectures, "arch", []string{runtime.GOARCH}, "the hosts' `ARCHITECTURES`: amd64, arm64 or both")
	return a.outputFlag(a.specFlags(cmd))
}

func (a *app) bundleList() *cobra.Command {
	return a.outputFlag(&cobra.Command{
		Use:   "list FILE",
		Short: "Check a bundle, and print each file's version, origin and digest",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			b, err := artifact.ReadBundle(args[0])
			if err != nil {
				return err
			}
			rows := [][]string{{"COMPONENT", "VERSION", "ARCH", "FILE", "SHA-256", "ORIGIN"}}
			for _, c := range b.Artifacts {
				for _, f := range c.Files {
					rows = append(rows, []string{c.Component, c.Version, c.Arch, f.Name, f.SHA256, c.Origin})
				}
			}
			return a.print(b, printf("%s", ui.Printable(ui.Table(rows))))
		},
	})
}
