package inventory

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var seed = flag.Uint64("seed", 1, "the seed of the comparisons with ansible-inventory")

// compare reads sources both ways. Ansible is slow to start, so each source holds many cases.
func compare(t *testing.T, files map[string]string, sources ...string) {
	t.Helper()
	t.Parallel()
	if _, err := exec.LookPath("ansible-inventory"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("SKIPPED: the comparison needs ansible-inventory; install ansible-core")
	}
	dir, home := writeFiles(t, files), t.TempDir()
	cmd := exec.CommandContext(t.Context(), "ansible-inventory", "--list")
	for i := range sources {
		sources[i] = filepath.Join(dir, sources[i])
		cmd.Args = append(cmd.Args, "-i", sources[i])
	}
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = home, &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=true"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("ansible-inventory: %v\n%s", err, &stderr)
	}
	out = bytes.ReplaceAll(bytes.ReplaceAll(out, []byte(" Infinity"), []byte(` "Infinity"`)), []byte(" -Infinity"), []byte(` "-Infinity"`))
	if diff := cmp.Diff(decode(t, out), listOf(t, sources...)); diff != "" {
		t.Errorf("seed %d (-Ansible +Slipway):\n%s", *seed, diff)
	}
}

type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(*seed, 0))} }

// one picks from words that | separates.
func (d dice) one(words string) string {
	all := strings.Split(words, "|")
	return all[d.IntN(len(all))]
}

func (d dice) some(most int, separator string, item func() string) string {
	items := make([]string, d.IntN(most+1))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

// python makes a literal, or something near one. It leaves out what Ansible cannot print: sets, complex numbers and the ellipsis.
func (d dice) python(depth int) string {
	switch d.IntN(3 + 3*min(depth, 1)) {
	case 0:
		return d.one(`True|False|None|true|null|yes|v1.2|1.30|007|0x1F|0o17|0b11|1_000|1e3|1e-7|1e22|.5|5.|-0|-0.0|+ 4|1.2.3|80,443|é|` +
			`12345678901234567890123|'a' "b"|u'x'|r'\n'|f'x'|'\x41\101\u00e9\q\''|"""a"b"""|'#'|1 # c|a # c|()|(1)|(1,)|''|1+2|'\x4'|01.5|0_0`)
	case 1, 2:
		return strings.ReplaceAll(d.some(5, "", func() string { return d.one(`0|1|9|_|.|e|x|-|+|,| |'|"|\|(|)|[|]|#|r|True|:|=`) }), "...", "")
	case 3:
		return "[" + d.some(3, ", ", func() string { return d.python(depth - 1) }) + d.one("|,") + "]"
	case 4:
		return "(" + d.some(3, ",", func() string { return d.python(depth - 1) }) + ")"
	}
	return "{" + d.some(3, ", ", func() string { return d.one(`'a'|"b"|'c d'`) + ": " + d.one(`1|True|true|'x'|[1, 2.0]|{}|None`) }) + "}"
}

func TestINIValuesAsAnsible(t *testing.T) {
	d := newDice()
	var text strings.Builder
	text.WriteString("[g]\n")
	for i := range 1500 {
		value := d.python(2)
		quoted := []string{`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`, "'" + strings.ReplaceAll(value, "'", `'"'"'`) + "'",
			d.one(`a\ b|"a\b"|a#b|"a"#b|''|a"b c"d|"'3.10'"|\"1\"|a=b|1 # c`)}
		fmt.Fprintf(&text, "h host%d=%s\n", i, quoted[d.IntN(len(quoted))])
	}
	text.WriteString("[g:vars]\n")
	for i := range 3000 {
		fmt.Fprintf(&text, "group%d%s%s\n", i, d.one("=| = "), d.python(2))
	}
	compare(t, map[string]string{"hosts": text.String()}, "hosts")
}

func TestYAMLValuesAsAnsible(t *testing.T) {
	d := newDice()
	var text strings.Builder
	text.WriteString("all:\n  hosts:\n    h:\n      one: &one {a: 1, b: 1}\n      two: &two {<<: *one, b: 2, c: 2}\n")
	for i := range 3000 {
		value := d.one("1|-1|+0|0|.1|-0.|0x1|01") + d.some(4, "", func() string { return d.one("0|1|7|9|59|_|.|:1|e+1|e1|E-2") })
		if d.IntN(3) == 0 {
			value = d.one(`yes|No|ON|oFF|y|~|Null||"yes"|'1'|0o17|0b101|1:30|1:60|190:20:30.15|.inf|-.INF|2024-01-02|2024-1-2 3:04:05.60 +2|` +
				`2024-01-02T03:04:05Z|!!str 1|!!int "7"|!!float 2|!unsafe "{{ a }}"|!unsafe [a, 1]|"{{ a }}"|*one|{<<: [*two, *one], a: 3}|` +
				`{<<: [*one, *two]}|{a: 1, a: 2}|{1: a, 2: b}|{yes: a}|[1, no, ~]|a#b|a #b|>` + "\n        a\n        b")
		}
		fmt.Fprintf(&text, "      v%d: %s\n", i, value)
	}
	vars := `{"j1": 1e3, "j2": "a\/b \ud83d\ude00", "j3": {"__ansible_unsafe": "{{ a }}"},` + "\n\t" + `"j4": [1.50, -0, null, "yes"]}`
	compare(t, map[string]string{"hosts.yml": text.String(), "host_vars/h.json": vars}, "hosts.yml")
}

// A sketch is a group of a random inventory. Its children come later in the list, so there is no cycle.
type sketch struct {
	name            string
	hosts, children []string
}

func (d dice) sketches(prefix string, files map[string]string) (groups []sketch) {
	for c := range 15 {
		id := fmt.Sprint(prefix, c)
		order := d.Perm(6)
		host := func() string {
			return strings.ReplaceAll(d.one("@a|@b|@B|@a:2222|@b:22|@n[1:3]|@n2|@n[:2]:99|@n[08:10:2]|@[a:c]-[1:2]|@[y:B]|@_:22|@g1|"+
				"192.0.2.[1:2]:22|[2001:db8::1]:22|2001:db8::[1:2]|[2001:db8::[a:b]]:7"), "@", id)
		}
		for i, n := range order {
			g := sketch{name: fmt.Sprint(id, "g", n), hosts: strings.Fields(d.some(3, " ", host))}
			for _, later := range order[i+1:] {
				if d.IntN(4) == 0 {
					g.children = append(g.children, fmt.Sprint(id, "g", later))
				}
			}
			groups = append(groups, g)
			d.varsFiles(files, prefix+"/group_vars/"+g.name)
		}
		groups = append(groups, sketch{name: d.one("all|ungrouped"), hosts: []string{host(), id + "alone"}})
		d.varsFiles(files, prefix+"/host_vars/"+id+"a")
	}
	d.varsFiles(files, prefix+"/group_vars/all")
	d.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	return groups
}

func (d dice) varsFiles(files map[string]string, base string) {
	for _, name := range strings.Fields(d.one("||.yml|.json .yaml|.yml /b /a.yml /c.bak /d/e.json /.f")) {
		files[base+name] = d.some(2, "\n", func() string { return d.variable(": ") })
	}
}

func (d dice) variable(separator string) string {
	return d.one("a|b|c|d|e|f|g|ansible_port|ansible_group_priority") + separator + fmt.Sprint(d.IntN(1000))
}

func (d dice) ini(groups []sketch) string {
	var declared, vars strings.Builder
	for _, g := range groups {
		fmt.Fprintf(&declared, "[%s]%s\n", g.name, d.one("| # c|\r"))
		for _, host := range g.hosts {
			fmt.Fprintln(&declared, d.one("|\t")+host, d.some(2, " ", func() string { return d.variable("=") }))
		}
		fmt.Fprintf(&declared, "; c\n[%s:children]\n%s\n", g.name, strings.Join(g.children, "\n"))
		fmt.Fprintf([]*strings.Builder{&declared, &vars}[d.IntN(2)], "[%s:vars]\n%s\n", g.name, d.some(3, "\n", func() string { return d.variable("=") }))
	}
	return declared.String() + vars.String()
}

func (d dice) yaml(groups []sketch) string {
	variables := func() string { return "{" + d.some(3, ", ", func() string { return d.variable(": ") }) + "}" }
	var text strings.Builder
	for _, g := range groups {
		fmt.Fprintf(&text, "%s:\n  vars: %s\n  hosts:\n", g.name, variables())
		for _, host := range g.hosts {
			fmt.Fprintf(&text, "    %q: %s\n", host, variables())
		}
		text.WriteString("  children:\n")
		for _, child := range g.children {
			fmt.Fprintf(&text, "    %s: %s\n", child, d.one("|{vars: "+variables()+"}"))
		}
	}
	return text.String()
}

func TestINIGroupsAsAnsible(t *testing.T) {
	d, files := newDice(), map[string]string{}
	files["x/hosts.ini"] = d.ini(d.sketches("x", files))
	compare(t, files, "x/hosts.ini")
}

func TestYAMLGroupsAsAnsible(t *testing.T) {
	d, files := newDice(), map[string]string{}
	files["x/hosts.yml"] = d.yaml(d.sketches("x", files))
	compare(t, files, "x/hosts.yml")
}

func TestFoldersAsAnsible(t *testing.T) {
	d, files := newDice(), map[string]string{"x/notes.md": "[", "x/skipped.ini": "skipped", "x/.hidden": "[", "y/group_vars/xg": "a: y"}
	groups := d.sketches("x", files)
	files["x/10-first"], files["x/20-more/hosts.yaml"] = d.ini(groups), d.yaml(groups[:40])
	inJSON, _ := json.MarshalIndent(map[string]any{"x0g0": map[string]any{"hosts": map[string]any{"j[1:2]": nil}, "children": "lone"}}, "", "\t")
	files["x/30.json"], files["y/hosts"] = string(inJSON), d.ini(d.sketches("y", files))+"[xg]\nx0a\nx1a\n"
	compare(t, files, "x", "y/hosts")
}
