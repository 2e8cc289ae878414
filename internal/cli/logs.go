package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"slipway/internal/host"
	"slipway/internal/spec"
	"slipway/internal/ui"
	"slipway/internal/world"
)

func (a *app) logs() *cobra.Command {
	var role string
	var query host.JournalQuery
	cmd := &cobra.Command{
		Use:               "logs (HOST | --role ROLE) [UNIT]",
		Short:             "Print the journal of a host, or of all hosts with a role",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeHost,
		RunE: func(cmd *cobra.Command, args []string) error {
			machines, rest, err := a.hostsForLogs(cmd, spec.Role(role), args)
			if err != nil {
				return err
			}
			if len(rest) > 0 {
				query.Unit = rest[0]
			}
			err = a.printJournals(cmd.Context(), machines, query)
			if query.Follow && cmd.Context().Err() != nil {
				return nil // That is how following ends.
			}
			return err
		},
	}
	cmd.Flags().StringVar(&role, "role", "", "the hosts with this `ROLE`")
	cmd.Flags().BoolVarP(&query.Follow, "follow", "f", false, "go on printing new lines")
	cmd.Flags().DurationVar(&query.Since, "since", 0, "print all lines of the last `DURATION`, such as 10m or 2h")
	cmd.Flags().IntVarP(&query.Lines, "lines", "n", 200, "without --since, how many of each host's last lines to print")
	return a.outputFlag(a.specFlags(cmd))
}

// hostsForLogs returns the hosts with the role or else the one in the first argument, and the arguments that remain.
func (a *app) hostsForLogs(cmd *cobra.Command, role spec.Role, args []string) ([]*world.Machine, []string, error) {
	if namesNone, namesBoth := role == "" && len(args) == 0, role != "" && len(args) == 2; namesNone || namesBoth {
		return nil, nil, errors.New("name either a host or a --role, and then at most one unit")
	}
	if role == "" {
		m, err := a.machine(cmd, args[0])
		return []*world.Machine{m}, args[1:], err
	}
	machines, err := a.machines(cmd)
	machines = slices.DeleteFunc(machines, func(m *world.Machine) bool { return !m.Is(role) })
	if err == nil && len(machines) == 0 {
		err = fmt.Errorf("no host has the role %q; `slipway status` shows each one's roles", role)
	}
	return machines, args, err
}

// printJournals prints lines as they arrive, each after its host's name. A host that fails stops no other.
func (a *app) printJournals(ctx context.Context, machines []*world.Machine, query host.JournalQuery) error {
	var printing sync.Mutex
	var group sync.WaitGroup
	failures := make([]error, len(machines))
	for i, m := range machines {
		journal, sink := io.Pipe()
		group.Go(func() {
			failures[i] = a.site.Host(m).CopyJournal(ctx, sink, query)
			if failures[i] != nil && query.Follow && ctx.Err() == nil {
				a.progress.Note("%s is no longer followed: %v", m.Name, failures[i])
			}
			_ = sink.Close()
		})
		group.Go(func() {
			for lines := bufio.NewReader(journal); ; {
				line, err := lines.ReadString('\n')
				if err != nil {
					return
				}
				printing.Lock()
				a.printJournalLine(m.Name, strings.TrimSuffix(line, "\n"))
				printing.Unlock()
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

// printJournalLine ignores errors, since a closed pipe ends the process by its signal.
func (a *app) printJournalLine(host, line string) {
	if a.output != "json" {
		_, _ = fmt.Fprintf(a.Out, "%s: %s\n", host, ui.Printable(line))
		return
	}
	_ = json.NewEncoder(a.Out).Encode(struct {
		Host string `json:"host"`
		Line string `json:"line"`
	}{host, line})
}
