package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// maxHostsEntries is the largest cluster whose workers are in every /etc/hosts. The files would otherwise grow with its square.
const maxHostsEntries = 250

// hostsBlock keeps the cluster's names in a block of /etc/hosts, a file that stays the host's own.
func hostsBlock(h *host) {
	lines := h.c.sharedHosts
	if !h.c.isListed(h.Host) {
		lines += h.c.hostsLines(h.Host)
	}
	u := h.unit(facts.HostsUnit, desired.System, "The cluster's names in /etc/hosts")
	// cloud-init may write the whole file at each boot.
	u.Type, u.Reloads, u.After = "oneshot", true, []string{"cloud-init", "cloud-init-network"}
	script := "sh " + u.reads(public(facts.HostsScript, h.template("hosts.sh", nil)))
	u.reads(public("/etc/slipway/hosts", lines))
	u.Service = append(u.Service, "ExecReload="+script+" write", "ExecStop="+script+" remove")
	u.finish(script + " write")
}

func (c *cluster) isListed(h *topology.Host) bool {
	return len(c.Hosts) <= maxHostsEntries || !slices.Equal(h.Roles, []spec.Role{spec.Worker})
}

func (c *cluster) listedEverywhere() []*topology.Host {
	return slices.DeleteFunc(slices.Clone(c.Hosts), func(h *topology.Host) bool { return !c.isListed(h) })
}

func (c *cluster) hostsDomain() string { return cmp.Or(c.Spec.Domain, "localdomain") }

func (c *cluster) hostName(h *topology.Host) string {
	return strings.TrimSuffix(h.Node, "."+c.hostsDomain())
}

func (c *cluster) hostsLines(hosts ...*topology.Host) string {
	var text strings.Builder
	networks := c.Spec.Isolated()
	for _, h := range hosts {
		name := c.hostName(h)
		fmt.Fprintf(&text, "%s %s.%s %[2]s\n", h.On(c.Spec.ServiceNetworks.Hostnames), name, c.hostsDomain())
		for _, network := range networks {
			fmt.Fprintf(&text, "%s %s.%s %[2]s\n", h.On(network), name+"."+c.Spec.Label(network), c.hostsDomain())
		}
	}
	return text.String()
}
