// Package ansible turns an Ansible inventory into a spec, and a cluster's hosts into an inventory.
package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/ansible/inventory"
)

// defaultName depends on no path or host, so that operators who share an inventory agree on it.
const defaultName = "cluster"

const maxProblems = 20

// A Conversion is an inventory as a spec.
type Conversion struct {
	// YAML is a cluster.yaml. It has not been through spec.Load.
	YAML []byte
	// Notes name each variable and host that was left out, and why. What is lost comes first.
	Notes []string
	// Secrets has, for each fromEnv name in the spec, where the inventory keeps the value.
	Secrets map[string]Secret

	levels levels
}

// A Secret is a value of the inventory that stays out of the spec.
type Secret struct {
	Variable string
	At       inventory.Position
	// Reveal is a function so that no format verb can print the value.
	Reveal func() string
}

type converter struct {
	Conversion
	inv *inventory.Inventory
	// tuning are the rules that apply only to a value which is not the installer's default.
	table, tuning []rule
	// seen has the variables that a converted host has; used those that were mapped or noted.
	seen, used map[string]bool
	// referenced has those whose value was filled into another.
	referenced map[string]bool
	// changed has those to which some host gives another value than the installer's default.
	changed  map[string]inventory.Var
	notes    map[string][]note
	problems map[string]error
	// switchedOff names, and atDefault counts, the variables that get no note of their own.
	switchedOff []string
	atDefault   int
	// envNames finds the name of a secret by its variable and value.
	envNames map[[2]string]string
	bastion  *inventory.Host
	jump     string
}

// A host is one host on its way into the spec.
type host struct {
	*converter
	*inventory.Host
	vars map[string]inventory.Var
	// variable is the one being mapped.
	variable string
	keys     keys
	roles    roles
	// direct is set if the host's own SSH options turn jumping off.
	direct bool
}

// Convert maps an inventory to a spec for provider ssh, and connects to nothing. A name overrides the inventory's.
func Convert(inv *inventory.Inventory, name string) (*Conversion, error) {
	c := &converter{
		Conversion: Conversion{Secrets: map[string]Secret{}, Notes: slices.Clone(inv.Warnings)},
		inv:        inv, table: table(), tuning: tuningRules(),
		seen: map[string]bool{}, used: map[string]bool{}, referenced: map[string]bool{},
		changed: map[string]inventory.Var{}, notes: map[string][]note{},
		problems: map[string]error{}, envNames: map[[2]string]string{},
	}
	if name != "" {
		c.table = slices.Insert(c.table, 0, rule{"", "name", func(*host, any) (any, error) { return name, nil }})
	}
	hosts := c.members()
	if !slices.ContainsFunc(hosts, func(h *host) bool { return h.roles.controlPlane }) {
		return nil, c.errNoControlPlane()
	}
	c.findBastion(hosts)
	for _, h := range hosts {
		h.vars = h.Vars()
		h.mapVariables()
		h.vars = nil // each host has a copy of all that it inherits
	}
	assignWork(hosts)
	cluster := c.clusterKeys(hosts)
	cluster.set(key{"name"}, defaultName)
	if err := c.err(); err != nil {
		return nil, err
	}
	c.noteOIDCPrefixes(cluster)
	c.noteTheRest()
	c.listNotes(otherDefaults(cluster, hosts))
	c.levels = lift(cluster, hosts)
	var err error
	c.YAML, err = write(c.levels)
	return &c.Conversion, err
}

func (h *host) mapVariables() {
	for name, v := range h.vars {
		h.seen[name] = true
		if _, known := h.changed[name]; !known && !isDefault(name, v.Value) {
			h.changed[name] = v
		}
	}
	for _, r := range h.table {
		if _, set := h.vars[r.variable]; set || r.variable == "" {
			h.apply(r)
		}
	}
	for _, r := range h.tuning {
		if v, set := h.vars[r.variable]; set && !isDefault(r.variable, v.Value) {
			h.apply(r)
		}
	}
	h.variable = ""
	h.addDefaults()
}

func (h *host) apply(r rule) {
	h.variable, h.used[r.variable] = r.variable, true
	at := parseKey(r.key)
	if held, wins := h.keys.settled(at); wins {
		h.note(r.variable, "%s wins over it for %s", cmp.Or(held.variable, "--name"), at)
		return
	}
	if v := h.vars[r.variable]; r.variable != "" && (v.Value == nil || v.Value == "") {
		h.noteAt(v.At, r.variable, harmless, "it is empty")
		return
	}
	value, err := r.read(h, h.value(r.variable))
	if err == nil && value != nil {
		h.take(at, value)
	}
	h.report(r.variable, err)
}

// take is set for a rule's result. It says so where an earlier variable has given a key another value.
func (h *host) take(at key, value any) {
	fields, isMap := value.(map[string]any)
	for _, name := range sortedKeys(fields) {
		h.take(at.with(name), fields[name])
	}
	if isMap {
		return
	}
	if held, wins := h.keys.settled(at); wins && !same(held.value, value) {
		h.note(h.variable, "%s wins over it for %s", held.variable, at)
	}
	h.set(at, value)
}

// uncommented drops the comment that Ansible leaves on a bare word under :vars. In a secret, # may be meant.
func (h *host) uncommented(variable string) any {
	value := h.vars[variable].Value
	if s, ok := value.(string); ok && strings.ContainsAny(s, "#;") && !verbatim.MatchString(variable) && comment.MatchString(s) {
		h.note(variable, "mapped without the comment after it, which Ansible takes for part of the value")
		return comment.ReplaceAllString(s, "$1")
	}
	return value
}

// set gives a key of this host a value from the current variable.
func (h *host) set(at key, value any) {
	fields, isMap := value.(map[string]any)
	if !isMap {
		h.keys.put(at, origin{value, h.variable, h.vars[h.variable].At})
	}
	for name, item := range fields {
		h.set(at.with(name), item)
	}
}

// other reads a variable that another one's meaning depends on. It is zero if unset or faulty.
func other[T any](h *host, variable string, read func(any) (T, error)) (value T) {
	if v := h.vars[variable]; v.Value != nil && v.Value != "" {
		var err error
		value, err = read(h.value(variable))
		h.used[variable] = true
		h.report(variable, err)
	}
	return value
}

func (c *converter) err() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(c.problems)) {
		errs = append(errs, c.problems[name])
	}
	if more := len(errs) - maxProblems; more > 0 {
		errs = append(errs[:maxProblems], fmt.Errorf("and %d more", more))
	}
	return errors.Join(errs...)
}

// clusterKeys takes from the hosts the keys that a cluster has only once. The control-plane hosts decide.
func (c *converter) clusterKeys(hosts []*host) keys {
	cluster := keys{}
	for _, deciding := range []bool{true, false} {
		for _, h := range hosts {
			for at, o := range h.keys {
				if h.roles.controlPlane != deciding || !slices.Contains([]string{"name", "kubernetes", "api", "services"}, at[0]) {
					continue
				}
				delete(h.keys, at)
				held, taken := cluster[at]
				_, isList := o.value.([]string)
				switch {
				case !taken || isList:
					cluster.put(at, o)
				case same(held.value, o.value):
				case deciding:
					c.problems[o.variable] = fmt.Errorf("%s: %s: it differs from %s at %s, and a cluster has one %s; keep one value",
						o.at, o.variable, held.variable, held.at, at)
				default:
					text := fmt.Sprintf("a cluster has one %s, and the value at %s wins", at, held.at)
					c.noteAt(o.at, o.variable, lost, text)
				}
			}
		}
	}
	return cluster
}

// secret keeps a value in memory, and returns the reference that stands for it in the spec.
func (h *host) secret(name, variable, value string) reference {
	id := [2]string{name, value}
	if h.envNames[id] == "" {
		for suffix := "_" + strings.ToUpper(identifier(h.Name)); h.Secrets[name].Reveal != nil; suffix = "_" {
			name += suffix
		}
		h.envNames[id], h.Secrets[name] = name, Secret{variable, h.vars[variable].At, func() string { return value }}
	}
	return reference{FromEnv: h.envNames[id]}
}
