package cli

import (
	"io"

	"github.com/spf13/cobra"

	"slipway/internal/ui"
)

func (a *app) plan() *cobra.Command {
	var detailed bool
	var out string
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what `up` would do, and change nothing",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.open(true); err != nil {
				return err
			}
			e, err := a.engineWithFiles(cmd)
			if err != nil {
				return err
			}
			preview, err := e.Plan(cmd.Context())
			if err != nil {
				return err
			}
			a.close()
			show := ui.Preview
			if a.output == "json" {
				show = ui.PreviewJSON
			}
			if err := show(a.Out, preview); err != nil {
				return err
			}
			if err := preview.Incomplete(); err != nil {
				return err
			}
			if out != "" {
				saved, err := e.Save(preview)
				if err == nil {
					err = writeWhole(out, func(w io.Writer) error { return ui.JSON(w, saved) })
				}
				if err != nil {
					return err
				}
			}
			if detailed && !preview.Empty() {
				return exitCode(2)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 2 when there are changes")
	cmd.Flags().StringVar(&out, "out", "", "save the plan in a `FILE`, for up --plan")
	return a.adoptFlag(a.limitFlag(a.planFlags(a.clusterFlags(cmd))))
}
