package inventory

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	section   = regexp.MustCompile(`^\[([^:\]\s\pZ]+)(?::(\w+))?\][\s\pZ]*(?:#.*)?$`)
	childName = regexp.MustCompile(`^([^:\]\s\pZ]+)[\s\pZ]*(?:#.*)?$`)
)

// iniReader's errors never repeat a line, which may hold a password.
type iniReader struct {
	*Inventory
	at      Position
	current *group
	kind    string
	// undeclared are the groups that were named, so far, only as a child or by a :vars section.
	undeclared map[string]*mention
}

type mention struct {
	at      Position
	parents []*group
}

func isComment(line string) bool { return line == "" || line[0] == '#' || line[0] == ';' }

func (inv *Inventory) readINI(file, text string) error {
	r := &iniReader{Inventory: inv, at: Position{File: file}, current: inv.groups["ungrouped"], undeclared: map[string]*mention{}}
	for line := range strings.Lines(text) {
		r.at.Line++
		if line = strings.TrimSpace(line); !isComment(line) {
			if err := r.line(line); err != nil {
				return err
			}
		}
	}
	if len(r.undeclared) == 0 {
		return nil
	}
	name := slices.MinFunc(slices.Collect(maps.Keys(r.undeclared)), func(a, b string) int {
		return cmp.Compare(r.undeclared[a].at.Line, r.undeclared[b].at.Line)
	})
	return r.undeclared[name].at.errorf("there is no group %s; check the spelling, or add a line [%s]", name, name)
}

func (r *iniReader) line(line string) error {
	if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
		return r.at.errorf("this is not UTF-8 text; save the file as UTF-8")
	}
	if err := r.spend(1, len(line), r.at); err != nil {
		return err
	}
	if match := section.FindStringSubmatch(line); match != nil {
		return r.header(match[1], match[2])
	}
	switch {
	case line[0] == '[' && line[len(line)-1] == ']':
		return r.at.errorf("this is not a section; write [NAME], [NAME:vars] or [NAME:children], without spaces")
	case r.kind == "vars":
		name, value, ok := strings.Cut(line, "=")
		if !ok {
			return r.at.errorf("a line under [%s:vars] must be NAME=VALUE, all on one line", r.current.name)
		}
		return r.setGroupVar(r.current, strings.TrimSpace(name), Var{Literal(strings.TrimSpace(value)), r.at})
	case r.kind == "children":
		return r.child(line)
	}
	return r.host(line)
}

func (r *iniReader) header(name, kind string) (err error) {
	if !slices.Contains([]string{"", "hosts", "vars", "children"}, kind) {
		return r.at.errorf("[%s:%s] is not a section; write [%[1]s], [%[1]s:vars] or [%[1]s:children]", name, kind)
	}
	if kind == "vars" && r.groups[name] == nil && r.undeclared[name] == nil {
		r.undeclared[name] = &mention{at: r.at}
	}
	if r.current, err = r.group(name, r.at); err != nil {
		return err
	}
	if r.kind = kind; kind != "vars" {
		r.declare(r.current)
	}
	return nil
}

func (r *iniReader) declare(g *group) {
	if m := r.undeclared[g.name]; m != nil {
		for _, parent := range m.parents {
			parent.adopt(g, m.at)
		}
		delete(r.undeclared, g.name)
	}
}

func (r *iniReader) child(line string) error {
	match := childName.FindStringSubmatch(line)
	if match == nil {
		return r.at.errorf("a line under [%s:children] must be one group's name", r.current.name)
	}
	switch name := match[1]; {
	case r.groups[name] != nil:
		r.current.adopt(r.groups[name], r.at)
	case r.undeclared[name] != nil:
		r.undeclared[name].parents = append(r.undeclared[name].parents, r.current)
	default:
		r.undeclared[name] = &mention{r.at, []*group{r.current}}
	}
	return nil
}

func (r *iniReader) host(line string) error {
	words, err := Words(line, true)
	if err != nil {
		return r.at.errorf("%w", err)
	}
	switch pattern := words[0]; {
	case strings.ContainsFunc(pattern, func(c rune) bool { return c > unicode.MaxASCII && unicode.In(c, unicode.Z, unicode.Cf) }):
		return r.at.errorf("the host's name holds a no-break space or an invisible character; type it again")
	case strings.HasSuffix(pattern, ":"), pattern == "---":
		return r.at.errorf("this looks like YAML, but the file starts as INI; a host cannot end in a colon")
	case strings.HasPrefix(pattern, "```"):
		return r.at.errorf("this line is a Markdown fence; remove it")
	case strings.Contains(pattern, "="):
		return r.at.errorf("this line starts with a variable, not a host; put it after a host, or under [%s:vars]", r.current.name)
	}
	vars := map[string]Var{}
	for i, word := range words[1:] {
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			return r.at.errorf("word %d is not NAME=VALUE; quote a value that has spaces, put none around =, and start a comment with #", i+2)
		}
		vars[name] = Var{Literal(value), r.at}
	}
	return r.addHosts(r.current, words[0], vars, r.at)
}
