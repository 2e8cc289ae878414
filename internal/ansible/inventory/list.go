package inventory

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// A Group is a group as `ansible-inventory --list` prints it.
type Group struct {
	Children []string `json:"children,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
}

// Values returns the host's variables as `ansible-inventory --host` prints them.
func (h *Host) Values() map[string]any {
	values := map[string]any{}
	for name, v := range h.Vars() {
		switch name {
		case "ansible_config_file", "ansible_diff_mode", "ansible_facts", "ansible_forks", "ansible_inventory_sources", "ansible_limit",
			"ansible_playbook_python", "ansible_run_tags", "ansible_skip_tags", "ansible_verbosity", "ansible_version", "group_names",
			"groups", "inventory_dir", "inventory_file", "inventory_hostname", "inventory_hostname_short", "omit", "playbook_dir":
			// Ansible sets these itself.
		default:
			values[name] = v.Value
		}
	}
	return values
}

// WriteList writes what `ansible-inventory --list` does. It goes host by host, since each repeats its groups' variables.
func (inv *Inventory) WriteList(w io.Writer) error {
	out, comma := bufio.NewWriter(w), ""
	member := func(indent, name string, value any) error {
		key, err1 := encode(name, "")
		text, err2 := encode(value, indent)
		_, err3 := fmt.Fprintf(out, "%s\n%s%s: %s", comma, indent, key, text)
		comma = ","
		return cmp.Or(err1, err2, err3)
	}
	_, _ = out.WriteString("{\n    \"_meta\": {\n        \"hostvars\": {") // Flush reports any failure
	for _, name := range slices.Sorted(maps.Keys(inv.hosts)) {
		if values := inv.hosts[name].Values(); len(values) > 0 {
			if err := member("            ", name, values); err != nil {
				return err
			}
		}
	}
	_, _ = out.WriteString("\n        }\n    }")
	comma = ","
	for _, name := range slices.Sorted(maps.Keys(inv.groups)) {
		if g := inv.groups[name].listed(); name != "_meta" && len(g.Children)+len(g.Hosts) > 0 {
			if err := member("    ", name, g); err != nil {
				return err
			}
		}
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

func (g *group) listed() (listed Group) {
	for _, child := range g.children {
		listed.Children = append(listed.Children, child.name)
	}
	if g.name != "all" {
		for _, h := range g.hosts {
			listed.Hosts = append(listed.Hosts, h.Name)
		}
	}
	return listed
}

func encode(value any, indent string) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "    ")
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
