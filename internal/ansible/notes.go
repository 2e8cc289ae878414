package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/ansible/inventory"
)

// A note tells what became of one variable.
type note struct {
	at             inventory.Position
	variable, text string
	severity       severity
}

// A severity orders the notes.
type severity int

const (
	lost     severity = iota // The new cluster will lack something.
	altered                  // The variable is carried over, but not quite as it was.
	harmless                 // Slipway needs no such setting.
)

// unused is the reason why a variable is left out. Unlike other errors, it does not stop the conversion.
type unused string

func (u unused) Error() string { return string(u) }

// report keeps each reason why a variable is left out, and its first problem.
func (h *host) report(variable string, err error) {
	at := h.vars[variable].At
	if reason, ok := errors.AsType[unused](err); ok {
		h.noteAt(at, variable, lost, string(reason))
	} else if err != nil && h.problems[variable] == nil {
		h.problems[variable] = fmt.Errorf("%s: %s: %w", at, variable, err)
	}
}

func (h *host) note(variable, format string, args ...any) {
	h.noteAt(h.vars[variable].At, variable, altered, fmt.Sprintf(format, args...))
}

// maxNotes bounds those about one variable, which may differ on each host.
const maxNotes = 5

// noteAt says each thing about a variable once, however many hosts have it.
func (c *converter) noteAt(at inventory.Position, variable string, weight severity, text string) {
	said := c.notes[variable]
	if len(said) < maxNotes && !slices.ContainsFunc(said, func(n note) bool { return n.text == text }) {
		c.notes[variable] = append(said, note{at, variable, text, weight})
	}
}

// noteUnread names the fields of one of the current variable's maps that no rule has asked for.
func (h *host) noteUnread(r *record) {
	if names := r.unread(); len(names) > 0 && r.err == nil {
		text := "partly mapped: left out the fields " + strings.Join(names, ", ")
		h.noteAt(h.vars[h.variable].At, h.variable, lost, text)
	}
}

var featureSwitch = regexp.MustCompile(`_enabled?$|^(enable|deploy)_|_(install|deploy)$|_install_|^openshift_use_`)

// isSwitchedOff reports whether a variable turns off a feature that is not known to be on by default.
func (c *converter) isSwitchedOff(name string) bool {
	on, err := boolean(c.changed[name].Value)
	_, hasOtherDefault := defaults()[name]
	return err == nil && !on && !hasOtherDefault && featureSwitch.MatchString(name)
}

// noteTheRest explains each variable that no rule has taken, unless a summary line covers it.
func (c *converter) noteTheRest() {
	reasons, rules := reasons(), slices.Concat(c.table, c.tuning)
	for name, at := range c.inv.Defined {
		v, isChanged := c.changed[name]
		_, hasDefault := defaults()[name]
		isMiscased := func(r rule) bool { return r.variable != name && strings.EqualFold(r.variable, name) }
		switch {
		case c.used[name] || len(c.notes[name]) > 0:
		case c.referenced[name] && !hasDefault: // It is the user's own, and has done its job.
		case slices.ContainsFunc(rules, isMiscased):
			c.noteAt(at, name, lost, "not mapped: letter case matters to Ansible too; write "+strings.ToLower(name))
		case !c.seen[name]:
			c.noteAt(at, name, harmless, "not mapped: no host of the cluster has it")
		case !isChanged:
			c.atDefault++
		case c.isSwitchedOff(name):
			c.switchedOff = append(c.switchedOff, name)
		default:
			why := reasons[slices.IndexFunc(reasons, func(r reason) bool { return r.names.MatchString(name) })]
			c.noteAt(v.At, name, why.severity, "not mapped: "+why.text)
		}
	}
}

// listNotes adds the notes by their severity, and then the lines that sum up the rest.
func (c *converter) listNotes(general []string) {
	notes := slices.Concat(slices.Collect(maps.Values(c.notes))...)
	slices.SortFunc(notes, func(a, b note) int {
		return cmp.Or(cmp.Compare(a.severity, b.severity), cmp.Compare(a.variable, b.variable),
			cmp.Compare(a.text, b.text))
	})
	for _, n := range notes {
		c.Notes = append(c.Notes, fmt.Sprintf("%s: %s: %s", n.at, n.variable, n.text))
	}
	c.Notes = append(c.Notes, general...)
	slices.Sort(c.switchedOff)
	if len(c.switchedOff) > 0 {
		c.Notes = append(c.Notes, "left out, since they only switch a feature off: "+strings.Join(c.switchedOff, ", "))
	}
	if c.atDefault > 0 {
		c.Notes = append(c.Notes,
			fmt.Sprintf("left out, since they have their installer's default: %d of the variables", c.atDefault))
	}
}

// Sources says which variable gave each key that a message about the converted spec names.
func (c *Conversion) Sources(message string) (lines []string) {
	add := func(level keys, isNamed bool) {
		for at, o := range level {
			// A message puts quotes around a name with dots, so the search stops before it.
			parts := at.parts()
			if dotted := slices.IndexFunc(parts, func(s string) bool { return strings.Contains(s, ".") }); dotted > 0 {
				parts = parts[:dotted]
			}
			name := strings.Join(parts, ".")
			if o.variable != "" && (isNamed || at[0] == "settings") && strings.Contains(message, name+":") {
				lines = append(lines, fmt.Sprintf("%s: %s: it gave %s", o.at, o.variable, name))
			}
		}
	}
	add(c.levels.cluster, true)
	for _, named := range []map[string]keys{c.levels.pools, c.levels.hosts} {
		for name, level := range named {
			add(level, strings.Contains(message, name))
		}
	}
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	return lines[:min(len(lines), maxProblems)]
}
