package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// decode keeps numbers as text, so that 1 and 1.0 differ.
func decode(t *testing.T, data []byte) (list map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&list); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return list
}

func listOf(t *testing.T, paths ...string) map[string]any {
	t.Helper()
	inv, err := Read(paths...)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := inv.WriteList(&out); err != nil {
		t.Fatal(err)
	}
	return decode(t, out.Bytes())
}

func writeFiles(t testing.TB, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func fileOf(t testing.TB, text string) string {
	return filepath.Join(writeFiles(t, map[string]string{"hosts": text}), "hosts")
}

func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/cases/*/hosts.*")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			expected, _ := filepath.Glob(filepath.Join(filepath.Dir(file), "*.json"))
			want, err := os.ReadFile(expected[0])
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(decode(t, want), listOf(t, file)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"[a:children]\nb\n":                       "hosts:2: there is no group b",
		"[a]\nh\n[b:vars]\nx=1\n":                 "hosts:3: there is no group b",
		"[a]\nh[01:100]\n":                        "hosts:2: the ends of [01:100] differ",
		"[a]\nh[c:a]\n":                           "hosts:2: [c:a] runs backwards",
		"[a]\nh[1:3:0]\n":                         "hosts:2: [1:3:0] is not a range",
		"[a]\nh ansible_become_pass=a hunter2\n":  "hosts:2: word 3 is not NAME=VALUE",
		"[a]\nh ansible_become_pass='hunter2\n":   "hosts:2: a quotation mark is not closed",
		"[a]\nansible_become_pass=hunter2\n":      "hosts:2: this line starts with a variable",
		"[a]\n[a:vars]\nhunter2\n":                "hosts:3: a line under [a:vars] must be NAME=VALUE",
		"[a b]\n":                                 "hosts:1: this is not a section",
		"[a:var]\n":                               "hosts:1: [a:var] is not a section",
		"[a]\nh\u00a0x=1\n":                       "hosts:2: the host's name holds a no-break space",
		"[a]\nh x=caf\xe9\n":                      "hosts:2: this is not UTF-8",
		"all:\n  hosts:\n    - a\n":               "hosts:3: hosts of group all must be a map",
		"all:\n  hosts:\n    a\n    b\n":          "hosts:3: hosts of group all must be a map",
		"all:\n  hosts:\n    10:\n":               "hosts:3: a host's name must be text",
		"all:\n\thosts:\n":                        "hosts:2: a tab indents this line",
		"all:\n  vars:\n    a: {{ b }}\n":         "hosts:3: a key must be plain text",
		"all:\n  vars:\n    a: !hunter2\n":        "hosts:3: this tag is not one",
		"all:\n  vars:\n    a: *hunter2\n":        "hosts:3: this alias has no anchor",
		"all:\n  vars:\n    a:\u00a01\n    b: 2":  "hosts:3: a no-break space follows",
		"plugin: aws_ec2\n":                       "hosts:1: this configures an inventory plugin",
		"$ANSIBLE_VAULT;1.1;AES256\n3030\n":       "hosts:1: the whole file is in a vault",
		"{\"all\":\n {\"hosts\": [\"a\"]}}":       "hosts:2: hosts of group all must be a map",
		"all:\n  hosts: {a: }\n---\nb:\n  hosts:": "hosts:3: a second YAML document",
	} {
		if _, err := Read(fileOf(t, text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestFolderOfOnlyINIFilesIsRead(t *testing.T) {
	dir := writeFiles(t, map[string]string{"inventory.ini": "a\n", "credentials/key.creds": "secret\n", "group_vars/all.yml": "x: on\n"})
	inv, err := Read(dir)
	if err != nil || len(inv.Hosts) != 1 || inv.Host("a").Values()["x"] != true {
		t.Fatalf("got %+v, %v", inv, err)
	}
}

type oversized struct{ name, text, want string }

func overTheLimits() []oversized {
	bomb, merges, ring := "all:\n  vars:\n    a0: &a0 [x, x, x]\n", "g0: &g0 {vars: {a: 1}}\n", ""
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
		merges += fmt.Sprintf("g%d: &g%[1]d {<<: [*g%d, *g%[2]d, *g%[2]d]}\n", i, i-1)
	}
	for i := range 1000 {
		ring += fmt.Sprintf("[g%d:children]\ng%d\n", i, (i+1)%1000)
	}
	return []oversized{
		{"range", "[a]\nh[1:1000000000]\n", "hosts:2: the range makes more hosts than the limit"},
		{"ranges", "h[1:1000]-[1:1000]-[1:1000]\n", "more hosts than the limit"},
		{"range in YAML", "all:\n  hosts:\n    h[0:99999999999999999999999]:\n", "hosts:3: the range makes more hosts"},
		{"repeated range", strings.Repeat("h[1:9000]\n", 1000), "over the limit"},
		{"cycle", ring, "cycle of groups"},
		{"own child", "[a:children]\na\n", "hosts:2: group a is a child of a"},
		{"all as a child", "[a:children]\nall\n", "hosts:2: group all is a child of a"},
		{"cycle in YAML", "a:\n  children:\n    b:\n      children:\n        a:\n", "cycle of groups"},
		{"alias bomb", bomb, "over the limit"},
		{"merge bomb", merges, "over the limit"},
		{"alias in itself", "all: &a\n  children:\n    b: *a\n", "an alias contains itself"},
		{"deep JSON", strings.Repeat(`{"a":`, 5000) + "1" + strings.Repeat("}", 5000), "nested deeper"},
		{"large file", strings.Repeat("#\n", maxFileBytes), "larger than the limit"},
	}
}

func TestLimits(t *testing.T) {
	for _, c := range overTheLimits() {
		file := fileOf(t, c.text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Read(file)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 150<<20 {
			t.Errorf("%s: allocated %d MiB", c.name, used>>20)
		}
	}
}

func BenchmarkRefuse(b *testing.B) {
	for _, c := range overTheLimits() {
		file := fileOf(b, c.text)
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read(file); err == nil {
					b.Fatal("accepted")
				}
			}
		})
	}
}
