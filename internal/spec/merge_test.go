package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// exactJSON keeps 1 and 1.0 apart.
func exactJSON(t *testing.T, data []byte) map[string]any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value map[string]any
	must(t, decoder.Decode(&value))
	return value
}

func shownVars(t *testing.T, c *Config) any { return exactJSON(t, []byte(shown(t, c)))["vars"] }

func TestLayerCases(t *testing.T) {
	cases, err := filepath.Glob("testdata/layers/*/expected.json")
	must(t, err)
	same(t, len(cases), 7)
	for _, expected := range cases {
		t.Run(filepath.Base(filepath.Dir(expected)), func(t *testing.T) {
			files, err := filepath.Glob(filepath.Join(filepath.Dir(expected), "*.yaml"))
			must(t, err)
			var overlays []string
			for _, file := range files {
				data, err := os.ReadFile(file)
				must(t, err)
				overlays = append(overlays, "vars:\n  "+strings.ReplaceAll(string(data), "\n", "\n  "))
			}
			want, err := os.ReadFile(expected)
			must(t, err)
			same(t, shownVars(t, load(t, layers(overlays...))), any(exactJSON(t, want)))
		})
	}
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(4); {
	case depth > 0 && kind == 0:
		return randomMap(r, depth-1)
	case depth > 0 && kind == 1:
		list := []any{}
		for range r.IntN(4) {
			list = append(list, randomValue(r, depth-1))
		}
		return list
	}
	scalars := []any{nil, true, false, "", "1", "yes", "null", "<<", " a\nb ", "2001-01-01", json.Number("0"), json.Number("1"), json.Number("1.0")}
	return scalars[r.IntN(len(scalars))]
}

func randomMap(r *rand.Rand, depth int) map[string]any {
	fields := map[string]any{}
	for range r.IntN(5) {
		fields[[]string{"a", "b.c", "1", "<<"}[r.IntN(4)]] = randomValue(r, depth)
	}
	return fields
}

// modelMerge is the documented rules, on plain values.
func modelMerge(low, high any) any {
	switch high := high.(type) {
	case nil:
		return low
	case map[string]any:
		if low, ok := low.(map[string]any); ok {
			out := maps.Clone(low)
			for key, value := range high {
				out[key] = modelMerge(low[key], value)
			}
			return out
		}
	case []any:
		if low, ok := low.([]any); ok {
			out := []any{}
			for _, item := range slices.Concat(low, high) {
				if !slices.ContainsFunc(out, func(seen any) bool { return reflect.DeepEqual(seen, item) }) {
					out = append(out, item)
				}
			}
			return out
		}
	}
	return high
}

func TestMergeProperties(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		var want any
		var texts []any
		var overlays []string
		for range 3 {
			vars := randomMap(r, 3)
			text, err := json.Marshal(vars)
			must(t, err)
			want, texts, overlays = modelMerge(want, vars), append(texts, text), append(overlays, "vars: "+string(text))
		}
		c := load(t, layers(overlays...))
		same(t, shownVars(t, c), want)

		// Levels merge as files do.
		levels := load(t, layers(fmt.Sprintf("vars: %s\npools: {master: {vars: %s}}\nhosts: {master-1: {vars: %s}}", texts...)))
		host, err := levels.HostJSON("master-1", "", nil)
		must(t, err)
		same(t, exactJSON(t, host)["vars"], want)

		// What is shown loads to the same.
		text, err := c.YAML()
		must(t, err)
		same(t, shown(t, load(t, []Input{{Name: "shown", Data: text}})), shown(t, c))

		// !replace forgets all beneath it.
		replaced := load(t, layers(overlays[0], overlays[1], fmt.Sprintf("vars: !replace %s", texts[2])))
		same(t, shownVars(t, replaced), shownVars(t, load(t, layers(overlays[2]))))
		if t.Failed() {
			t.Fatalf("seed %d: %q", seed, overlays)
		}
	}
}

func TestDamagedInputNeverPanics(t *testing.T) {
	pieces := []string{"", "!replace ", "&a ", "*a", "<<: ", "[", "{", "}", ": ", "\n", "null", "- ", "? ", "!!int ", "\t", ".", "="}
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 1))
		damage := func(text string) string {
			at := r.IntN(len(text))
			return text[:at] + pieces[r.IntN(len(pieces))] + text[min(len(text), at+r.IntN(8)):]
		}
		c, err := Load(layers(damage(damage(levelsYAML))), []string{damage("hosts.compute-1.labels.a.b/c=d")}[:seed%2])
		if err != nil {
			continue
		}
		text, err := c.YAML()
		must(t, err)
		same(t, shown(t, load(t, []Input{{Name: "shown", Data: text}})), shown(t, c))
	}
}

const levelsYAML = `osFamilies:
  rhel: {settings: {logLevel: 1, kubelet: {maxPods: 10}}, vars: {family: rhel}}
ssh: {user: admin, port: 2222}
settings: {kubelet: {maxPods: 20, flags: {a: cluster, b: cluster}}}
vars: {list: [cluster], cut: [cluster]}
pools:
  compute:
    labels: {example.com/tier: web, gone: x}
    taints: [a=pool:NoSchedule, b:NoExecute]
    vars: {list: [pool], cut: !replace [pool]}
hosts:
  compute-1:
    ssh: {user: root}
    labels: {gone: !replace null}
    taints: [a=host:NoSchedule]
    schedulable: no
    settings: {kubelet: {flags: {b: host}}}
`

func TestHostLevels(t *testing.T) {
	c := load(t, layers(levelsYAML, "pools: {compute: {roles: [infra], vars: {cut: [later]}}}"))
	text, err := c.YAML()
	must(t, err)
	for _, c := range []*Config{c, load(t, []Input{{Name: "shown", Data: text}})} {
		host, err := c.Host("compute-1", "compute", RHEL)
		must(t, err)
		same(t, []any{host.Name, host.Pool, host.Roles, *host.Schedulable}, []any{"compute-1", "compute", []Role{Infra}, false})
		same(t, host.SSH, SSH{User: "root", Port: 2222})
		flags := Configurable{Component: Component{Flags: map[string]Flag{"a": {"cluster"}, "b": {"host"}}}}
		same(t, host.Settings, Settings{LogLevel: 1, Kubelet: Kubelet{MaxPods: 20, Configurable: flags}})
		same(t, host.Vars, Vars{"family": "rhel", "list": []any{"cluster", "pool"}, "cut": []any{"pool", "later"}})
		same(t, host.Labels, map[string]string{"example.com/tier": "web"})
		same(t, host.Taints, []Taint{{"a", "host", "NoSchedule"}, {"b", "", "NoExecute"}})
	}
	other, err := c.Host("compute-9", "compute", "")
	must(t, err)
	same(t, []any{other.SSH.User, other.Settings.LogLevel}, []any{"admin", 0})
	_, err = c.HostYAML("comput-1", "", nil)
	wantError(t, err, "compute-1 to compute-2")
	_, err = c.Host("a", "comput", "")
	wantError(t, err, `did you mean "compute"?`)
}

func TestPoolOf(t *testing.T) {
	c := load(t, layers("pools: {compute-1: {roles: [lb], count: 1}}"))
	for host, want := range map[string]string{"compute-2": "compute", "compute-1-1": "compute-1", "compute-3": "compute", "compute-0": "", "compute-01": "", "compute": ""} {
		pool, ok := c.PoolOf(host)
		same(t, []any{pool, ok}, []any{want, want != ""})
	}
}

func TestSet(t *testing.T) {
	c := load(t, layers("vars: {x.y: {z: 1}, list: [a]}"),
		"kubernetes.version=1.30", "pools.compute.count=5", "pools.compute.roles=[infra, lb]", "ssh.bastion=[::1]:22",
		"pools.compute.labels.example.com/tier=true", "settings.apiServer.flags.gates=A=true,B=false #1", "domain=",
		"vars.x.y.z=2", "vars.p.q=1.0", `vars."r.s"='1'`, `vars.t\.u=a: b`, "vars.list=!replace [b]")
	same(t, []any{c.Kubernetes.Version, c.Pools["compute"].Count, c.Pools["compute"].Roles, c.SSH.Bastion},
		[]any{"1.30", 5, []Role{Infra, LB}, "[::1]:22"})
	same(t, c.Pools["compute"].Labels, map[string]string{"example.com/tier": "true"})
	same(t, c.Settings.APIServer.Flags, map[string]Flag{"gates": {"A=true,B=false #1"}})
	same(t, c.Vars, Vars{"x.y": map[string]any{"z": 2}, "p": map[string]any{"q": 1.0}, "r.s": "1", "t.u": "a: b", "list": []any{"b"}})

	for set, want := range map[string]string{
		"name":                 "write KEY=VALUE",
		"pools.compute.cuont=": `--set: pools.compute: unknown key "cuont"; did you mean "count"?`,
		"vars.a[0]=1":          "cannot pick from a list",
		"vars..a=1":            "empty part",
		"name.a=1":             "no keys beneath it",
		"vars.a=[1":            "cannot be read",
	} {
		_, err := Load(layers(), []string{set})
		wantError(t, err, want)
	}
}

func TestHostNamesWithDots(t *testing.T) {
	y, _ := parse(Input{Data: []byte("hosts: {web: {}, a.pool.example: {}}")})
	tree := (&builder{found: new(problems)}).build(y, clusterShape(), nil)
	for key, want := range map[string]keyPath{
		"hosts.web.example.com.ssh.port": {"hosts", "web.example.com", "ssh", "port"},
		"hosts.web.labels.a.b/c":         {"hosts", "web", "labels", "a.b/c"},
		"hosts.a.pool.example.pool":      {"hosts", "a.pool.example", "pool"},
		"hosts.10.0.0.1":                 {"hosts", "10.0.0.1"},
	} {
		got, _, err := resolveKey(strings.Split(key, "."), clusterShape(), tree)
		must(t, err)
		same(t, got, want)
	}
}

func TestOrigin(t *testing.T) {
	c := load(t, layers(levelsYAML), "settings.kubelet.maxPods=30")
	for _, test := range []struct {
		key, host string
		want      []Origin
	}{
		{"api.port", "compute-1", []Origin{{"api.port", "default", 0, "6443"}}},
		{"ssh.user", "", []Origin{{"ssh.user", "1.yaml", 3, "admin"}}},
		{"labels.example.com/tier", "compute-2", []Origin{{`labels."example.com/tier"`, "1.yaml", 8, "web"}}},
		{"vars.list", "compute-1", []Origin{{"vars.list[0]", "1.yaml", 5, "cluster"}, {"vars.list[1]", "1.yaml", 10, "pool"}}},
		{"settings.kubelet", "compute-1", []Origin{
			{"settings.kubelet.maxPods", "--set", 0, "30"},
			{"settings.kubelet.flags.a", "1.yaml", 4, "cluster"},
			{"settings.kubelet.flags.b", "1.yaml", 17, "host"},
		}},
	} {
		got, err := c.Origin(test.key, test.host, "")
		must(t, err)
		same(t, got, test.want)
	}
	for key, want := range map[string]string{"domain": "no layer sets domain", "api.prot": `did you mean "port"?`, "labels": "--host"} {
		_, err := c.Origin(key, "", "")
		wantError(t, err, want)
	}
}
