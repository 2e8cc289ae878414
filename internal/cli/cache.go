package cli

import "github.com/spf13/cobra"

func (a *app) cache() *cobra.Command {
	fill := &cobra.Command{
		Use:   "fill",
		Short: "Fetch all that it takes to make or upgrade a cluster of this spec, and start nothing",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open(true)
			if err != nil {
				return err
			}
			return c.Software.Fill(cmd.Context())
		},
	}
	path := &cobra.Command{
		Use:       "path kubectl|helm",
		Short:     "Print the path of the kubectl or helm that goes with this spec",
		ValidArgs: []string{"kubectl", "helm"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.open(true)
			if err != nil {
				return err
			}
			path, err := c.Software.Program(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(path, printf("%s\n", path))
		},
	}
	return group("cache", "Work with the software cache", a.specFlags(fill), a.specFlags(path))
}
