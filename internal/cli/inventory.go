package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"slipway/internal/ansible/inventory"
	"slipway/internal/ui"
)

func (a *app) inventory() *cobra.Command {
	var host string
	cmd := &cobra.Command{
		Use:   "inventory --list | --host HOST",
		Short: "Print the cluster as a dynamic Ansible inventory, or with -i alone, an inventory as Slipway reads it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(a.inventories) > 0 && len(a.files)+len(a.sets) == 0 {
				return a.showInventory(host)
			}
			return a.exportInventory(cmd, host)
		},
	}
	cmd.Flags().Bool("list", false, "print every group and host")
	cmd.Flags().StringVar(&host, "host", "", "print the variables of one `HOST`")
	cmd.MarkFlagsOneRequired("list", "host")
	cmd.MarkFlagsMutuallyExclusive("list", "host")
	return a.outputFlag(a.specFlags(cmd))
}

func (a *app) showInventory(host string) error {
	inv, err := inventory.Read(a.inventories...)
	if err != nil {
		return err
	}
	a.warn(inv.Warnings...)
	if host == "" {
		return inv.WriteList(a.Out)
	}
	if inv.Host(host) == nil {
		return noSuchHost(host)
	}
	return ui.JSON(a.Out, inv.Host(host).Values())
}

func (a *app) exportInventory(cmd *cobra.Command, host string) error {
	c, err := a.open(false)
	if err != nil {
		return err
	}
	export, err := c.Inventory(cmd.Context())
	if err != nil {
		return err
	}
	if host == "" {
		return ui.JSON(a.Out, export)
	}
	if export.Hosts[host] == nil {
		return noSuchHost(host)
	}
	return ui.JSON(a.Out, export.Hosts[host])
}

func noSuchHost(name string) error {
	return fmt.Errorf("the inventory has no host %q; --list shows them all", name)
}
