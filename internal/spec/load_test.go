package spec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const base = `apiVersion: slipway/v1
kind: Cluster
name: demo
provider:
  local:
pools:
  master: {roles: [control-plane, etcd], count: 1}
  compute: {roles: [worker], count: 2}
`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// layers puts overlays 1.yaml, 2.yaml and so on over base.
func layers(overlays ...string) []Input {
	inputs := []Input{{Name: "base.yaml", Data: []byte(base)}}
	for i, text := range overlays {
		inputs = append(inputs, Input{Name: fmt.Sprintf("%d.yaml", i+1), Data: []byte(text)})
	}
	return inputs
}

func load(t testing.TB, inputs []Input, sets ...string) *Config {
	t.Helper()
	c, err := Load(inputs, sets)
	must(t, err)
	return c
}

func shown(t *testing.T, c *Config) string {
	t.Helper()
	data, err := c.JSON()
	must(t, err)
	return string(data)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error: %v\nwant one with: %s", err, want)
	}
}

func TestDefaults(t *testing.T) {
	c := load(t, layers("kubernetes: !replace {version: 1.30}\napi: {port: }"))
	k := c.Kubernetes
	same(t, fmt.Sprintln(k.Version, k.PodCIDR, k.NodePrefix, k.ServiceCIDR, k.DNSDomain, c.API.Port), "1.30 10.244.0.0/16 24 10.96.0.0/16 cluster.local 6443\n")
	same(t, c.Provider.Local != nil && c.Source == "" && c.Settings.Kubelet.MaxPods == 0, true)
	same(t, load(t, layers()).Kubernetes.Version, "")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(base)
	must(t, err)
	want := shown(t, load(t, layers()))
	for name, text := range map[string]string{
		"BOM":           "\ufeff" + base,
		"UTF-16":        utf16,
		"CRLF":          strings.ReplaceAll(base, "\n", "\r\n"),
		"markers":       "---\n" + base + "---\n# nothing\n",
		"null provider": strings.Replace(base, "local:", "local: null", 1),
		"quoted number": strings.Replace(base, "count: 2", `count: "2"`, 1),
		"tab as a gap":  strings.Replace(base, "name: ", "name:\t", 1),
		"merge key":     strings.NewReplacer("master: ", "master: &m ", "count: 2}", "count: 2, <<: *m}").Replace(base),
	} {
		t.Run(name, func(t *testing.T) {
			same(t, shown(t, load(t, []Input{{Name: "f", Data: []byte(text)}, {Name: "empty", Data: nil}})), want)
		})
	}
}

func TestScalarsKeepTheirText(t *testing.T) {
	c := load(t, layers("pools: {compute: {labels: {a: 1.10, b: true, c: 007, d: }}}\nsettings: {etcd: {flags: {x: 0x10}}}"))
	same(t, c.Pools["compute"].Labels, map[string]string{"a": "1.10", "b": "true", "c": "007", "d": ""})
	same(t, c.Settings.Etcd.Flags["x"], Flag{"0x10"})
}

func aliasBomb() string {
	text := "vars:\n  a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		text += fmt.Sprintf("  a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

// Each mistake gives one problem: none follows from another.
func TestProblems(t *testing.T) {
	for _, c := range [][2]string{
		{"settings:\n  kubelet: {maxpod: 1}", `1.yaml:2:13: settings.kubelet: unknown key "maxpod"; did you mean "maxPods"?`},
		{"pools: {x: {role: [worker], count: 1}}", `did you mean "roles"?`},
		{"name: a\nname: b", `1.yaml:2:1: duplicate key "name", first at 1.yaml:1:1`},
		{"name: a\n---\nname: b", "1.yaml:2:1: a second YAML document"},
		{"api:\n\tport: 1", "1.yaml:2:1: a tab"},
		{"api:\n  port: 1\n\tpublicName: a", "1.yaml:3:1: a tab"},
		{"vars:\n\u00a0\u00a0a: 1", "no-break space"},
		{"\n# caf\xe9\n", "1.yaml:2:1: this is not UTF-8"},
		{"name:\u00a0a\nkind: Cluster", "1.yaml:1:6: a no-break space"},
		{"```yaml\nname: a\n```", "Markdown fence"},
		{"vars: {a: [" + strings.Repeat("x,", maxValues+1) + "]}", "lines and commas"},
		{"vars: [", "not valid YAML"},
		{"- a", "1.yaml:1:1: expected a map"},
		{"vars: {a: !vault x}", `the tag "!vault"`},
		{"vars: {a: {{ b }}}", "templates"},
		{"vars: {a: .inf}", "quote it"},
		{"vars: &a {b: *a}", "contains itself"},
		{"vars: {a: " + strings.Repeat("[", 20000), "limit of 64 levels"},
		{aliasBomb(), "limit of 500000 keys and values"},
		{"vars: {a: &a " + strings.Repeat("x", 1<<20) + ", b: [" + strings.Repeat("*a,", 40) + "]}", "MiB of text"},
		{strings.Repeat("#", maxFileBytes+1), "limit of 4 MiB"},
		{"apiVersion: slipway/v2\nnewKey: 1", "as new as the file"},
		{"kind: Pod", "write Cluster"},
		{"name: Demo", "1.yaml:1:7: name:"},
		{"name: " + strings.Repeat("a", 41), "the limit is 40"},
		{"name: !replace", "name: this is required"},
		{"provider: !replace {}", "provider: this is required"},
		{"provider: {local: !replace }", "none is left"},
		{"provider: local", "expected a map"},
		{"source: package", `did you mean "packages"?`},
		{"osFamilies: {redhat: {}}", "not one of debian, rhel"},
		{"pools: {second: {count: 1, roles: [etcd]}}", "1.yaml:1:25: pools.second.count: 2 hosts have the role etcd"},
		{"pools: {master: {roles: [etcd]}}", "0 hosts have the role control-plane"},
		{"pools: {master: {count: three}}", "not a whole number"},
		{"pools: {master: {roles: [control-plane]}}", "0 hosts have the role etcd"},
		{"pools: {master: {roles: [Control-Plane, etcd]}}", `did you mean "control-plane"?`},
		{"pools: {master: {roles: etcd}}", "expected a list"},
		{"pools: {compute: {roles: [worker, worker]}}", "listed twice"},
		{"pools: {compute: {count: -1}}", "out of range"},
		{"pools: {compute: {count: 10000}}", "10001 hosts"},
		{"pools: {db: {roles: [worker]}}", "pools.db.count: this is required"},
		{"pools: {my_pool: {roles: [nfs], count: 1}}", "usable in a host name"},
		{"pools: {compute: {labels: {a/b/c: x}}}", "not a Kubernetes key"},
		{"pools: {compute: {labels: {a: x y}}}", "not a Kubernetes label value"},
		{"pools: {compute: {taints: [a=b]}}", "KEY[=VALUE]:EFFECT"},
		{"pools: {compute: {taints: ['a:noschedule']}}", `did you mean "NoSchedule"?`},
		{"hosts: {compute3: {}}", "compute-1 to compute-2, master-1"},
		{"hosts: {compute-1: {pool: master}}", "a machine of pool compute"},
		{"hosts: {compute-1: {pool: comput}}", `did you mean "compute"?`},
		{"hosts: {compute-1: {nodeName: a}, compute-2: {nodeName: a}}", "this Node name too"},
		{"hosts: {mine: {pool: compute, address: 10.0.0.256}}", "not a host name or an IP address"},
		{"hosts: {compute-1: {pool: compute, address: 10.0.0.1}}", "a name that pool compute gives"},
		{"kubernetes: {podCIDR: 10.0.0.0/8}", "1.yaml:1:23: kubernetes.podCIDR: 10.0.0.0/8 overlaps kubernetes.serviceCIDR"},
		{"provider: {local: {subnet: 10.244.1.0/24}}", "overlaps kubernetes.podCIDR"},
		{"kubernetes: {podCIDR: 'fd00::/48'}", "not an IPv4 range"},
		{"kubernetes: {podCIDR: 10.1.2.3/16}", "write 10.1.0.0/16"},
		{"kubernetes: {nodePrefix: 12}", "even one node"},
		{"kubernetes: {version: latest}", "not a Kubernetes version"},
		{"api: {port: 70000}", "use 1 to 65535"},
		{"api: {publicName: 'https://a'}", "leave out any scheme"},
		{"ssh: {bastion: 'a,b:99999'}", "not a jump host"},
		{"ssh: {user: -oProxyCommand}", "not one word"},
		{"settings: {etcd: {flags: {--v: 1}}}", "without dashes"},
		{"settings: {etcd: {flags: {v: }}}", "the flag has no value"},
		{`settings: {etcd: {flags: {v: "a\nb"}}}`, "line end or NUL"},
	} {
		_, err := Load(layers(c[0]), nil)
		wantError(t, err, c[1])
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("want one problem, got %v", err)
		}
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	_, err := Load(layers("nmae: a\napi: {port: 0}", "domain: a_b"), []string{"ssh.port=x"})
	for _, want := range []string{"4 problems", "1.yaml:1:1: ", "1.yaml:2:13: ", "2.yaml:1:9: ", "--set: ssh.port: "} {
		wantError(t, err, want)
	}
}

func TestPaths(t *testing.T) {
	t.Setenv("HOME", "/home/op")
	here, err := os.Getwd()
	must(t, err)
	c := load(t, append(layers("ssh: {keyFile: ~/key}"), Input{Name: "/site/a.yaml", Data: []byte("pools: {master: {ssh: {keyFile: keys/a}}}")}),
		"pools.compute.ssh.keyFile=b")
	same(t, []Path{c.SSH.KeyFile, c.Pools["master"].SSH.KeyFile, c.Pools["compute"].SSH.KeyFile},
		[]Path{"/home/op/key", "/site/keys/a", Path(filepath.Join(here, "b"))})
}

func TestReadFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := ReadFiles("./cluster.yaml")
	wantError(t, err, "slipway init")
	must(t, os.WriteFile("cluster.yaml", []byte(base), 0o600))
	inputs, err := ReadFiles()
	must(t, err)
	same(t, inputs, []Input{{Name: "cluster.yaml", Data: []byte(base)}})
}

func TestStarter(t *testing.T) {
	for _, name := range []string{"demo", "null", "007"} {
		data, err := Starter("local", name, "1.37")
		must(t, err)
		c := load(t, []Input{{Name: "cluster.yaml", Data: data}})
		same(t, []any{c.Name, c.Pools["master"].Count, c.Pools["compute"].Count}, []any{name, 1, 2})
	}
	_, err := Starter("locl", "demo", "1.37")
	wantError(t, err, `did you mean "local"?`)
	_, err = Starter("local", "a: b", "1.37")
	wantError(t, err, "host name")
}

func TestSecrets(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(file, []byte("\ufeff hunter2\r\n"), 0o600))
	c := load(t, layers("ssh: {passphrase: {fromEnv: A}, sudoPassword: {fromEnv: REPLACED}}",
		"ssh: {sudoPassword: {fromFile: "+file+"}}\nhosts: {compute-1: {ssh: {passphrase: {fromEnv: B}}}}"))
	secrets, err := c.ReadSecrets(func(name string) (string, bool) { return "env " + name, true })
	must(t, err)
	host, err := c.Host("compute-1", "", "")
	must(t, err)
	same(t, []string{secrets.Get(c.SSH.Passphrase), secrets.Get(host.SSH.Passphrase), secrets.Get(host.SSH.SudoPassword), secrets.Get(nil)},
		[]string{"env A", "env B", " hunter2", ""})
	same(t, strings.Contains(fmt.Sprintf("%+v %#v", secrets, secrets)+shown(t, c), "hunter2"), false)

	_, err = c.ReadSecrets(func(string) (string, bool) { return "", false })
	wantError(t, err, "1.yaml:1:19: ssh.passphrase: the environment variable A is not set")
	wantError(t, err, "variable B is not set")
}

func TestLiteralSecretIsNotRepeated(t *testing.T) {
	for _, literal := range []string{"hunter2", "{hunter2}", "[hunter2]", "!hunter2", "*hunter2", "{fromEnv: hunter2!}", "{fromEnv: A, fromFile: hunter2}"} {
		_, inFile := Load(layers("ssh:\n  sudoPassword: "+literal), nil)
		_, inSet := Load(layers(), []string{"ssh.sudoPassword=" + literal})
		for _, err := range []error{inFile, inSet} {
			if err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got error %v", literal, err)
			}
		}
	}
}

func BenchmarkAliasBomb(b *testing.B) {
	inputs := layers(aliasBomb())
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Load(inputs, nil); err == nil {
			b.Fatal("accepted")
		}
	}
}

func manyHosts() []Input {
	var text strings.Builder
	text.WriteString("pools: {compute: {count: 5000, labels: {tier: web}}}\nsettings: {kubelet: {maxPods: 50}}\nhosts:\n")
	for i := 1; i <= 5000; i++ {
		fmt.Fprintf(&text, "  compute-%d: {pool: compute, address: 10.1.%d.%d, labels: {rack: r%d}, vars: {n: %d}}\n", i, i/256, i%256, i%40, i)
	}
	return layers(text.String())
}

func BenchmarkLoad5000Hosts(b *testing.B) {
	inputs := manyHosts()
	b.ReportAllocs()
	for b.Loop() {
		load(b, inputs)
	}
}

func BenchmarkResolve5000Hosts(b *testing.B) {
	c := load(b, manyHosts())
	for b.Loop() {
		for name := range c.Hosts {
			_, err := c.Host(name, "", Debian)
			must(b, err)
		}
	}
}
