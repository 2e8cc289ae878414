package kubeadm

import (
	"slices"
	"strings"

	"slipway/internal/spec"
)

// flags has the values of each flag, by its name without dashes.
type flags map[string][]string

// parseFlags reads --name=value, --name value, and a bare --name, which is true.
func parseFlags(args []string) flags {
	parsed := flags{}
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch nextIsValue := i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"); {
		case hasValue:
		case nextIsValue:
			i++
			value = args[i]
		default:
			value = "true"
		}
		parsed[name] = append(parsed[name], value)
	}
	return parsed
}

func (f flags) last(name string) string {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// take returns a flag's value and forgets the flag, for one that the spec has a key of its own for.
func (f flags) take(name string) string {
	defer delete(f, name)
	return f.last(name)
}

// A component says what becomes of each flag of one program. A flag that it does not list is carried as it is.
type component struct {
	// unit is Slipway's name for the program, and section its key under settings.
	unit, section string
	// same are Slipway's values. Another value is carried.
	same map[string]string
	// replaced are the flags for which Slipway has its own files and addresses, to the same effect.
	replaced []string
	// fixed are the only values that Slipway works with.
	fixed map[string]string
	// refused has the remedy for each flag that Slipway cannot work with.
	refused map[string]string
}

// carryFlags puts what is left of a program's flags in the host's settings.
func (h *host) carryFlags(p *program) {
	for _, name := range sortedKeys(p.flags) {
		values, value := p.flags[name], p.flags.last(name)
		ours, hasOurs := p.same[name]
		only, isFixed := p.fixed[name]
		switch {
		case slices.Contains(p.replaced, name):
		case hasOurs && len(values) == 1 && strings.EqualFold(value, ours):
		case isFixed && strings.EqualFold(value, only):
		case isFixed:
			h.refuse("%s has --%s=%s, and Slipway works only with %s; change it", p.unit, name, value, only)
		case p.refused[name] != "":
			h.refuse("%s has --%s; %s", p.unit, name, p.refused[name])
		default:
			var carried spec.Flag
			for _, value := range values {
				carried = append(carried, h.carryValue(p, value))
			}
			h.setFlag(p.component, name, carried...)
		}
	}
}

func (h *host) setFlag(c *component, name string, values ...string) {
	h.settings[keyOf(c.section, "flags", name)] = append(spec.Flag{}, values...)
}

// checkBindAddress refuses a server that does not listen on loopback, where Slipway reaches it.
func (h *host) checkBindAddress(p *program) {
	if address := p.flags.last("bind-address"); !slices.Contains([]string{"", "0.0.0.0", "::", "127.0.0.1"}, address) {
		h.refuse("%s listens only on %s, and Slipway reaches it on loopback; set --bind-address=0.0.0.0",
			p.unit, address)
	}
}
