package ansible

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/spec"
)

func save(t testing.TB, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func convertFile(t testing.TB, file string) (*Conversion, error) {
	t.Helper()
	inv, err := Read(file)
	if err != nil {
		t.Fatal(err)
	}
	return Convert(inv, "")
}

func load(t testing.TB, file string) (*Conversion, *spec.Config) {
	t.Helper()
	c, err := convertFile(t, file)
	if err != nil {
		t.Fatal(err)
	}
	config, err := spec.Load([]spec.Input{{Name: "converted", Data: c.YAML}}, nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, c.YAML)
	}
	return c, config
}

func hostOf(t *testing.T, config *spec.Config, name string) spec.HostConfig {
	t.Helper()
	h, err := config.Host(name, "", "")
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// With UPDATE=1 it writes the golden files.
func TestGolden(t *testing.T) {
	for _, name := range []string{"testdata/openshift", "testdata/kubespray"} {
		c, _ := load(t, name+".ini")
		got := string(c.YAML) + "\n# " + strings.Join(c.Notes, "\n# ") + "\n"
		if strings.Contains(got+fmt.Sprintf("%+v", c.Secrets), "hunter2") {
			t.Errorf("%s shows a secret", name)
		}
		if os.Getenv("UPDATE") != "" {
			if err := os.WriteFile(name+".golden", []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, _ := os.ReadFile(name + ".golden")
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestRoles(t *testing.T) {
	const master = "[masters]\nm\n[nodes]\n"
	for text, want := range map[string]string{
		master + "m\n":    "m [control-plane etcd worker] true",
		master + "m\nn\n": "m [control-plane etcd]; n [worker]",
		master + "m openshift_schedulable=false\nn openshift_scheduleable=False\n": "m [control-plane etcd]; n [worker] false",
		master + "m openshift_schedulable=true\nn\n[etcd]\ne\n":                    "e [etcd]; m [control-plane worker] true; n [worker]",
		master + "n openshift_node_labels={'region':'infra'}\n[lb]\nm\n":           "m [control-plane etcd]; n [infra]",
		master + "m openshift_node_group_name=node-config-master-infra\nn\n":       "m [control-plane etcd infra] true; n [worker]",
		master + "a\nb\n[nodes:vars]\nopenshift_infra_nodes=['b']\n":               "a [worker]; b [infra]; m [control-plane etcd]",
		"[kube-master]\nm\n[kube-node]\nm\nn\n[calico-rr]\nr\n[bastion]\nb\n":      "m [control-plane etcd worker] true; n [worker]",
	} {
		_, config := load(t, save(t, text))
		var got []string
		for _, name := range sortedKeys(config.Hosts) {
			h := hostOf(t, config, name)
			if got = append(got, fmt.Sprint(name, " ", h.Roles)); h.Schedulable != nil {
				got[len(got)-1] += fmt.Sprint(" ", *h.Schedulable)
			}
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestBastions(t *testing.T) {
	for args, want := range map[string]string{
		`-J a,u@b:22`: "a,u@b:22", `-oProxyJump=a`: "a", `-o "proxyjump a"`: "a", `-CJa`: "a", `-o ProxyJump=none`: "", `-o ProxyCommand=none`: "",
		`-o ProxyCommand="ssh -q -W %h:%p -p2200 -l u a"`:                   "u@a:2200",
		`-o ProxyCommand="ssh u@a -o Port=2 -W [%h]:%p"`:                    "u@a:2",
		`-o ProxyCommand="/usr/bin/ssh %r@a nc -w 5 %h %p"`:                 "a",
		`-o ProxyCommand="ssh -J a -W %h:%p 2001:db8::1"`:                   "a,[2001:db8::1]",
		`-o ProxyCommand="ssh -o 'ProxyCommand ssh -W %h:%p a' -W %h:%p b"`: "a,b",
	} {
		_, config := load(t, save(t, "[masters]\nm\n[all:vars]\nansible_ssh_common_args="+args))
		if got := hostOf(t, config, "m").SSH.Bastion; got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestSingleVariables(t *testing.T) {
	const storage = "openshift_hosted_registry_storage_"
	for vars, want := range map[string]string{
		"ansible_user=root  # checked":                                  "user: root\n",
		"ANSIBLE_USER=root":                                             "letter case matters",
		"openshift_use_openshift_sdn=false":                             "podNetwork: none",
		"os_sdn_network_plugin_name=cni\nopenshift_use_calico=true":     "podNetwork: flat",
		"kube_network_plugin=cni":                                       "podNetwork: none",
		"openshift_hosted_manage_router=true":                           "router: {}",
		"openshift_hosted_manage_router=no\nosm_default_subdomain=a.b":  "openshift_hosted_manage_router is false",
		storage + "kind=openstack\n" + storage + "openstack_volumeID=x": "handle: x",
		storage + strings.Join([]string{"kind=object", "provider=s3", "s3_bucket=b", "s3_region=r", "s3_accesskey=hunter2", "s3_secretkey=hunter2"},
			"\n"+storage): "secretKey: {fromEnv: SLIPWAY_REGISTRY_S3_SECRETKEY}",
		"openshift_master_identity_providers=[{'kind': 'OpenIDIdentityProvider', 'issuer': 'https://a.b', 'clientID': 'c', 'clientSecret': 'hunter2'}]": "issuerURL: https://a.b",
		"openshift_node_group_name=g\nopenshift_node_groups=[{'name': 'g', 'labels': ['disk=ssd']}]":                                                    "disk: ssd",
	} {
		c, _ := load(t, save(t, "[masters]\nm\n[all:vars]\n"+vars))
		if got := string(c.YAML) + strings.Join(c.Notes, "\n"); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: no %q in\n%s", vars, want, got)
		}
	}
}

func TestErrorsNameTheVariable(t *testing.T) {
	for vars, want := range map[string]string{
		`ansible_user: "{{ hunter2 }}"`:                                  "hosts:4: ansible_user: it is a Jinja template",
		`node_labels: {a: "{{ b }}"}`:                                    "node_labels: it is a Jinja template",
		`node_labels: "{{ b }}"`:                                         "node_labels: it is a Jinja template",
		`ansible_become_pass: !vault "hunter2"`:                          "ansible_become_pass: it is in a vault",
		`kube_version: v3.11`:                                            "kube_version: it must be a Kubernetes version",
		`http_proxy: "http://u:hunter2/#@p"`:                             "http_proxy: it must be a URL",
		`docker_registry_mirrors: ["http://u:hunter2@p"]`:                "docker_registry_mirrors: it must be a URL without credentials",
		`ansible_ssh_common_args: -o ProxyCommand="nc -x a %h %p"`:       "ansible_ssh_common_args: its ProxyCommand is not",
		"kube_pods_subnet: 10.1.0.0/16\n    osm_cluster_network_cidr: x": "osm_cluster_network_cidr: it must be an address range",
	} {
		_, err := convertFile(t, save(t, "masters:\n  hosts: {m: }\n  vars:\n    "+vars))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", vars, err, want)
		}
	}
	_, err := convertFile(t, save(t, "[masters]\na kube_version=1.33\nb kube_version=1.34\n"))
	if err == nil || !strings.Contains(err.Error(), "hosts:3: kube_version: it differs") {
		t.Errorf("masters that disagree: got %v", err)
	}
}

// Whatever a variable holds, it changes the spec, is listed, or is the subject of an error.
func TestNoVariableIsDroppedSilently(t *testing.T) {
	const base = "[masters]\nm\n[nodes]\nn\n[all:vars]\n"
	plain, _ := load(t, save(t, base))
	for _, r := range slices.Concat(table(), tuningRules()) {
		for _, value := range []string{"", "n", "{'a': [None]}", "[{'': 1}, 7]", "{{ a }}"} {
			if value == "n" && regexp.MustCompile("_(use|manage)_|_deploy$|_enabled$|_install_").MatchString(r.variable) {
				value = "word" // a switch that is off asks for nothing
			}
			c, err := convertFile(t, save(t, base+r.variable+"="+value))
			switch {
			case err != nil && !strings.Contains(err.Error(), r.variable):
				t.Errorf("%s=%s: %v", r.variable, value, err)
			case isDefault(r.variable, value):
			case err == nil && slices.Equal(c.YAML, plain.YAML) && !strings.Contains(strings.Join(c.Notes, ""), r.variable):
				t.Errorf("%s=%s: dropped", r.variable, value)
			}
		}
	}
}

// Lifting must change no host's values, and the order of lines must change nothing.
func TestLiftingKeepsEachHostsValues(t *testing.T) {
	for seed := range uint64(60) {
		d := rand.New(rand.NewPCG(seed, 0))
		pick := func(values ...string) string { return values[d.IntN(1+d.IntN(len(values)))] }
		var lines []string
		want := map[string][]string{}
		for i := range 1 + 2*d.IntN(4) {
			name, v := fmt.Sprint("h", i), []string{pick("a", "b", ""), pick("x", "x,y", ""), pick("p", "q", ""), pick("one", "two", "")}
			want[name] = v
			lines = append(lines, fmt.Sprintf("[%s]\n%s ansible_user=%s no_proxy=%s ansible_become_pass=%s node_labels=k=%s\n",
				[]string{"masters", pick("nodes", "lb")}[min(i, 1)], name, v[0], v[1], v[2], v[3]))
		}
		c, config := load(t, save(t, strings.Join(lines, "")))
		for name, want := range want {
			h, password := hostOf(t, config, name), ""
			if h.SSH.SudoPassword != nil {
				password = c.Secrets[h.SSH.SudoPassword.FromEnv].Reveal()
			}
			if got := []string{h.SSH.User, strings.Join(h.Settings.Proxy.NoProxy, ","), password, h.Labels["k"]}; !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %s has %q, want %q\n%s", seed, name, got, want, c.YAML)
			}
		}
		slices.Reverse(lines)
		if again, _ := load(t, save(t, strings.Join(lines, ""))); !slices.Equal(again.YAML, c.YAML) {
			t.Fatalf("seed %d: %s", seed, cmp.Diff(string(c.YAML), string(again.YAML)))
		}
	}
}

// It reads, converts and validates.
func BenchmarkConvert5000(b *testing.B) {
	base, err := os.ReadFile("testdata/openshift.ini")
	if err != nil {
		b.Fatal(err)
	}
	base = append(base, "[nodes]\n"...)
	for i := range 5000 {
		base = fmt.Appendf(base, "n%d.example.com ansible_host=10.0.%d.%d openshift_node_labels=\"{'rack': 'r%[2]d'}\"\n", i, i/250, i%250)
	}
	file := save(b, string(base))
	b.ReportAllocs()
	for b.Loop() {
		load(b, file)
	}
}
