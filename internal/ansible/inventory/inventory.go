// Package inventory reads Ansible inventories as Ansible does, and evaluates nothing in them.
package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	maxHosts     = 10_000
	maxGroups    = 20_000
	maxDepth     = 64
	maxFileBytes = 4 << 20
	// maxEntries bounds what ranges and aliases expand to, and maxInherited what hosts take from groups.
	maxEntries   = 500_000
	maxInherited = 10_000_000
	maxTextBytes = 32 << 20
)

// An Inventory is hosts, groups and their variables.
type Inventory struct {
	// Hosts are in the order of their first mention.
	Hosts []*Host
	// Defined has the first definition of every variable, whether or not a host ends up with it.
	Defined map[string]Position
	// Warnings name what was passed over.
	Warnings []string

	hosts   map[string]*Host
	groups  map[string]*group
	order   []*group
	entries int
	text    int
}

// A Position is a line of a file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return p.File + ":" + strconv.Itoa(p.Line) }

func (p Position) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// A Var is a variable's value and where it was set. The value is nil, a bool, Number, string, Unsafe
// or Vault, or a []any or map[string]any of these.
type Var struct {
	Value any
	At    Position
}

// A Host is one entry of the inventory.
type Host struct {
	Name string
	At   Position

	direct []*group
	// groups has the ancestors too, lowest precedence first.
	groups   []*group
	vars     map[string]Var
	fileVars map[string]Var
}

type group struct {
	name            string
	hosts           []*Host
	children        []*group
	parents         map[*group]Position
	depth, priority int
	vars            map[string]Var
	// fileVars has a layer for each source's group_vars.
	fileVars []map[string]Var
}

func newInventory() *Inventory {
	inv := &Inventory{Defined: map[string]Position{}, hosts: map[string]*Host{}, groups: map[string]*group{}}
	all, _ := inv.group("all", Position{})
	ungrouped, _ := inv.group("ungrouped", Position{})
	all.adopt(ungrouped, Position{})
	return inv
}

// Host returns the host of that name, or nil.
func (inv *Inventory) Host(name string) *Host { return inv.hosts[name] }

// In reports whether the host is in any of the groups, directly or through a child.
func (h *Host) In(groups ...string) bool {
	return slices.ContainsFunc(h.groups, func(g *group) bool { return slices.Contains(groups, g.name) })
}

// Groups returns the names of the groups that list hosts, in the order of their first mention.
func (inv *Inventory) Groups() (names []string) {
	for _, g := range inv.order {
		if len(g.hosts) > 0 {
			names = append(names, g.name)
		}
	}
	return names
}

// A Join puts the hosts of some groups in another as well, as a playbook's group_by does.
type Join struct {
	Group   string
	Members []string
}

func (inv *Inventory) join(j Join) error {
	isSettled := func(h *Host) bool { return h.In(j.Group) || !h.In(j.Members...) }
	joining := slices.DeleteFunc(slices.Clone(inv.Hosts), isSettled)
	if len(joining) == 0 {
		return nil
	}
	g, err := inv.group(j.Group, joining[0].At)
	if err != nil {
		return err
	}
	for _, h := range joining {
		g.add(h)
	}
	return inv.settle()
}

// Vars returns the host's variables after Ansible's precedence.
func (h *Host) Vars() map[string]Var {
	vars := map[string]Var{}
	for _, g := range h.groups {
		maps.Copy(vars, g.vars)
	}
	for _, groups := range [][]*group{h.groups[:1], h.groups[1:]} {
		for source := range h.groups[0].fileVars {
			for _, g := range groups {
				maps.Copy(vars, g.fileVars[source])
			}
		}
	}
	maps.Copy(vars, h.vars)
	maps.Copy(vars, h.fileVars)
	return vars
}

func (inv *Inventory) spend(entries, text int, at Position) error {
	inv.entries, inv.text = inv.entries+entries, inv.text+text
	if inv.entries > maxEntries || inv.text > maxTextBytes {
		return at.errorf("with its ranges and aliases expanded, the inventory is over the limit of %d entries or %d MiB of text",
			maxEntries, maxTextBytes>>20)
	}
	return nil
}

func (inv *Inventory) warn(at Position, format string, args ...any) {
	inv.Warnings = append(inv.Warnings, at.errorf(format, args...).Error())
}

// group returns the group of that name, and makes it if need be.
func (inv *Inventory) group(name string, at Position) (*group, error) {
	if g := inv.groups[name]; g != nil {
		return g, nil
	}
	if len(inv.order) >= maxGroups {
		return nil, at.errorf("there are more groups than the limit of %d", maxGroups)
	}
	g := &group{name: name, priority: 1, parents: map[*group]Position{}, vars: map[string]Var{}}
	inv.groups[name], inv.order = g, append(inv.order, g)
	return g, nil
}

func (g *group) adopt(child *group, at Position) {
	if _, known := child.parents[g]; !known {
		child.parents[g], g.children = at, append(g.children, child)
	}
}

func (g *group) add(h *Host) {
	if !slices.Contains(h.direct, g) {
		h.direct, g.hosts = append(h.direct, g), append(g.hosts, h)
	}
}

func (inv *Inventory) define(vars map[string]Var, name string, v Var) {
	vars[name] = v
	if _, seen := inv.Defined[name]; !seen {
		inv.Defined[name] = v.At
	}
}

func (inv *Inventory) setGroupVar(g *group, name string, v Var) error {
	if name != "ansible_group_priority" {
		inv.define(g.vars, name, v)
		return nil
	}
	priority, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(v.Value)), 64)
	if err != nil {
		return v.At.errorf("ansible_group_priority is not a number")
	}
	g.priority = int(priority)
	return nil
}

// addHosts puts the hosts of a pattern, such as web[1:3]:2222, in a group.
func (inv *Inventory) addHosts(g *group, pattern string, vars map[string]Var, at Position) error {
	pattern, port := splitPort(pattern)
	names, err := expand(pattern)
	if err != nil {
		return at.errorf("%w", err)
	}
	if err := inv.spend(len(names)*(1+len(vars)), 0, at); err != nil {
		return err
	}
	for _, name := range names {
		h := inv.hosts[name]
		if h == nil {
			if len(inv.Hosts) >= maxHosts {
				return at.errorf("there are more hosts than the limit of %d", maxHosts)
			}
			h = &Host{Name: name, At: at, vars: map[string]Var{}}
			inv.hosts[name], inv.Hosts = h, append(inv.Hosts, h)
			if port != "" {
				inv.define(h.vars, "ansible_port", Var{Number{port, port}, at})
			}
		}
		g.add(h)
		for key, v := range vars {
			// Ansible looks a name up among the groups first.
			if namesake := inv.groups[name]; namesake == nil {
				inv.define(h.vars, key, v)
			} else if err := inv.setGroupVar(namesake, key, v); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle hangs the groups under all, and works out each host's groups in order of precedence.
func (inv *Inventory) settle() error {
	all, ungrouped := inv.groups["all"], inv.groups["ungrouped"]
	for _, g := range inv.order[1:] {
		if len(g.parents) == 0 {
			all.adopt(g, Position{})
		}
	}
	for _, h := range inv.Hosts {
		switch namesake := inv.groups[h.Name]; {
		case slices.ContainsFunc(h.direct, func(g *group) bool { return g != all && g != ungrouped }):
			h.direct = slices.DeleteFunc(h.direct, func(g *group) bool { return g == ungrouped })
		case namesake != nil && namesake != all && namesake != ungrouped && !slices.Contains(h.direct, ungrouped):
			ungrouped.adopt(namesake, h.At) // here too Ansible takes the name for the group's
		default:
			ungrouped.add(h)
		}
	}
	if err := inv.measureDepths(); err != nil {
		return err
	}
	steps := 0
	for _, h := range inv.Hosts {
		h.groups = nil
		seen := map[*group]bool{}
		for queue := slices.Clone(h.direct); len(queue) > 0; queue = queue[1:] {
			if g := queue[0]; !seen[g] {
				seen[g], h.groups = true, append(h.groups, g)
				queue = slices.AppendSeq(queue, maps.Keys(g.parents))
				steps += 1 + len(g.parents)
			}
		}
		if steps > 2*maxEntries {
			return h.At.errorf("hosts are in groups more often than the limit of %d times", 2*maxEntries)
		}
		slices.SortFunc(h.groups, func(a, b *group) int {
			return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
		})
	}
	ungrouped.hosts = slices.DeleteFunc(ungrouped.hosts, func(h *Host) bool { return !slices.Contains(h.direct, ungrouped) })
	return nil
}

// measureDepths gives each group the length of its longest way up to all. What is never reached lies in or under a cycle.
func (inv *Inventory) measureDepths() error {
	waiting := map[*group]int{}
	var ready []*group
	for _, g := range inv.order {
		if waiting[g] = len(g.parents); len(g.parents) == 0 {
			ready = append(ready, g)
		}
	}
	for ; len(ready) > 0; ready = ready[1:] {
		g := ready[0]
		for _, child := range g.children {
			if child.depth = max(child.depth, g.depth+1); child.depth > maxDepth {
				return child.parents[g].errorf("groups are nested deeper than the limit of %d levels", maxDepth)
			}
			if waiting[child]--; waiting[child] == 0 {
				ready = append(ready, child)
			}
		}
	}
	stuck := func(g *group) bool { return waiting[g] > 0 }
	first := slices.IndexFunc(inv.order, stuck)
	if first < 0 {
		return nil
	}
	for g, seen := inv.order[first], map[*group]bool{}; ; {
		parents := slices.SortedFunc(maps.Keys(g.parents), func(a, b *group) int { return cmp.Compare(a.name, b.name) })
		parent := parents[slices.IndexFunc(parents, stuck)]
		if at := g.parents[parent]; seen[g] && at.Line > 0 {
			return at.errorf("group %s is a child of %s, and that makes a cycle of groups; remove one of its links", g.name, parent.name)
		}
		seen[g], g = true, parent
	}
}
