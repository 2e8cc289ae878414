package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/ansible"
	"slipway/internal/spec"
	"slipway/internal/statedir"
	"slipway/internal/ui"
)

func (a *app) convert() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "convert INVENTORY...",
		Short: "Print an openshift-ansible or kubespray inventory as a cluster.yaml",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			a.inventories = paths
			converted, err := a.convertInventories(name)
			if err != nil {
				return err
			}
			a.warnOfInventorySecrets()
			if _, err := a.Out.Write(converted.YAML); err != nil {
				return err
			}
			return a.checkConverted(converted)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the cluster's `NAME` (default: the inventory's cluster id or name, else \"cluster\")")
	return cmd
}

func (a *app) warnOfInventorySecrets() {
	for _, env := range slices.Sorted(maps.Keys(a.secrets)) {
		secret := a.secrets[env]
		a.warn(fmt.Sprintf("%s: %s: its secret stays out of the spec; export it as %s",
			secret.At, secret.Variable, env))
	}
}

// checkConverted checks the result as `config validate` would, and traces each problem back to the inventory.
func (a *app) checkConverted(converted *ansible.Conversion) error {
	cfg, err := spec.Load([]spec.Input{a.asLayer(converted)}, nil)
	if err == nil {
		err = a.checkOffline(cfg)
	}
	if err == nil {
		return nil
	}
	lines := append([]string{err.Error()}, converted.Sources(err.Error())...)
	return fmt.Errorf("the spec was printed, but is not valid yet; change it or the inventory:\n%s",
		strings.Join(lines, "\n"))
}

// convertInventories prints the notes, and keeps the inventories' secrets for getenv.
func (a *app) convertInventories(name string) (*ansible.Conversion, error) {
	inv, err := ansible.Read(a.inventories...)
	if err != nil {
		return nil, err
	}
	converted, err := ansible.Convert(inv, name)
	if err != nil {
		return nil, err
	}
	a.warn(converted.Notes...)
	a.secrets = converted.Secrets
	return converted, nil
}

// asLayer gives the result a name without a folder, so that paths count from the working one, as they do for Ansible.
func (a *app) asLayer(converted *ansible.Conversion) spec.Input {
	return spec.Input{Name: filepath.Base(a.inventories[0]) + " (converted)", Data: converted.YAML}
}

// inputs returns the spec's layers: the inventories, then the files.
func (a *app) inputs() ([]spec.Input, error) {
	if a.kept != "" {
		folders, err := a.folders()
		if err != nil {
			return nil, err
		}
		return spec.ReadFiles(append([]string{statedir.Of(folders.StateDir, a.kept).KeptSpec()}, a.files...)...)
	}
	if len(a.inventories) == 0 {
		return spec.ReadFiles(a.files...)
	}
	converted, err := a.convertInventories("")
	if err != nil {
		return nil, err
	}
	layers := []spec.Input{a.asLayer(converted)}
	if len(a.files) == 0 {
		return layers, nil
	}
	files, err := spec.ReadFiles(a.files...)
	return append(layers, files...), err
}

// getenv answers for the inventory's secrets, which never enter the environment.
func (a *app) getenv(name string) (string, bool) {
	if secret, ok := a.secrets[name]; ok {
		return secret.Reveal(), true
	}
	return os.LookupEnv(name)
}

func (a *app) warn(lines ...string) {
	for _, line := range lines {
		_, _ = fmt.Fprintln(a.Err, ui.Printable(line))
	}
}
