package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/engine"
	"slipway/internal/site"
	"slipway/internal/spec"
	"slipway/internal/ui"
)

func (a *app) up() *cobra.Command {
	var reviewed string
	const short = "Make the cluster, or bring it back to what the spec says"
	cmd := a.limitFlag(a.goalCommand("up", short, func() (decide.Goal, error) {
		if reviewed != "" {
			return decide.Converge{}, a.followSavedPlan(reviewed)
		}
		return decide.Converge{}, nil
	}))
	cmd.Long = `Make the cluster, or bring it back to what the spec says.
It returns when every node is Ready and DNS answers. It asks before it deletes
anything or restarts part of a serving cluster. If it is interrupted, run it again.`
	cmd.Flags().StringVar(&reviewed, "plan", "", "do what plan --out saved in this `FILE`, or nothing if anything has moved since")
	a.adoptFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("plan", "adopt")
	cmd.MarkFlagsMutuallyExclusive("plan", "limit")
	cmd.MarkFlagsMutuallyExclusive("plan", "refresh-components")
	return cmd
}

// bringUp takes the open cluster to a goal, and leaves a kubeconfig.
func (a *app) bringUp(cmd *cobra.Command, goal decide.Goal) (*site.Result, error) {
	began := time.Now()
	e, err := a.engineWithFiles(cmd)
	if err != nil {
		return nil, err
	}
	outcome, err := e.Run(cmd.Context(), goal)
	if err != nil {
		return nil, err
	}
	result, err := a.site.Finish(cmd.Context(), outcome)
	if err != nil {
		return nil, err
	}
	result.Took = time.Since(began)
	return result, outcome.Last.LeftOut()
}

// runUp opens a spec's cluster, takes it to a goal and prints the result.
func (a *app) runUp(cmd *cobra.Command, cfg *spec.Config, goal decide.Goal) error {
	if _, err := a.openSpec(cfg, true); err != nil {
		return err
	}
	if len(a.sets) > 0 {
		a.progress.Note("warning: the next run without --set will undo what it sets; to keep it, write it in the spec")
	}
	result, err := a.bringUp(cmd, goal)
	if err != nil {
		return err
	}
	timed := struct {
		*site.Result
		Timings []ui.Span `json:"timings,omitempty"`
	}{Result: result}
	var table string
	if a.timings {
		timed.Timings = a.progress.CriticalPath()
		table = fmt.Sprintf("\n%s\nThis machine sent %d MB of programs.\n", ui.Timings(timed.Timings), result.Sent/1e6)
	}
	return a.print(timed, func(w io.Writer) error { return errors.Join(printf("%s", table)(w), ui.Result(w, result)) })
}

func (a *app) followSavedPlan(file string) (err error) {
	if a.run.Reviewed, err = engine.ReadPlan(file); err != nil {
		return err
	}
	a.run.Reviewed.Restate(&a.intent)
	// Whatever the plan removes has been agreed to, and the run is refused if it comes to another.
	a.allowDelete = true
	return nil
}

// goalCommand is an `up`, or one with something more to do.
func (a *app) goalCommand(use, short string, chooseGoal func() (decide.Goal, error)) *cobra.Command {
	run := func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.load()
		if err != nil {
			return err
		}
		goal, err := chooseGoal()
		if err != nil {
			return err
		}
		return a.runUp(cmd, cfg, goal)
	}
	return a.upFlags(a.clusterFlags(&cobra.Command{Use: use, Short: short, RunE: run}))
}

func (a *app) upFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.DurationVar(&a.run.DrainTimeout, "drain-timeout", 5*time.Minute, "how long a node's pods may take to leave")
	flags.BoolVar(&a.allowDelete, "allow-delete", false, "let --yes remove hosts that the spec does not have")
	flags.BoolVar(&a.timings, "timings", false, "show where the time went, as the critical path")
	return a.lockFlag(a.planFlags(cmd))
}

func (a *app) planFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&a.run.Verify, "verify", false,
		"hash every installed program, not only those whose size or time changed")
	flags.BoolVar(&a.run.SkipCloudCheck, "skip-cloud-check", false,
		"do not ask the cloud about permissions, quotas and the like before making machines")
	flags.StringVar(&a.options.Bundle, "bundle", "", "take all software from this `FILE`, and fetch nothing")
	flags.BoolVar(&a.intent.Refresh, "refresh-components", false,
		"move the components to the versions that this Slipway pins")
	return a.barePodsFlag(cmd)
}

func (a *app) barePodsFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.intent.EvictBarePods, "evict-bare-pods", false,
		"let a drain delete pods that no controller would put back")
	return cmd
}
