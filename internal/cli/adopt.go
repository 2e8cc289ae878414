package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"slipway/internal/ansible"
	"slipway/internal/decide"
	"slipway/internal/inspect"
	"slipway/internal/kubeadm"
	"slipway/internal/spec"
)

func (a *app) adopt() *cobra.Command {
	var undo bool
	var name string
	var ssh spec.SSH
	cmd := a.lockFlag(a.clusterFlags(&cobra.Command{
		Use:   "adopt HOST | --undo",
		Short: "Print the cluster.yaml of a cluster that kubeadm or kubespray made",
		Long: `Print the cluster.yaml of a cluster that kubeadm or kubespray made, and change nothing.
HOST is one of its control-plane hosts. Slipway learns the others there, and logs in to each in the same way.
It lists on stderr what it would leave alone, and exits 1 if anything stands in the way.
"slipway up --adopt" then takes the cluster over, and --undo hands it back.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case undo && len(args) == 0:
				return a.undoAdoption(cmd)
			case undo || len(args) == 0:
				return errors.New("name one control-plane host, or give only --undo; see `slipway adopt --help`")
			}
			return a.describeCluster(cmd, args[0], name, ssh)
		},
	}))
	cmd.Args = cobra.MaximumNArgs(1)
	flags := cmd.Flags()
	flags.BoolVar(&undo, "undo", false, "hand the spec's cluster back to kubeadm")
	flags.StringVar(&name, "name", "", `the cluster's `+"`NAME`"+` (default: the inventory's, else "cluster")`)
	flags.StringVar(&ssh.User, "user", "", "the login `USER`")
	flags.IntVar(&ssh.Port, "port", 0, "the `PORT` of sshd")
	flags.StringVar((*string)(&ssh.KeyFile), "key-file", "", "the private key `FILE`")
	flags.StringVar(&ssh.Bastion, "bastion", "", "a jump host, as `[USER@]HOST[:PORT]`")
	return cmd
}

func (a *app) adoptFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.intent.Adopt, "adopt", false, "take over the cluster that kubeadm runs on the spec's hosts")
	return cmd
}

func (a *app) describeCluster(cmd *cobra.Command, first, name string, ssh spec.SSH) error {
	setsOther := func(set string) bool { return !strings.HasPrefix(set, "ssh.") }
	if len(a.files)+len(a.kept) > 0 || a.output == "json" || slices.ContainsFunc(a.sets, setsOther) {
		return errors.New("this prints a new spec, and takes only the ways to log in: " +
			"use -i, or --set for keys under ssh")
	}
	logins, err := a.inventoryLogins(name)
	if err != nil {
		return err
	}
	named := slices.Collect(maps.Keys(logins.Hosts))
	logins.SSH.User, logins.SSH.Port = cmp.Or(ssh.User, logins.SSH.User), cmp.Or(ssh.Port, logins.SSH.Port)
	logins.SSH.KeyFile = cmp.Or(ssh.KeyFile, logins.SSH.KeyFile)
	logins.SSH.Bastion = cmp.Or(ssh.Bastion, logins.SSH.Bastion)
	if i := slices.IndexFunc(named, func(host string) bool { return logins.Hosts[host].Address == first }); i >= 0 {
		first = named[i]
	} else if !slices.Contains(named, first) {
		logins.Hosts[first] = kubeadm.Login{Address: first}
	}
	found, err := inspect.Describe(cmd.Context(), first, logins, named, func(text []byte) (*inspect.Cluster, error) {
		a.close()
		cfg, err := spec.Load([]spec.Input{{Name: "the hosts to log in to", Data: text}}, a.sets)
		if err != nil {
			return nil, err
		}
		return a.openSpec(cfg, true)
	})
	if a.close(); err != nil {
		return err
	}
	return a.printDescription(found)
}

// printDescription prints the spec even if the cluster cannot be adopted yet, since it shows what was understood.
func (a *app) printDescription(found *inspect.Description) error {
	text, err := found.Spec(found.Logins)
	if err != nil {
		return err
	}
	if _, err := a.Out.Write(text); err != nil {
		return err
	}
	for _, note := range found.Notes {
		a.warn("note: " + note)
	}
	a.warnOfInventorySecrets()
	obstacles := found.Obstacles
	if len(obstacles) == 0 {
		cfg, err := spec.Load([]spec.Input{{Name: "cluster.yaml", Data: text}}, nil)
		if err == nil {
			err = a.checkOffline(cfg)
		}
		if err != nil {
			obstacles = strings.Split(err.Error(), "\n")
		}
	}
	if len(obstacles) > 0 {
		return fmt.Errorf("the spec was printed, but this stands in the way of an adoption:\n  - %s",
			strings.Join(obstacles, "\n  - "))
	}
	a.warn("Nothing was changed. `slipway plan --adopt` shows what `slipway up --adopt` would do with this spec.")
	return nil
}

// inventoryLogins takes only the names, addresses and SSH settings from the inventories, if there are any.
// All else is read from the hosts, which may have changed since the inventory last ran.
func (a *app) inventoryLogins(name string) (kubeadm.Logins, error) {
	logins := kubeadm.Logins{Cluster: cmp.Or(name, "cluster"), Hosts: map[string]kubeadm.Login{}}
	if len(a.inventories) == 0 {
		return logins, nil
	}
	inv, err := ansible.Read(a.inventories...)
	if err != nil {
		return logins, err
	}
	converted, err := ansible.Convert(inv, name)
	if err != nil {
		return logins, err
	}
	// The spec's own loader would also demand that the rest is valid.
	var layer struct {
		Name  string
		SSH   spec.SSH
		Pools map[string]struct{ SSH yaml.Node }
		Hosts map[string]struct {
			Pool, Address string
			SSH           yaml.Node
		}
	}
	errs := []error{yaml.Unmarshal(converted.YAML, &layer)}
	logins.Cluster, logins.SSH, a.secrets = layer.Name, layer.SSH, converted.Secrets
	for host, entry := range layer.Hosts {
		login := kubeadm.Login{Address: cmp.Or(entry.Address, host)}
		for _, level := range []yaml.Node{layer.Pools[entry.Pool].SSH, entry.SSH} {
			if !level.IsZero() {
				errs = append(errs, level.Decode(&login.SSH))
			}
		}
		logins.Hosts[host] = login
	}
	return logins, errors.Join(errs...)
}

func (a *app) undoAdoption(cmd *cobra.Command) error {
	if _, err := a.open(true); err != nil {
		return err
	}
	if _, err := a.engine(cmd).Run(cmd.Context(), decide.Unadopt{}); err != nil {
		return err
	}
	a.site.State.Remove()
	result := struct {
		Name string `json:"name"`
	}{a.site.Spec.Name}
	return a.print(result, printf("Cluster %s is kubeadm's again. Use its own admin.conf from now on.\n", result.Name))
}
