package ansible

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/ansible/inventory"
	"slipway/internal/spec"
)

// A Machine is a host of a cluster, and how Ansible logs in to it.
type Machine struct {
	spec.HostConfig
	Address, User, KeyFile string
	Port                   int
	// Groups are those of its provider's old inventory script, which playbooks know by their exact names.
	Groups []string
	// SSHArguments is a line of shell words for every run of ssh, scp and sftp.
	SSHArguments string
}

// An Export is a cluster as an inventory.
type Export struct {
	// Hosts has each host's variables.
	Hosts  map[string]map[string]any
	groups map[string][]string
}

// NewExport groups machines by role, pool, tag and preemptibility.
func NewExport(cluster string, machines []Machine) *Export {
	e := &Export{Hosts: map[string]map[string]any{}, groups: map[string][]string{}}
	for _, m := range machines {
		e.Hosts[m.Name] = m.variables(cluster)
		groups := []string{"pool_" + m.Pool, "non_preemptible"}
		if m.Preemptible {
			groups[1] = "preemptible"
		}
		for _, role := range m.Roles {
			groups = append(groups, string(role))
		}
		for _, tag := range m.Tags {
			groups = append(groups, "tag_"+tag)
		}
		for i, name := range groups {
			groups[i] = identifier(name)
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(groups, m.Groups...)))) {
			e.groups[name] = append(e.groups[name], m.Name)
		}
	}
	// Ansible would give such a host's variables to the group, and so its address to every member.
	for name := range e.Hosts {
		if members, clash := e.groups[name]; clash {
			delete(e.groups, name)
			e.groups[name+"_hosts"] = members
		}
	}
	return e
}

func (m Machine) variables(cluster string) map[string]any {
	vars := map[string]any{
		"ansible_host": m.Address, "ansible_port": m.Port, "ansible_user": m.User, "ansible_become": m.User != "root",
		"ansible_ssh_common_args": m.SSHArguments, "ansible_host_key_checking": true,
		"slipway_cluster": cluster, "slipway_pool": m.Pool, "slipway_roles": append([]spec.Role{}, m.Roles...),
	}
	if m.KeyFile != "" {
		vars["ansible_ssh_private_key_file"] = m.KeyFile
	}
	password := m.SSH.SudoPassword
	if password != nil && password.FromFile != "" {
		vars["slipway_sudo_password_file"] = string(password.FromFile)
	}
	maps.Copy(vars, m.Vars)
	for name, value := range vars {
		vars[name] = inert(value)
	}
	// Ansible looks the password up where Slipway does. A variable's name is only letters, digits and _.
	if _, own := vars["ansible_become_password"]; password != nil && !own {
		vars["ansible_become_password"] = "{{ lookup('file', slipway_sudo_password_file, rstrip=false) | regex_replace('\\r?\\n$', '') }}"
		if password.FromEnv != "" {
			vars["ansible_become_password"] = fmt.Sprintf("{{ lookup('env', '%s') }}", password.FromEnv)
		}
	}
	return vars
}

// inert marks the text that Ansible would evaluate, so that it does not.
func inert(value any) any {
	switch value := value.(type) {
	case string:
		if isJinja(value) || strings.Contains(value, "{#") || strings.HasPrefix(value, "#jinja2:") {
			return inventory.Unsafe(value)
		}
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = inert(item)
		}
		return list
	case spec.Vars:
		return inert(map[string]any(value))
	case map[string]any:
		dict := make(map[string]any, len(value))
		for name, item := range value {
			dict[name] = inert(item)
		}
		return dict
	}
	return value
}

// MarshalJSON writes what Ansible expects of an inventory script's --list.
func (e *Export) MarshalJSON() ([]byte, error) {
	list := map[string]any{
		"_meta": map[string]any{"hostvars": e.Hosts},
		"all":   inventory.Group{Children: append(sortedKeys(e.groups), "ungrouped")},
	}
	for name, hosts := range e.groups {
		list[name] = inventory.Group{Hosts: hosts}
	}
	return json.Marshal(list)
}

// Static returns the inventory as a file for Ansible's yaml plugin. Its name must end in .json.
func (e *Export) Static() ([]byte, error) {
	type group struct {
		Hosts map[string]map[string]any `json:"hosts"`
	}
	groups := map[string]group{"all": {e.Hosts}}
	for name, hosts := range e.groups {
		groups[name] = group{map[string]map[string]any{}}
		for _, host := range hosts {
			groups[name].Hosts[host] = nil
		}
	}
	return json.MarshalIndent(groups, "", "  ")
}
