package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/spec"
	"slipway/internal/ui"
)

func (a *app) up() *cobra.Command {
	var reviewed string
	cmd := a.limitFlag(a.errandCommand("up", "Make the cluster, or bring it back to what the spec says", func() (errand cluster.Errand, err error) {
		if reviewed != "" {
			if errand.Reviewed, err = cluster.ReadPlan(reviewed); err == nil {
				a.options.Limit, a.options.Refresh = errand.Reviewed.Limit, errand.Reviewed.Refresh
			}
			// Whatever the plan removes has been agreed to, and the run is refused if it comes to another.
			a.allowDelete = true
		}
		return errand, err
	}))
	cmd.Long = `Make the cluster, or bring it back to what the spec says.
It returns when every node is Ready and DNS answers. It asks before it deletes
anything or restarts part of a serving cluster. If it is interrupted, run it again.`
	cmd.Flags().StringVar(&reviewed, "plan", "", "do what plan --out saved in this `FILE`, or nothing if anything has moved since")
	cmd.MarkFlagsMutuallyExclusive("plan", "limit")
	cmd.MarkFlagsMutuallyExclusive("plan", "refresh-components")
	return cmd
}

// errandCommand is an `up` with something more to do.
func (a *app) errandCommand(use, short string, errand func() (cluster.Errand, error)) *cobra.Command {
	return a.upFlags(a.clusterFlags(&cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.load()
		if err != nil {
			return err
		}
		more, err := errand()
		if err != nil {
			return err
		}
		return a.runUp(cmd, cfg, more)
	}}))
}

func (a *app) upFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().DurationVar(&a.options.DrainTimeout, "drain-timeout", 5*time.Minute, "how long a node's pods may take to leave")
	cmd.Flags().BoolVar(&a.allowDelete, "allow-delete", false, "let --yes remove hosts that the spec does not have")
	cmd.Flags().BoolVar(&a.timings, "timings", false, "show where the time went, as the critical path")
	return a.lockFlag(a.planFlags(cmd))
}

func (a *app) planFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.options.Verify, "verify", false, "hash every installed program, not only those whose size or time changed")
	cmd.Flags().StringVar(&a.options.Bundle, "bundle", "", "take all software from this `FILE`, and fetch nothing")
	cmd.Flags().BoolVar(&a.options.Refresh, "refresh-components", false, "move the components to the versions that this Slipway pins")
	return cmd
}

func (a *app) bringUp(cmd *cobra.Command, cfg *spec.Config, errand cluster.Errand) (*cluster.Result, error) {
	a.options.Confirm = a.confirm(cmd.Context())
	c, err := a.openSpec(cfg, true)
	if err != nil {
		return nil, err
	}
	if len(a.sets) > 0 {
		a.progress.Note("warning: the next run without --set will undo what it sets; to keep it, write it in the spec")
	}
	return c.Up(cmd.Context(), errand)
}

func (a *app) runUp(cmd *cobra.Command, cfg *spec.Config, errand cluster.Errand) error {
	result, err := a.bringUp(cmd, cfg, errand)
	if err != nil {
		return err
	}
	timed := struct {
		*cluster.Result
		Timings []ui.Span `json:"timings,omitempty"`
	}{Result: result}
	var table string
	if a.timings {
		timed.Timings = a.progress.CriticalPath()
		table = fmt.Sprintf("\n%s\nThis machine sent %d MB of programs.\n", ui.Timings(timed.Timings), result.Sent/1e6)
	}
	return a.print(timed, func(w io.Writer) error { return errors.Join(printf("%s", table)(w), ui.Result(w, result)) })
}
