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
	// Notes name each variable and host that was left out, and why.
	Notes []string
	// Secrets has, for each fromEnv name in the spec, where the inventory keeps the value.
	Secrets map[string]Secret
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
	inv   *inventory.Inventory
	table []rule
	// seen has the variables that a converted host has; used those that were mapped or noted.
	seen, used map[string]bool
	notes      map[string]string
	problems   map[string]error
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
		inv:        inv, table: table(), seen: map[string]bool{}, used: map[string]bool{},
		notes: map[string]string{}, problems: map[string]error{}, envNames: map[[2]string]string{},
	}
	if name != "" {
		c.table = slices.Insert(c.table, 0, rule{"", "name", func(*host, any) (any, error) { return name, nil }})
	}
	hosts := c.members()
	if !slices.ContainsFunc(hosts, func(h *host) bool { return h.roles.controlPlane }) {
		return nil, errors.New("the inventory has no control-plane host; put one in the group masters or kube_control_plane")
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
	c.noteTheRest()
	var err error
	c.YAML, err = write(lift(cluster, hosts))
	return &c.Conversion, err
}

func (h *host) mapVariables() {
	for name := range h.vars {
		h.seen[name] = true
	}
	for _, r := range h.table {
		v, set := h.vars[r.variable]
		if !set && r.variable != "" {
			continue
		}
		h.variable = r.variable
		at := parseKey(r.key)
		if held, taken := h.keys[at]; taken {
			if _, isList := held.value.([]string); !isList && held.value != (present{}) {
				h.note(r.variable, "%s wins over it", cmp.Or(held.variable, "--name"))
				continue
			}
		}
		h.used[r.variable] = true
		if r.variable != "" && (v.Value == nil || v.Value == "") {
			h.note(r.variable, "it is empty")
			continue
		}
		value, err := r.read(h, h.uncommented(r.variable))
		if err == nil && value != nil {
			h.set(at, value)
		}
		h.report(r.variable, err)
	}
	h.variable = ""
	h.addDefaults()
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

// unused is the reason why a variable is left out. Unlike other errors, it does not stop the conversion.
type unused string

func (u unused) Error() string { return string(u) }

// report keeps the first note or problem about each variable.
func (h *host) report(variable string, err error) {
	if reason, ok := errors.AsType[unused](err); ok {
		h.note(variable, "%s", reason)
	} else if err != nil && h.problems[variable] == nil {
		h.problems[variable] = fmt.Errorf("%s: %s: %w", h.vars[variable].At, variable, err)
	}
}

func (h *host) note(variable, format string, args ...any) {
	h.noteAt(h.vars[variable].At, variable, format, args...)
}

func (c *converter) noteAt(at inventory.Position, variable, format string, args ...any) {
	if c.notes[variable] == "" {
		c.notes[variable] = fmt.Sprintf("%s: %s: %s", at, variable, fmt.Sprintf(format, args...))
	}
}

// other reads a variable that another one's meaning depends on. It is zero if unset or faulty.
func other[T any](h *host, variable string, read func(any) (T, error)) (value T) {
	if v := h.vars[variable]; v.Value != nil && v.Value != "" {
		var err error
		value, err = read(h.uncommented(variable))
		h.used[variable] = true
		h.report(variable, err)
	}
	return value
}

func (c *converter) noteTheRest() {
	reasons := reasons()
	for _, name := range slices.Sorted(maps.Keys(c.inv.Defined)) {
		switch at := c.inv.Defined[name]; {
		case c.used[name]:
		case slices.ContainsFunc(c.table, func(r rule) bool { return r.variable != name && strings.EqualFold(r.variable, name) }):
			c.noteAt(at, name, "not mapped: letter case matters to Ansible too; write %s", strings.ToLower(name))
		case c.seen[name]:
			c.noteAt(at, name, "not mapped: %s", reasons[slices.IndexFunc(reasons, func(r reason) bool { return r.names.MatchString(name) })].text)
		default:
			c.noteAt(at, name, "not mapped: no host of the cluster has it")
		}
		if note := c.notes[name]; note != "" {
			c.Notes = append(c.Notes, note)
		}
	}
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
					c.noteAt(o.at, o.variable, "a cluster has one %s, and the value at %s wins", at, held.at)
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
