package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/inspect"
	"slipway/internal/legacy"
	"slipway/internal/site"
	"slipway/internal/spec"
	"slipway/internal/statedir"
	"slipway/internal/ui"
	"slipway/internal/world"
)

// An oldRun is one action of bin/cluster.
type oldRun struct {
	*app
	cmd     *cobra.Command
	command legacy.Command
	folders site.Options
	warned  bool
	cfg     *spec.Config
}

func (r *oldRun) reopen(have []byte, counts map[string]int) (*inspect.Cluster, error) {
	r.close()
	t, err := legacy.Translate(r.command)
	if err != nil {
		return nil, err
	}
	if !r.warned {
		r.warn(t.Warnings...)
	}
	if r.cfg, err = t.Spec(have, counts); err != nil {
		return nil, err
	}
	// The old actions asked nothing more, and these never delete a machine but in terminate.
	r.warned, r.yes, r.run.DrainTimeout = true, true, 5*time.Minute
	return r.openSpec(r.cfg, true)
}

// open readies the cluster with the spec that is kept here. With resize, that becomes the one that the cluster itself has,
// and the counts are those of its machines, so that no stale copy undoes a colleague's work.
func (r *oldRun) open(resize func(counts map[string]int) error) (*inspect.Cluster, error) {
	have, err := os.ReadFile(statedir.Of(r.folders.StateDir, r.command.Cluster).KeptSpec())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c, err := r.reopen(have, nil)
	if err != nil || resize == nil {
		return c, err
	}
	machines, err := c.Observer().Machines(r.cmd.Context())
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, m := range machines {
		if m.UserProvided == nil {
			counts[m.Pool]++
		}
	}
	// A first run that was cut short has fewer machines than its spec, and no record.
	if stored, _ := c.Record(r.cmd.Context()); stored != nil && stored.Spec != "" {
		have = []byte(stored.Spec)
	} else if len(machines) == 0 {
		have = nil
	}
	if len(machines) > 0 {
		if _, err := r.reopen(have, nil); err != nil {
			return nil, err
		}
		for name, pool := range r.cfg.Pools {
			counts[name] = max(counts[name], pool.Count)
		}
	}
	if _, listed := r.cfg.Pools[spec.BalancerPool]; !listed || have == nil {
		delete(counts, spec.BalancerPool) // Slipway adds that one itself
	}
	if err := resize(counts); err != nil {
		return nil, err
	}
	return r.reopen(have, counts)
}

func (r *oldRun) mustExist(counts map[string]int) error {
	if len(counts) == 0 {
		return fmt.Errorf("there is no cluster %s on %s: make it with `cluster create`", r.command.Cluster, r.command.Provider)
	}
	return nil
}

// up keeps the spec before it acts, so that `terminate` can find whatever comes of it.
func (r *oldRun) up(goal decide.Goal, resize func(map[string]int) error) error {
	if _, err := r.open(resize); err != nil {
		return err
	}
	file := statedir.Of(r.folders.StateDir, r.command.Cluster).KeptSpec()
	text, err := r.cfg.YAML()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), renameio.WriteFile(file, text, 0o600)); err != nil {
		return err
	}
	result, err := r.bringUp(r.cmd, goal)
	if err != nil {
		return err
	}
	if err := r.list(); err != nil {
		return err
	}
	return ui.Result(r.Out, result)
}

// list prints cluster, type, subtype and machine, nested as bin/cluster had them.
func (r *oldRun) list() error {
	names := []string{r.command.Cluster}
	if names[0] == "" {
		r.command.Cluster = "all"
		c, err := r.reopen(nil, nil)
		if err == nil {
			names, err = c.Provider().Clusters(r.cmd.Context())
		}
		if err != nil {
			return err
		}
	}
	var text strings.Builder
	for _, r.command.Cluster = range names {
		c, err := r.open(nil)
		if err != nil {
			return err
		}
		machines, err := c.Observer().Machines(r.cmd.Context())
		if err != nil {
			return err
		}
		heading := func(m *world.Machine) []string {
			kind, subtype := r.cfg.HostType(m.Pool)
			return []string{c.Spec.Name, kind, cmp.Or(subtype, "default")}
		}
		slices.SortStableFunc(machines, func(a, b *world.Machine) int { return slices.Compare(heading(a), heading(b)) })
		for i, m := range machines {
			for depth, word := range heading(m) {
				if i == 0 || !slices.Equal(heading(machines[i-1])[:depth+1], heading(m)[:depth+1]) {
					fmt.Fprintf(&text, "%*s%s:\n", 2*depth, "", word)
				}
			}
			private := m.Address
			if m.InternalAddress.IsValid() {
				private = m.InternalAddress.String()
			}
			fmt.Fprintf(&text, "      - name: %s\n        public IP: %s\n        private IP: %s\n", m.Name, m.Address, private)
		}
	}
	r.close()
	return printf("%s", ui.Printable(text.String()))(r.Out)
}
