package cli

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/ui"
	"slipway/internal/world"
)

const execParallel = 64

type execResult struct {
	Host     string `json:"host"`
	ExitCode int    `json:"exitCode"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	Error    string `json:"error,omitempty"`
}

func (a *app) exec() *cobra.Command {
	var role, pool string
	var all bool
	cmd := &cobra.Command{
		Use:   "exec (--role ROLE | --pool POOL | --all) -- COMMAND",
		Short: "Run a command on many hosts at once",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			machines, err := a.machines(cmd)
			if err != nil {
				return err
			}
			machines = slices.DeleteFunc(machines, func(m *world.Machine) bool {
				return !all && m.Pool != pool && !slices.Contains(m.Roles, spec.Role(role))
			})
			if len(machines) == 0 {
				return fmt.Errorf("no host has the role or pool %q; `slipway list -f cluster.yaml` shows both", role+pool)
			}
			return a.execOn(cmd, machines, strings.Join(args, " "))
		},
	}
	cmd.Flags().StringVar(&role, "role", "", "the hosts with this `ROLE`")
	cmd.Flags().StringVar(&pool, "pool", "", "the hosts of this `POOL`")
	cmd.Flags().BoolVar(&all, "all", false, "every host")
	cmd.MarkFlagsOneRequired("role", "pool", "all")
	cmd.MarkFlagsMutuallyExclusive("role", "pool", "all")
	return a.outputFlag(a.specFlags(cmd))
}

// execOn prints each host's output whole, as it ends, with the host's name before every line.
func (a *app) execOn(cmd *cobra.Command, machines []*world.Machine, line string) error {
	results, failures := make([]execResult, len(machines)), make([]error, len(machines))
	var printing sync.Mutex
	var group errgroup.Group
	group.SetLimit(execParallel)
	for i, m := range machines {
		group.Go(func() error {
			var stdout, stderr bytes.Buffer
			command := remote.Command{Line: line, Stdout: &stdout, Stderr: &stderr}
			code, err := a.site.Conn(m).Exec(cmd.Context(), command)
			results[i], failures[i] = execResult{Host: m.Name, ExitCode: code, Stdout: stdout.String(), Stderr: stderr.String()}, err
			if err != nil {
				results[i].ExitCode, results[i].Error = 255, err.Error()
			} else if code != 0 {
				failures[i] = fmt.Errorf("%s: the command exited with %d", m.Name, code)
			}
			if a.output == "json" {
				return nil
			}
			printing.Lock()
			defer printing.Unlock()
			return errors.Join(printf("%s", prefixed(m.Name, stdout.String()))(a.Out), printf("%s", prefixed(m.Name, stderr.String()))(a.Err))
		})
	}
	return errors.Join(group.Wait(), a.print(results, printf("")), errors.Join(failures...))
}

func prefixed(host, output string) string {
	var text strings.Builder
	for line := range strings.Lines(ui.Printable(output)) {
		text.WriteString(host + ": " + strings.TrimSuffix(line, "\n") + "\n")
	}
	return text.String()
}
