package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/decide"
	"slipway/internal/legacy"
	"slipway/internal/plan"
)

// A usageError ends with exit code 2, as argparse's did.
type usageError struct{ error }

// oldCluster is bin/cluster's command line.
func (a *app) oldCluster() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster ACTION PROVIDER CLUSTER_ID",
		Short: "The command line of openshift-ansible's bin/cluster",
		Long: `The command line of openshift-ansible's bin/cluster, on gce, aws, libvirt, openstack and local.
What it installs is upstream Kubernetes, not OpenShift. Each command is translated to a spec, which
` + "`slipway config show --cluster CLUSTER_ID`" + ` prints.`,
		Version: currentVersion().Version,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError{fmt.Errorf("choose an action: create, add-nodes, config, update, terminate, list or service; see `%s --help`", cmd.CommandPath())}
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usageError{fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())}
	})
	cmd.PersistentFlags().CountP("verbose", "v", "accepted for old scripts; progress is always shown")
	cmd.AddCommand(a.oldCreate(), a.oldAddNodes(), a.oldConfig(), a.oldUpdate(), a.oldTerminate(), a.oldList(), a.oldService())
	return cmd
}

// oldAction has the flags that every action takes. Its use line gives the number of arguments.
func (a *app) oldAction(use, short string, run func(*oldRun, []string) error) (*cobra.Command, *legacy.Command) {
	c := &legacy.Command{Getenv: os.LookupEnv}
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if most := strings.Count(use, " "); len(args) > most || len(args) < most-strings.Count(use, "[") {
			return usageError{fmt.Errorf("write: %s", cmd.UseLine())}
		}
		args = append(args, "")
		c.Provider, c.Cluster, c.DeploymentType = args[0], args[1], cmp.Or(c.DeploymentType, os.Getenv("OS_DEPLOYMENT_TYPE"), "origin")
		folders, err := a.folders()
		if err != nil {
			return err
		}
		if !slices.Contains(legacy.DeploymentTypes(), c.DeploymentType) {
			return usageError{fmt.Errorf("deployment type %q is not one of %s", c.DeploymentType, strings.Join(legacy.DeploymentTypes(), ", "))}
		}
		if err := legacy.Allowed(folders.Home, c.Provider, c.Cluster); err != nil {
			return usageError{err}
		}
		if c.CloudProvider && c.Provider != "openstack" {
			return usageError{errors.New("--cloudprovider is for openstack only")}
		}
		return run(&oldRun{app: a, cmd: cmd, command: *c, folders: folders}, args[2:])
	}}
	flags := cmd.Flags()
	flags.StringVarP(&c.DeploymentType, "deployment-type", "t", "", "picks a new cluster's image and user: origin, atomic-enterprise or openshift-enterprise")
	flags.StringVar(&c.Environment, "env", "", "the `ENVIRONMENT` tag (default dev)")
	flags.StringArrayVarP(&c.Options, "option", "o", nil, "an option, as `KEY=VALUE`")
	flags.BoolP("profile", "p", false, "accepted for old scripts; progress always has times")
	flags.StringP("product-type", "T", "", "accepted for old scripts")
	return cmd, c
}

func (a *app) oldCreate() *cobra.Command {
	var masters, nodes, infra, etcd uint
	cmd, c := a.oldAction("create PROVIDER CLUSTER_ID", "Make a cluster, or finish or grow one that exists", func(r *oldRun, _ []string) error {
		a.warn("Slipway installs upstream Kubernetes, not OpenShift; the deployment type picks only the image and login user.")
		return r.up(decide.Converge{}, func(counts map[string]int) error {
			for pool, count := range map[string]uint{"master": masters, "compute": nodes, "infra": infra, "etcd": etcd} {
				counts[pool] = max(counts[pool], int(count))
			}
			return nil
		})
	})
	cmd.Flags().UintVarP(&masters, "masters", "m", 1, "how many masters: 1, 3 or 5")
	cmd.Flags().UintVarP(&nodes, "nodes", "n", 2, "how many compute nodes")
	cmd.Flags().UintVarP(&infra, "infra", "i", 1, "how many infra nodes")
	cmd.Flags().UintVarP(&etcd, "etcd", "e", 0, "how many etcd hosts; with none, etcd runs on the masters")
	cmd.Flags().BoolVarP(&c.CloudProvider, "cloudprovider", "c", false, "prepare the nodes for OpenStack's cloud controller")
	return cmd
}

func (a *app) oldAddNodes() *cobra.Command {
	var nodes, infra uint
	cmd, _ := a.oldAction("add-nodes PROVIDER CLUSTER_ID", "Add nodes to a cluster", func(r *oldRun, _ []string) error {
		return r.up(decide.Converge{}, func(counts map[string]int) error {
			err := r.mustExist(counts)
			counts["compute"], counts["infra"] = counts["compute"]+int(nodes), counts["infra"]+int(infra)
			return err
		})
	})
	cmd.Flags().UintVarP(&nodes, "nodes", "n", 1, "how many compute nodes to add")
	cmd.Flags().UintVarP(&infra, "infra", "i", 1, "how many infra nodes to add")
	return cmd
}

func (a *app) oldConfig() *cobra.Command {
	cmd, _ := a.oldAction("config PROVIDER CLUSTER_ID", "Install or reconfigure a cluster's machines", func(r *oldRun, _ []string) error {
		return r.up(decide.Converge{}, r.mustExist)
	})
	return cmd
}

func (a *app) oldUpdate() *cobra.Command {
	const use, short = "update PROVIDER CLUSTER_ID", "Update each host's packages in turn, and reconfigure"
	return a.barePodsFlag(a.oldForced(use, short, "drains each host of %s in turn", func(r *oldRun) error {
		if err := r.up(decide.Maintain{Maintenance: plan.Maintenance{Packages: true}}, r.mustExist); err != nil {
			return err
		}
		// A package may have undone a setting.
		return r.up(decide.Converge{}, r.mustExist)
	}))
}

func (a *app) oldTerminate() *cobra.Command {
	return a.oldForced("terminate PROVIDER CLUSTER_ID", "Destroy a cluster", "will destroy the ENTIRE %s cluster", func(r *oldRun) error {
		if _, err := r.open(nil); err != nil {
			return err
		}
		return a.takeDown(r.cmd)
	})
}

// oldForced asks as bin/cluster did: on any standard input, and only y or Y goes on.
func (a *app) oldForced(use, short, warning string, run func(*oldRun) error) *cobra.Command {
	var force bool
	cmd, _ := a.oldAction(use, short, func(r *oldRun, _ []string) error {
		if !force {
			_, _ = fmt.Fprintf(a.Err, "This "+warning+". Are you sure? [y/N] ", r.command.Cluster)
			if answer, _ := bufio.NewReader(a.In).ReadString('\n'); !strings.EqualFold(strings.TrimSpace(answer), "y") {
				return errors.New("aborted, as you asked")
			}
		}
		return run(r)
	})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "do not ask")
	return cmd
}

func (a *app) oldList() *cobra.Command {
	cmd, _ := a.oldAction("list PROVIDER [CLUSTER_ID]", "List a cluster's machines, or those of all", func(r *oldRun, _ []string) error { return r.list() })
	return cmd
}

func (a *app) oldService() *cobra.Command {
	cmd, _ := a.oldAction("service PROVIDER CLUSTER_ID started|stopped|restarted|reloaded", "Start, stop or restart the kubelets, and then the control plane", func(r *oldRun, args []string) error {
		// None of these programs can reload.
		verb := map[string]plan.Verb{
			"started": plan.Start, "stopped": plan.Stop, "restarted": plan.Restart, "reloaded": plan.Restart,
		}[args[0]]
		if verb == "" {
			return usageError{fmt.Errorf("state %q is not one of started, stopped, restarted, reloaded", args[0])}
		}
		if _, err := r.open(nil); err != nil {
			return err
		}
		// A script has said what it wants, and bin/cluster had no flag to confirm it with.
		a.yes = a.yes && !isTerminal(a.In)
		outcome, err := a.engine(r.cmd).Run(r.cmd.Context(), decide.Control{Verb: verb})
		if err != nil {
			return err
		}
		return outcome.Last.LeftOut()
	})
	return cmd
}
