package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"slipway/internal/provider"
	"slipway/internal/site"
	"slipway/internal/spec"
	"slipway/internal/ui"
)

func (a *app) list() *cobra.Command {
	return a.outputFlag(a.specFlags(&cobra.Command{
		Use:   "list",
		Short: "List the clusters that this machine knows, or with -f or -i one cluster's machines",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(a.files)+len(a.inventories)+len(a.kept) > 0 {
				return a.listMachines(cmd)
			}
			return a.listClusters()
		},
	}))
}

func (a *app) listClusters() error {
	options, err := a.folders()
	if err != nil {
		return err
	}
	clusters, err := site.Known(options)
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "PROVIDER", "KUBERNETES", "HOSTS", "ENDPOINT"}}
	for _, c := range clusters {
		hosts := "-"
		if c.Hosts > 0 {
			hosts = strconv.Itoa(c.Hosts)
		}
		rows = append(rows, []string{c.Name, c.Provider, cmp.Or(c.Kubernetes, "-"), hosts, cmp.Or(c.Endpoint, "-")})
	}
	return a.print(clusters, printf("%s", ui.Table(rows)))
}

func (a *app) listMachines(cmd *cobra.Command) error {
	c, err := a.open(false)
	if err != nil {
		return err
	}
	machines, err := c.Observer().Machines(cmd.Context())
	if err != nil {
		return err
	}
	type row struct {
		Name    string         `json:"name"`
		Pool    string         `json:"pool"`
		Roles   []spec.Role    `json:"roles"`
		State   provider.State `json:"state,omitempty"`
		Address string         `json:"address"`
	}
	list, rows := []row{}, [][]string{{"NAME", "POOL", "ROLES", "STATE", "ADDRESS"}}
	for _, m := range machines {
		r := row{m.Name, m.Pool, m.Roles, m.State, m.Address}
		if m.UserProvided != nil {
			r.State = "" // no provider watches it, and this command logs in nowhere
		}
		list, rows = append(list, r), append(rows, []string{r.Name, r.Pool, ui.Join(r.Roles), cmp.Or(string(r.State), "-"), r.Address})
	}
	return a.print(list, printf("%s", ui.Table(rows)))
}
