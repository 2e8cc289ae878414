package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
)

// Only replies enter a cluster from anywhere but the machine itself.
const filterTable = `table ip %[1]s {
	chain forward {
		type filter hook forward priority 0;
		oifname %[2]q iifname != %[2]q ct state != { established, related } drop;
	}
}`

const natTable = `table ip %s {
	chain postrouting {
		type nat hook postrouting priority 100;
		ip saddr %s oifname != %q masquerade;
	}
}`

// An uplink that Slipway made forward passes on only replies, and ports that the machine's owner has published.
// The table is also the note, shared by all clusters, that the setting is to be restored.
const guardTable = `table ip %s {
	chain forward {
		type filter hook forward priority 0;
		ct state established,related accept;
		ct status dnat accept;
		iifname %q drop;
	}
}`

const guardPrefix = "slipway-uplink-"

func (c *cluster) filterName() string { return "slipway-" + c.ID }
func (c *cluster) natName() string    { return "slipway-" + c.ID + "-nat" }

// guardName is in hex because a link's name may have characters that a table's may not.
func guardName(link string) string { return fmt.Sprintf("%s%x", guardPrefix, link) }

// forwarding is set link by link: net.ipv4.ip_forward would overwrite every link's setting, and more.
func forwarding(link string) sysctl { return sysctl("net/ipv4/conf/" + link + "/forwarding") }

func (c *cluster) firewallRepairs(ctx context.Context, ups []netlink.Link) ([]repair, error) {
	tables, err := listTables(ctx)
	if err != nil {
		return nil, err
	}
	var repairs []repair
	if !slices.Contains(tables, c.filterName()) {
		repairs = append(repairs, repair{"firewall", func() error { return nft(ctx, filterTable, c.filterName(), c.bridge()) }})
	}
	if len(ups) > 0 && !slices.Contains(tables, c.natName()) {
		repairs = append(repairs, repair{"outbound NAT", func() error { return nft(ctx, natTable, c.natName(), c.Subnet, c.bridge()) }})
	}
	for _, up := range ups {
		link := up.Attrs().Name
		guarded, noted := slices.Contains(tables, guardName(link)), exists(c.runPath(guardName(link)))
		if !forwarding(link).on() || guarded != noted {
			repairs = append(repairs, repair{"forwarding from " + link, func() error { return c.forwardFrom(ctx, link, guarded) }})
		}
	}
	chain := forwardChain(ctx)
	if missing := c.passRules(chain, false); len(missing) > 0 && mayDrop(chain) {
		repairs = append(repairs, repair{"rules in iptables' FORWARD chain", func() error { return iptables(ctx, "-I", missing) }})
	}
	return repairs, nil
}

func (c *cluster) forwardFrom(ctx context.Context, link string, guarded bool) error {
	// This second note outlasts a flush of the machine's firewall.
	if err := errors.Join(makeDir(c.runPath(), 0o700), os.WriteFile(c.runPath(guardName(link)), nil, 0o600)); err != nil {
		return err
	}
	if !guarded {
		if err := nft(ctx, guardTable, guardName(link), link); err != nil {
			return err
		}
	}
	return forwarding(link).set("1")
}

func (c *cluster) removeFirewall(ctx context.Context) error {
	if err := iptables(ctx, "-D", c.passRules(forwardChain(ctx), true)); err != nil {
		return err
	}
	tables, err := listTables(ctx)
	if err != nil {
		return err
	}
	links, err := whole(netlink.LinkList)
	if err != nil {
		return err
	}
	last := !slices.ContainsFunc(links, func(l netlink.Link) bool { return bridgeName.MatchString(l.Attrs().Name) })
	// If forwarding has since been turned on for the whole machine, someone else relies on it.
	if last && !sysctl("net/ipv4/ip_forward").on() {
		for _, l := range links {
			link := l.Attrs().Name
			if slices.Contains(tables, guardName(link)) || exists(c.runPath(guardName(link))) {
				if err := forwarding(link).set("0"); err != nil {
					return err
				}
			}
		}
	}
	var script strings.Builder
	for _, table := range tables {
		if table == c.filterName() || table == c.natName() || last && strings.HasPrefix(table, guardPrefix) {
			script.WriteString("delete table ip " + table + ";")
		}
	}
	if script.Len() == 0 {
		return nil
	}
	return nft(ctx, "%s", script.String())
}

func nft(ctx context.Context, script string, args ...any) error {
	_, err := run(ctx, "nft", fmt.Sprintf(script, args...))
	return err
}

func listTables(ctx context.Context) ([]string, error) {
	if err := needPrograms(program{"nft", "nftables"}); err != nil {
		return nil, err
	}
	out, err := run(ctx, "nft", "list", "tables", "ip")
	var tables []string
	for line := range strings.Lines(out) {
		tables = append(tables, strings.TrimPrefix(strings.TrimSpace(line), "table ip "))
	}
	return tables, err
}

// forwardChain returns iptables' FORWARD chain. Where iptables is absent or cannot show it, there is none to get past.
func forwardChain(ctx context.Context) []string {
	if _, err := exec.LookPath("iptables"); err != nil {
		return nil
	}
	out, _ := run(ctx, "iptables", "-w", "-S", "FORWARD")
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' })
}

// mayDrop says whether the chain has a policy or rules. No table of ours can overrule a drop there.
func mayDrop(chain []string) bool {
	return slices.ContainsFunc(chain, func(line string) bool { return line != "-P FORWARD ACCEPT" })
}

// passRules returns those of the cluster's rules that are present in the chain, or those that are not.
func (c *cluster) passRules(chain []string, present bool) []string {
	rules := []string{
		"FORWARD -i " + c.bridge() + " -j ACCEPT",
		"FORWARD -o " + c.bridge() + " -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT",
	}
	if len(c.Networks) > 0 {
		rules = append(rules, "FORWARD -i "+c.bridge()+"-+ -o "+c.bridge()+"-+ -j ACCEPT")
	}
	return slices.DeleteFunc(rules, func(rule string) bool { return slices.Contains(chain, "-A "+rule) != present })
}

func iptables(ctx context.Context, verb string, rules []string) error {
	for _, rule := range rules {
		if _, err := run(ctx, "iptables", append([]string{"-w", verb}, strings.Fields(rule)...)...); err != nil {
			return err
		}
	}
	return nil
}
