package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"slipway/internal/preflight"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/statedir"
	"slipway/internal/ui"
)

func (a *app) config() *cobra.Command {
	return group("config", "Show, check and explain the spec, offline", a.configShow(), a.configValidate(), a.configOrigin(), a.configSchema())
}

func hostFlag(cmd *cobra.Command, host *string) *cobra.Command {
	cmd.Flags().StringVar(host, "host", "", "as it is for this `HOST`, with its pool's and its own layers")
	return cmd
}

func (a *app) configShow() *cobra.Command {
	var host string
	return hostFlag(a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "show",
		Short: "Print the spec with all layers merged",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			a.chooseKept()
			cfg, err := a.load()
			if err != nil {
				return err
			}
			var content []byte
			host = cfg.HostOfNode(host)
			addresses := a.addresses(cfg, host)
			switch json := a.output == "json"; {
			case host != "" && json:
				content, err = cfg.HostJSON(host, "", addresses)
			case host != "":
				content, err = cfg.HostYAML(host, "", addresses)
			case json:
				content, err = cfg.JSON()
			default:
				content, err = cfg.YAML()
			}
			if err != nil {
				return err
			}
			return printf("%s", content)(a.Out)
		},
	})), &host)
}

// chooseKept takes the only cluster that `slipway cluster` has made, where no spec is named or at hand.
func (a *app) chooseKept() {
	options, err := a.folders()
	if _, missing := os.Stat("cluster.yaml"); err != nil || missing == nil || len(a.files)+len(a.inventories)+len(a.kept) > 0 {
		return
	}
	if kept, _ := filepath.Glob(statedir.Of(options.StateDir, "*").KeptSpec()); len(kept) == 1 {
		a.kept = filepath.Base(filepath.Dir(kept[0]))
	}
}

// addresses returns a host's as the last run from here saw them.
func (a *app) addresses(cfg *spec.Config, host string) spec.Addresses {
	options, err := a.folders()
	if host == "" || err != nil {
		return nil
	}
	addresses := statedir.Of(options.StateDir, cfg.Name).Addresses()[host]
	if addresses == nil && len(cfg.Networks) > 0 {
		a.warn("the host's addresses are not known here yet, so net_ip_map is left out; `slipway status` or `slipway up` learns them")
	}
	return addresses
}

func (a *app) configValidate() *cobra.Command {
	return a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "validate",
		Short: "Check the spec",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			if err := a.checkOffline(cfg); err != nil {
				return err
			}
			return a.print(struct {
				Name  string `json:"name"`
				Valid bool   `json:"valid"`
			}{cfg.Name, true}, printf("The spec of cluster %s is valid.\n", cfg.Name))
		},
	}))
}

// checkOffline finds all that is wrong with a loaded spec and that needs no host to find.
func (a *app) checkOffline(cfg *spec.Config) error {
	warnings, conflicts := preflight.Offline(cfg)
	a.warn(warnings...)
	r, err := release.ForNewCluster(&cfg.Cluster, cfg.Source)
	if err != nil {
		return errors.Join(fmt.Errorf("kubernetes.version: %w", err), conflicts)
	}
	_, err = r.Pinned(cfg.Components)
	return errors.Join(err, conflicts)
}

func (a *app) configOrigin() *cobra.Command {
	var host string
	return hostFlag(a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "origin KEY",
		Short: "Say which file and line set a key",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			origins, err := cfg.Origin(args[0], cfg.HostOfNode(host), "")
			if err != nil {
				return err
			}
			rows := [][]string{{"KEY", "VALUE", "SET BY"}}
			for _, o := range origins {
				where := o.File
				if o.Line > 0 {
					where += ":" + strconv.Itoa(o.Line)
				}
				rows = append(rows, []string{o.Key, o.Value, where})
			}
			return a.print(origins, printf("%s", ui.Table(rows)))
		},
	})), &host)
}

func (a *app) configSchema() *cobra.Command {
	return a.outputFlag(&cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of cluster.yaml, for an editor",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return printf("%s", spec.Schema())(a.Out) },
	})
}
