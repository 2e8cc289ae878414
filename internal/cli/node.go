package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/inspect"
	"slipway/internal/spec"
)

func (a *app) node() *cobra.Command {
	return group("node", "Add, remove or replace one host", a.nodeJoin(), a.nodeRemove(), a.nodeReplace())
}

func (a *app) nodeCommand(use, short string, run func(*cobra.Command, string) error) *cobra.Command {
	cmd := a.upFlags(a.clusterFlags(&cobra.Command{Use: use, Short: short,
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd, args[0]) }}))
	cmd.Args = cobra.ExactArgs(1)
	return cmd
}

func (a *app) nodeJoin() *cobra.Command {
	var host spec.Host
	var name, keyFile string
	var upgrade bool
	cmd := a.nodeCommand("join ADDRESS", "Add a machine that exists already, and list it in the spec", func(cmd *cobra.Command, address string) error {
		cfg, err := a.load()
		if err != nil {
			return err
		}
		name, host.Address = cmp.Or(name, address), address
		if host.Pool, err = joinPool(cfg, host.Pool); err != nil {
			return err
		}
		if keyFile != "" {
			path, err := filepath.Abs(keyFile)
			if err != nil {
				return err
			}
			host.SSH.KeyFile = spec.Path(path)
		}
		// A host that is listed already is one whose first join was cut short.
		if listed, ok := cfg.Hosts[name]; !ok {
			if cfg, a.run.SaveSpec, err = a.edit(spec.AddHost(name, host)); err != nil {
				return err
			}
		} else if cmp.Or(listed.Address, name) != address {
			return fmt.Errorf("the spec has another host named %s: choose a name with --name", name)
		}
		return a.runUp(cmd, cfg, decide.Join{Host: name, UpdatePackages: upgrade})
	})
	flags := cmd.Flags()
	flags.StringVar(&host.Pool, "pool", "", "its `POOL` (default: the only pool of workers)")
	flags.BoolVar(&host.Preemptible, "preemptible", false, "it may vanish at any time")
	flags.BoolVar(&upgrade, "update-packages", false, "bring its distribution's packages up to date first")
	flags.StringVar(&name, "name", "", "its `NAME` in the spec (default: the address)")
	flags.StringVar(&host.SSH.User, "user", "", "the login `USER`, if not the spec's")
	flags.IntVar(&host.SSH.Port, "port", 0, "the `PORT` of its sshd, if not the spec's")
	flags.StringVar(&keyFile, "key-file", "", "the private key `FILE`, if not the spec's")
	return cmd
}

func joinPool(cfg *spec.Config, chosen string) (string, error) {
	all := slices.Sorted(maps.Keys(cfg.Pools))
	workers := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !slices.Equal(cfg.Pools[name].Roles, []spec.Role{spec.Worker}) })
	switch {
	case slices.Contains(all, chosen):
		return chosen, nil
	case chosen == "" && len(workers) == 1:
		return workers[0], nil
	}
	return "", fmt.Errorf("choose its pool with --pool: one of %s", strings.Join(all, ", "))
}

func (a *app) nodeRemove() *cobra.Command {
	cmd := a.nodeCommand("remove NAME", "Drain a host, take it out of the cluster, and drop it from the spec", func(cmd *cobra.Command, name string) error {
		cfg, m, err := a.findHost(cmd, name)
		if err != nil {
			return err
		}
		var edits []spec.Edit
		if _, listed := cfg.Hosts[m.Name]; listed {
			edits = append(edits, spec.RemoveHost(m.Name))
		}
		// A count that the user has lowered already must not cost a second machine.
		count := cfg.Pools[m.Pool].Count
		if !m.UserProvided && count > m.OthersInPool {
			edits = append(edits, spec.SetCount(m.Pool, count-1))
		}
		if _, a.run.SaveSpec, err = a.edit(edits...); err != nil {
			return fmt.Errorf("without %s the spec would not be valid, so use `slipway node replace`, or change several hosts at once with `slipway up`: %w", m.Name, err)
		}
		// The spec changes last. Until then it asks for this machine, so a run that is cut short costs no other.
		return a.runUp(cmd, cfg, decide.Remove{Host: m.Name})
	})
	cmd.ValidArgsFunction = a.completeHost
	return cmd
}

func (a *app) nodeReplace() *cobra.Command {
	cmd := a.nodeCommand("replace NAME", "Remove a host, living or dead, and make or install it anew", func(cmd *cobra.Command, name string) error {
		cfg, m, err := a.findHost(cmd, name)
		if err != nil {
			return err
		}
		return a.runUp(cmd, cfg, decide.Replace{Host: m.Name})
	})
	cmd.ValidArgsFunction = a.completeHost
	return cmd
}

func (a *app) findHost(cmd *cobra.Command, name string) (*spec.Config, *inspect.FoundHost, error) {
	defer a.close()
	cfg, err := a.load()
	if err != nil {
		return nil, nil, err
	}
	c, err := a.openSpec(cfg, false)
	if err != nil {
		return nil, nil, err
	}
	m, err := c.FindHost(cmd.Context(), name)
	return cfg, m, err
}

// edit returns the spec as it would be, and a function that makes the files so or says what to change.
func (a *app) edit(edits ...spec.Edit) (*spec.Config, func() error, error) {
	layers, err := a.inputs()
	if err != nil {
		return nil, nil, err
	}
	cfg, changed, manual, err := spec.Apply(layers, a.sets, edits...)
	return cfg, func() error {
		var errs []error
		for _, input := range changed {
			if err := rewrite(input.Name, input.Data); err != nil {
				errs = append(errs, err)
			} else {
				a.progress.Note("updated %s", input.Name)
			}
		}
		if manual || len(errs) > 0 {
			for _, edit := range edits {
				a.progress.Note("the spec could not be edited, and the next `slipway up` would undo this unless you %s", edit)
			}
		}
		return errors.Join(errs...)
	}, err
}

// rewrite replaces a file at once, and keeps its mode and any link to it.
func rewrite(path string, data []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return renameio.WriteFile(target, data, 0o644, renameio.WithExistingPermissions())
}
