package spec

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An Edit is one change to a spec.
type Edit struct {
	words string
	// set is the change as a --set, which defines its meaning.
	set string
	// rewrite makes the change in the files' text where it can. Apply checks the outcome.
	rewrite func(files []*document)
	err     error
}

// String says in words what to change.
func (e Edit) String() string { return e.words }

// SetCount sets a pool's count, in the last file that gives one.
func SetCount(pool string, count int) Edit {
	return Edit{
		words: fmt.Sprintf("set %s to %d", keyPath{"pools", pool, "count"}, count),
		set:   fmt.Sprintf("pools.%s.count=%d", setKey(pool), count),
		rewrite: func(files []*document) {
			for _, d := range slices.Backward(files) {
				if e, ok := d.find("pools", pool, "count"); ok && e.value().ShortTag() != "!!null" {
					d.setNumber(e.value(), strconv.Itoa(count))
					return
				}
			}
		},
	}
}

// RemoveHost removes a host's entry, with its comments, from every file. An absent host is no error.
func RemoveHost(name string) Edit {
	return Edit{
		words: fmt.Sprintf("remove %s from hosts", name),
		set:   "hosts." + setKey(name) + "=" + replaceTag + " null",
		rewrite: func(files []*document) {
			for _, d := range files {
				host, ok := d.find("hosts", name)
				if !ok {
					continue
				}
				// An empty `hosts: !replace` still hides the hosts of lower layers.
				emptied := len(host.in.Content) == 2 && host.in.Tag != replaceTag
				d.remove(host, true)
				if hosts, ok := d.find("hosts"); ok && emptied {
					d.remove(hosts, false)
				}
			}
		},
	}
}

// AddHost adds a line with a host's Pool, Address, Preemptible and SSH to the last file that has
// hosts, or else the first. An entry that says as much already is left alone.
func AddHost(name string, host Host) Edit {
	// The caller's relative path starts from the working folder, and a file's from its own.
	if path := string(host.SSH.KeyFile); !strings.HasPrefix(path, "~") {
		path, err := absolutePath(path, ".")
		if err != nil {
			return Edit{words: "add " + name + " to hosts", err: err}
		}
		host.SSH.KeyFile = Path(path)
	}
	fields := Host{Pool: host.Pool, Address: host.Address}
	fields.Preemptible, fields.SSH = host.Preemptible, host.SSH
	line, err := flowEntry(name, fields)
	return Edit{
		words: "add this line under hosts: " + line,
		set:   "hosts={" + line + "}",
		err:   err,
		rewrite: func(files []*document) {
			if len(files) == 0 {
				return
			}
			target := files[0]
			for _, d := range files {
				if _, ok := d.find("hosts", name); ok {
					return
				}
				if _, ok := d.find("hosts"); ok {
					target = d
				}
			}
			target.addUnder("hosts", "pools", line)
		},
	}
}

// Apply returns the spec with the edits made, and the inputs whose text changed, in which all other
// bytes are kept. It writes nothing. If any edit cannot be made in place, changed is nil and manual
// is true, but cfg still has all the edits, as a layer on top.
func Apply(inputs []Input, sets []string, edits ...Edit) (cfg *Config, changed []Input, manual bool, err error) {
	edited := slices.Clone(inputs)
	var files []*document
	for i := range edited {
		if d, ok := openDocument(&edited[i]); ok {
			files = append(files, d)
		}
	}
	layers := slices.Clone(sets)
	for _, e := range edits {
		if e.err != nil {
			return nil, nil, false, fmt.Errorf("cannot %s: %w", e, e.err)
		}
		layers = append(layers, e.set)
		e.rewrite(files)
	}
	for i, in := range edited {
		if !bytes.Equal(in.Data, inputs[i].Data) {
			changed = append(changed, in)
		}
	}

	want, wantErr := Load(inputs, layers)
	got, gotErr := Load(edited, sets)
	switch {
	case wantErr != nil && gotErr != nil:
		// This one points at the user's file, not at a --set that nobody gave.
		return nil, nil, false, gotErr
	case wantErr != nil:
		return nil, nil, false, wantErr
	case gotErr != nil || !sameCluster(got.Cluster, want.Cluster):
		return want, nil, true, nil
	}
	return got, changed, false, nil
}

func sameCluster(a, b Cluster) bool {
	if len(a.Hosts)+len(b.Hosts) == 0 {
		a.Hosts, b.Hosts = nil, nil
	}
	return reflect.DeepEqual(a, b)
}

// setKey writes a name as one word of a --set.
func setKey(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
}

// flowEntry writes `key: value` on one line, quoted so that it may stand in a block or between braces.
func flowEntry(key string, value any) (string, error) {
	var y yaml.Node
	if err := y.Encode(map[string]any{key: value}); err != nil {
		return "", err
	}
	y.Style = yaml.FlowStyle
	text, err := yaml.Marshal(&y)
	return strings.TrimSuffix(strings.TrimPrefix(string(text), "{"), "}\n"), err
}
