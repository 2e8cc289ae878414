package inventory

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

func (d document) readYAML(text string) error {
	root, err := d.parse(text)
	if root == nil || err != nil {
		return err
	}
	groups, err := d.mapping(root, "an inventory must be a map of groups, as in all: {hosts: {NAME: }}")
	if err != nil {
		return err
	}
	for _, e := range groups {
		if e.key == "plugin" && e.value.Kind == yaml.ScalarNode && e.value.Value != "" {
			return e.at.errorf("this configures an inventory plugin; %s", saveStatic)
		}
		if _, err := d.readGroup(e); err != nil {
			return err
		}
	}
	return nil
}

// mapping returns a map's entries, and none for an empty value.
func (d document) mapping(n *yaml.Node, otherwise string) ([]entry, error) {
	if n.Kind == yaml.MappingNode {
		return d.entries(n)
	}
	if n.Kind == yaml.ScalarNode && n.Style == 0 && Plain(n.Value) == nil || n.Kind == yaml.SequenceNode && len(n.Content) == 0 {
		return nil, nil
	}
	return nil, d.at(n).errorf("%s", otherwise)
}

func (d document) readGroup(e entry) (*group, error) {
	if e.typed || e.key == "" {
		return nil, e.at.errorf("a group's name must be text; quote it")
	}
	sections, err := d.mapping(e.value, "group "+e.key+" must be a map with hosts, vars or children")
	if err != nil {
		return nil, err
	}
	g, err := d.group(e.key, e.at)
	for i := 0; err == nil && i < len(sections); i++ {
		err = d.readSection(g, sections[i])
	}
	return g, err
}

func (d document) readSection(g *group, section entry) error {
	read := map[string]func(*group, entry) error{"hosts": d.readHost, "vars": d.readVar, "children": d.readChild}[section.key]
	if read == nil {
		d.warn(section.at, "%s is skipped, as in Ansible: group %s takes only hosts, vars and children", section.key, g.name)
		return nil
	}
	entries, err := d.mapping(section.value, section.key+" of group "+g.name+" must be a map; write each as NAME: on a line, without a dash")
	if n := section.value; err != nil && n.Kind == yaml.ScalarNode {
		// Ansible takes a lone name too. Several, with their colons forgotten, arrive as one text.
		if name, _ := d.scalar(n); name == any(n.Value) && !strings.Contains(n.Value, " ") {
			entries, err = []entry{{key: n.Value, at: d.at(n), value: &yaml.Node{Kind: yaml.ScalarNode}}}, nil
		}
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = read(g, entries[i])
	}
	return err
}

func (d document) readVar(g *group, e entry) error {
	value, err := d.value(e.value, false)
	if err != nil {
		return err
	}
	return d.setGroupVar(g, e.key, Var{value, e.at})
}

func (d document) readChild(g *group, e entry) error {
	child, err := d.readGroup(e)
	if err == nil {
		g.adopt(child, e.at)
	}
	return err
}

func (d document) readHost(g *group, e entry) error {
	if e.typed {
		return e.at.errorf("a host's name must be text; quote it")
	}
	vars, err := d.variables(e.value)
	if err != nil {
		return err
	}
	return d.addHosts(g, e.key, vars, e.at)
}

func (d document) variables(n *yaml.Node) (map[string]Var, error) {
	entries, err := d.mapping(n, "variables must be a map; write each as NAME: VALUE")
	vars := map[string]Var{}
	for _, e := range entries {
		value, err := d.value(e.value, false)
		if err != nil {
			return nil, err
		}
		vars[e.key] = Var{value, e.at}
	}
	return vars, err
}
