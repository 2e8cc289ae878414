package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/inspect"
	"slipway/internal/remote"
	"slipway/internal/world"
)

func (a *app) ssh() *cobra.Command {
	return a.specFlags(&cobra.Command{
		Use:               "ssh HOST [-- COMMAND]",
		Short:             "Open a shell on a host, or run a command there",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeHost,
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := a.machine(cmd, args[0])
			if err != nil {
				return err
			}
			// The words are joined as OpenSSH joins them, for the login shell to read.
			command := remote.Command{Line: strings.Join(args[1:], " "), Stdin: a.In, Stdout: a.Out, Stderr: a.Err}
			if command.Line == "" && isTerminal(a.In) {
				command.Terminal = a.In
			}
			code, err := a.site.Conn(m).Exec(cmd.Context(), command)
			if err != nil {
				return err
			}
			return exitCode(code)
		},
	})
}

func (a *app) machines(cmd *cobra.Command) ([]*world.Machine, error) {
	c, err := a.open(false)
	if err != nil {
		return nil, err
	}
	machines, err := c.Observer().Machines(cmd.Context())
	if err == nil && len(machines) == 0 {
		err = fmt.Errorf("cluster %s has no machines yet: run `slipway up`", c.Spec.Name)
	}
	return machines, err
}

// machine returns one by its name or its Node's.
func (a *app) machine(cmd *cobra.Command, word string) (*world.Machine, error) {
	machines, err := a.machines(cmd)
	if err != nil {
		return nil, err
	}
	name := inspect.Cluster{Site: a.site}.HostNames(cmd.Context(), []string{word})[0]
	i := slices.IndexFunc(machines, func(m *world.Machine) bool { return strings.EqualFold(m.Name, name) })
	if i < 0 {
		return nil, fmt.Errorf("there is no host %s; `slipway list -f cluster.yaml` names them", word)
	}
	return machines[i], nil
}

func (a *app) completeHost(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		machines, _ := a.machines(cmd) // a completion has nowhere to complain
		for _, m := range machines {
			names = append(names, m.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
