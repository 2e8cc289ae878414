package ansible

import (
	"regexp"
	"strings"

	"slipway/internal/ansible/inventory"
)

// bareReference is the only Jinja that is filled in.
var bareReference = regexp.MustCompile(`\{\{\s*([A-Za-z_]\w*)\s*\}\}`)

// A variable's references are followed this often, which ends a loop, and give a text of at most this size.
const (
	maxReferences  = 100
	maxFilledBytes = 1 << 20
)

// value returns a variable as the playbooks would see it. Jinja that cannot be filled in stays, for text to refuse.
func (h *host) value(variable string) any {
	f := filler{h, maxReferences}
	return f.fill(h.uncommented(variable))
}

// A filler fills in the references of one variable.
type filler struct {
	*host
	left int
}

func (f *filler) fill(value any) any {
	switch value := value.(type) {
	case string:
		return f.fillText(value)
	case []any:
		filled := make([]any, len(value))
		for i, item := range value {
			filled[i] = f.fill(item)
		}
		return filled
	case map[string]any:
		filled := make(map[string]any, len(value))
		for name, item := range value {
			filled[name] = f.fill(item)
		}
		return filled
	}
	return value
}

func (f *filler) fillText(template string) any {
	if !isJinja(template) {
		return template
	}
	// A reference that is the whole value keeps its type, which may be a list or a map.
	if match := bareReference.FindStringSubmatch(template); match != nil && match[0] == template {
		if value, found := f.lookUp(match[1]); found {
			return value
		}
		return template
	}
	size := len(template)
	return bareReference.ReplaceAllStringFunc(template, func(reference string) string {
		value, found := f.lookUp(strings.Trim(reference, "{} \t\n"))
		filled, err := text(value)
		size += len(filled)
		if !found || err != nil || size > maxFilledBytes {
			return reference
		}
		return filled
	})
}

// lookUp returns one of the host's variables, one that Ansible gives every host, or the installer's default.
func (f *filler) lookUp(name string) (value any, found bool) {
	if f.left == 0 {
		return nil, false
	}
	f.left--
	shortName, _, _ := strings.Cut(f.Name, ".")
	switch {
	case name == "inventory_hostname":
		return inventory.Unsafe(f.Name), true
	case name == "inventory_hostname_short":
		return inventory.Unsafe(shortName), true
	case f.has(name):
		f.referenced[name] = true
		return f.fill(f.uncommented(name)), true
	case name == "ansible_host":
		return inventory.Unsafe(f.Name), true
	}
	value, found = defaults()[name]
	return value, found && value != ""
}
