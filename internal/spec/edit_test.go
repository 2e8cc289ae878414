package spec

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const joinedLine = "new: {pool: compute, address: 192.0.2.9}"

func joined() Edit { return AddHost("new", Host{Pool: "compute", Address: "192.0.2.9"}) }

func TestEditsKeepOtherBytes(t *testing.T) {
	const a, b = "a: {pool: compute, address: a.example}", "b: {pool: compute, address: b.example}"
	spot := Host{Pool: "compute", Address: "2001:db8::1"}
	spot.Preemptible, spot.SSH = true, SSH{User: "no", Port: 2222, KeyFile: "~/my #1, key"}
	for name, c := range map[string]struct {
		text string
		edit Edit
		want string // or "manual"
	}{
		"count":            {"pools:\n  compute:\n    count:  2 # two\n", SetCount("compute", 10), "pools:\n  compute:\n    count:  10 # two\n"},
		"quoted count":     {"{vars: {é: ü}, pools: {compute: {count: !replace '2'}}}", SetCount("compute", 0), "{vars: {é: ü}, pools: {compute: {count: !replace '0'}}}"},
		"anchored count":   {"pools: {compute: {count: &n 2}}\nvars: {n: *n}\n", SetCount("compute", 3), "manual"},
		"merged count":     {"vars: {p: &p {count: 4}}\npools: {compute: {<<: *p}}\n", SetCount("compute", 3), "manual"},
		"shared pool":      {"pools: {compute: &p {roles: [worker], count: 2}, more: *p}\n", SetCount("compute", 3), "manual"},
		"aliased hosts":    {"vars: {h: &h {" + a + "}}\nhosts: *h\n", RemoveHost("a"), "manual"},
		"comments":         {"hosts:\n  # all\n\n  # a's\n  a:\n    pool: compute\n\n    address: a.example\n    # a's too\n  # b's\n  " + b + "\n", RemoveHost("a"), "hosts:\n  # all\n\n  # b's\n  " + b + "\n"},
		"last host":        {"# mine\nhosts:\n  " + a + " # a's\n\n# next\nvars: {}\n", RemoveHost("a"), "# mine\n\n# next\nvars: {}\n"},
		"last of replaced": {"hosts: !replace\n  " + a + "\n", RemoveHost("a"), "hosts: !replace\n"},
		"first in flow":    {"hosts: {" + a + ", " + b + "} # c\n", RemoveHost("a"), "hosts: {" + b + "} # c\n"},
		"absent host":      {"hosts: {" + a + "}\n", RemoveHost("a0"), "hosts: {" + a + "}\n"},
		"empty hosts":      {"hosts: # none\nvars: {}\n", joined(), "hosts: # none\n  " + joinedLine + "\nvars: {}\n"},
		"null hosts":       {"hosts: ~\n", joined(), "hosts: {" + joinedLine + "}\n"},
		"empty braces":     {"hosts: {}\n", joined(), "hosts: {" + joinedLine + "}\n"},
		"joined already":   {"hosts:\n  " + joinedLine + "\n", joined(), "hosts:\n  " + joinedLine + "\n"},
		"joined otherwise": {"hosts:\n  new: {pool: compute, address: b.example}\n", joined(), "manual"},
		"all fields": {"hosts:\n", AddHost("spot.example", spot),
			"hosts:\n  spot.example: {pool: compute, address: '2001:db8::1', preemptible: true, ssh: {user: \"no\", port: 2222, keyFile: '~/my #1, key'}}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			inputs := layers(c.text)
			_, changed, manual, err := Apply(inputs, nil, c.edit)
			must(t, err)
			same(t, inputs, layers(c.text))
			same(t, manual, c.want == "manual")
			var want []Input
			if c.want != "manual" && c.want != c.text {
				want = layers(c.want)[1:]
			}
			same(t, asText(changed), asText(want))
		})
	}
}

func asText(inputs []Input) (text string) {
	for _, in := range inputs {
		text += in.Name + "\n" + string(in.Data)
	}
	return text
}

func TestEditsAcrossLayers(t *testing.T) {
	inputs := layers("hosts:\n  "+joinedLine+"\n", "hosts: {new: {labels: {a: b}}}\nvars: {}\n")
	_, changed, _, err := Apply(inputs, nil, RemoveHost("new"), SetCount("compute", 5))
	must(t, err)
	same(t, asText(changed), "base.yaml\n"+strings.Replace(base, "count: 2", "count: 5", 1)+"1.yaml\n2.yaml\nvars: {}\n")

	_, changed, _, err = Apply(layers("vars: {}\n"), nil, joined())
	must(t, err)
	same(t, asText(changed), "base.yaml\n"+base+"hosts:\n  "+joinedLine+"\n")
}

func TestManualEditsStillHold(t *testing.T) {
	for name, c := range map[string]struct {
		input Input
		sets  []string
	}{
		"--set":     {Input{Name: "f"}, []string{"pools.compute.count=4"}},
		"generated": {Input{Name: "hosts.ini", Generated: true}, nil},
		"pipe":      {Input{Name: "/dev/stdin"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.input.Data = []byte(base + "hosts: {old.example: {pool: compute, address: a.example}}\n")
			cfg, changed, manual, err := Apply([]Input{c.input}, c.sets, SetCount("compute", 7), joined(), RemoveHost("old.example"))
			must(t, err)
			if !manual || changed != nil || cfg.Pools["compute"].Count != 7 || len(cfg.Hosts) != 1 || cfg.Hosts["new"].Address != "192.0.2.9" {
				t.Fatal(manual, changed, cfg.Pools, cfg.Hosts)
			}
		})
	}
}

func TestEditedSpecIsValidated(t *testing.T) {
	_, _, _, err := Apply(layers(), nil, SetCount("master", 2))
	wantError(t, err, "base.yaml:7:")
	wantError(t, err, "2 hosts have the role etcd")
}

// specWriter returns a function that writes a spec, always in one random style.
func specWriter(r *rand.Rand) func(count int, hosts []string) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	bom, eol, tab := pick("", "\ufeff"), pick("\n", "\r\n"), pick(" ", "  ", "    ")
	start, quote, end := pick("", "---\n", "# é\n\n"), pick("", `"`, "'"), pick("", "\n", "\n...\n", "\n\n# end\n", "\nvars:\n\tx: |\n\t\t# text\n")
	style, seed := r.IntN(4), r.Uint64()
	return func(count int, hosts []string) string {
		var entries []string
		for i, name := range hosts {
			own := rand.New(rand.NewPCG(seed, uint64(len(name))))
			above, beside, comma := "", "", ""
			if name != "new" && own.IntN(2) == 0 {
				above, beside = "\t# it's {"+name+",\n", " # }, \"é"
			}
			text := name + `: {pool: compute, address: x.example, vars: {a: "}, \" #", b: [it's, 'é''}']}}`
			switch {
			case name == "new":
				text = joinedLine
			case style == 0 && own.IntN(2) == 0:
				text = quote + name + quote + ":\n\t\tpool: compute\n\n# stray\n\t\taddress: x.example\n\t\ttags:\n\t\t- a\n\t\t# last"
			}
			if style == 3 || style == 2 && i < len(hosts)-1 {
				comma = ","
			}
			if style != 1 {
				text = "\n" + above + "\t" + text + comma + beside
			}
			entries = append(entries, text)
		}
		section := ""
		switch {
		case len(hosts) == 0:
		case style == 0:
			section = "\nhosts:" + strings.Join(entries, "")
		case style == 1:
			section = "\nhosts: {" + strings.Join(entries, ", ") + "}"
		default:
			section = "\nhosts: {" + strings.Join(entries, "") + "\n}"
		}
		text := fmt.Sprintf("%sapiVersion: slipway/v1\nkind: Cluster\nname: demo\nprovider: {local: {}}\npools:\n"+
			"\tmaster: {roles: [control-plane, etcd], count: 1}\n\tcompute:\n\t\troles: [worker]\n\t\tcount: %s%d%s # n%s%s", start, quote, count, quote, section, end)
		return bom + strings.NewReplacer("\n", eol, "\t", tab).Replace(text)
	}
}

// Editing a file gives the very bytes that its author would have written for the new spec.
func TestEditProperties(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 1))
	for range 400 {
		write := specWriter(r)
		count, hosts := r.IntN(20), []string{"n-1", "n-10", "n-1.example", "192.0.2.1"}[:1+r.IntN(4)]
		before := write(count, hosts)
		var edits []Edit
		if r.IntN(2) == 0 {
			count = r.IntN(200)
			edits = append(edits, SetCount("compute", count))
		}
		if r.IntN(2) == 0 {
			edits, hosts = append(edits, joined()), append(hosts, "new")
		}
		for range r.IntN(len(hosts) + 1) {
			i := r.IntN(len(hosts))
			edits = append(edits, RemoveHost(hosts[i]))
			hosts = slices.Delete(hosts, i, i+1)
		}
		cfg, changed, manual, err := Apply([]Input{{Name: "f", Data: []byte(before)}}, nil, edits...)
		got := before
		if len(changed) > 0 {
			got = string(changed[0].Data)
		}
		if want := write(count, hosts); err != nil || manual || got != want {
			t.Fatalf("%v: manual %v, %v\nfrom %q\n got %q\nwant %q", edits, manual, err, before, got, want)
		}
		same(t, slices.Sorted(maps.Keys(cfg.Hosts)), slices.Sorted(slices.Values(hosts)))
	}
}

// Whatever the text, Apply does not panic, and hands back only files that load.
func TestEditsOfDamagedText(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 2))
	noise := []string{"\n", "\r", "\u2028", " ", "#", "{", "}", ",", "'", "\"", "? ", "&x ", "!replace ", "\n---\n", ":"}
	for range 1500 {
		text := specWriter(r)(2, []string{"a", "bb"})
		at := len(text)/2 + r.IntN(len(text)/2)
		text = text[:at] + noise[r.IntN(len(noise))] + text[min(at+r.IntN(3), len(text)):]
		cfg, changed, _, err := Apply([]Input{{Name: "f", Data: []byte(text)}}, nil, RemoveHost("bb"), joined(), SetCount("compute", 3))
		if err == nil && changed != nil {
			same(t, shown(t, load(t, changed)), shown(t, cfg))
		}
	}
}
