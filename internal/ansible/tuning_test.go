package ansible

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sprayed returns a kubespray inventory with these lines as its variables.
func sprayed(t *testing.T, vars ...string) string {
	return save(t, "kube_control_plane: {hosts: {m.example.com: }}\nkube_node: {hosts: {w: }}\nall:\n  vars:\n    "+
		strings.Join(vars, "\n    "))
}

func TestKubespraysSettings(t *testing.T) {
	const pools = "metallb_config: {layer2: [a], layer3: {}, " +
		"address_pools: {a: {ip_range: [10.5.0.0/28]}, b: {ip_range: [10.6.0.0/28]}}}"
	for _, c := range []struct{ vars, want []string }{
		{[]string{"metallb_enabled: true", pools}, []string{"addresses: [10.5.0.0/28]", "left out layer3, the pool b"}},
		{[]string{"metallb_enabled: true", "metallb_ip_range: [10.5.0.1-10.5.0.9]"}, []string{"[10.5.0.1-10.5.0.9]"}},
		{[]string{"kube_feature_gates: [A=true]", "kubelet_feature_gates: [B=False]"},
			[]string{"featureGates: {B: false}", "kubelet_feature_gates wins over it for settings.kubelet.config"}},
		{[]string{"event_ttl_duration: 2h", "kube_kubeadm_apiserver_extra_args: {event-ttl: 3h}"},
			[]string{"event-ttl: 3h", "event_ttl_duration: kube_kubeadm_apiserver_extra_args wins"}},
		{[]string{"kubelet_config_extra_args: {podsPerCore: 8, evictionHard: {memory.available: 1Gi}, " +
			"cpuCFSQuota: no}"},
			[]string{"podsPerCore: 8", "evictionHard: {memory.available: 1Gi}", "cpuCFSQuota: false"}},
		{[]string{"kubelet_custom_flags: ['--v 4', --max-pods=9, --max-pods=30, --fail-swap-on]"},
			[]string{`v: "4"`, "maxPods: 30", `fail-swap-on: "true"`}},
		{[]string{"coredns_external_zones: [{zones: [corp.example.com], nameservers: [10.0.0.53], cache: 5}]"},
			[]string{"corp.example.com: [10.0.0.53]", "left out the fields cache"}},
		{[]string{"containerd_registry_auth: [{registry: 'r.example.com:5000', username: u, password: hunter2}]"},
			[]string{"password: {fromEnv: SLIPWAY_R_EXAMPLE_COM_5000_PASSWORD}"}},
		{[]string{"containerd_registries_mirrors: [{prefix: a.io, server: b, mirrors: [{host: c.io, dial_timeout: " +
			"1}]}]"},
			[]string{"left out the fields server", "left out the fields dial_timeout"}},
		{[]string{"enable_nodelocaldns: false", "own_thing_enabled: false", "kube_owner: root"},
			[]string{"enable_nodelocaldns: not mapped", "switch a feature off: own_thing_enabled",
				"kube_owner: not mapped"}},
		{[]string{"kube_oidc_auth: true", "kube_oidc_url: https://id.example.com", "kube_oidc_client_id: k"},
			[]string{`usernamePrefix to "https://id.example.com#"`}},
		{[]string{"kube_override_hostname: '{{ inventory_hostname_short }}'", "dns_domain: '{{ cluster_name }}'"},
			[]string{"nodeName: m}", "dnsDomain: cluster.local"}},
		{[]string{"names: [a.example.com, '{{ b }}.com']", "b: c", "supplementary_addresses_in_ssl_keys: '{{names}}'"},
			[]string{"extraNames: [a.example.com, c.com]"}},
	} {
		converted, _ := load(t, sprayed(t, c.vars...))
		got := string(converted.YAML) + strings.Join(converted.Notes, "\n")
		for _, want := range c.want {
			if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("%s: no %q in\n%s", c.vars, want, got)
			}
		}
	}
}

// Whichever of the known variables are changed, just those are carried over or named.
func TestOnlyDefaultsAreSummedUp(t *testing.T) {
	bare, _ := load(t, sprayed(t))
	for _, name := range sortedKeys(defaults()) {
		value := defaults()[name]
		if name == "cluster_name" {
			continue // It names the cluster, also by default.
		}
		unchanged, _ := load(t, sprayed(t, fmt.Sprintf("%s: %q", name, value)))
		if string(unchanged.YAML) != string(bare.YAML) || strings.Contains(strings.Join(unchanged.Notes, ""), name) {
			t.Errorf("%s at its default gives:\n%s%s", name, unchanged.YAML, unchanged.Notes)
		}
		if name == "kube_vip_enabled" || name == "kube_oidc_auth" {
			continue // TestGolden has the variables that they switch on.
		}
		edited := map[string]string{"true": "false", "false": "true"}[value]
		if edited == "" {
			edited = "7"
		}
		changed, err := convertFile(t, sprayed(t, name+": "+edited))
		said, isCarried := fmt.Sprint(err), false
		if err == nil {
			said, isCarried = fmt.Sprint(changed.Notes), string(changed.YAML) != string(bare.YAML)
		}
		if !isCarried && !strings.Contains(said, name) {
			t.Errorf("%s: %s is dropped: %v", name, edited, err)
		}
	}
}

func TestReferencesThatCannotBeFilledIn(t *testing.T) {
	bomb := []string{"ansible_user: '{{ v0 }}'", "v40: x"}
	for i := range 40 {
		bomb = append(bomb, fmt.Sprintf("v%d: '{{ v%d }}{{ v%[2]d }}'", i, i+1))
	}
	for _, vars := range [][]string{
		{"ansible_user: '{{ a | lower }}'", "a: b"},
		{"ansible_user: '{{ a }}'"},
		{"ansible_user: '{{ a }}'", "a: '{{ ansible_user }}'"},
		{"ansible_user: 'x{{ a }}'", "a: [b]"},
		{"ansible_user: '{% for x in a %}{{ a }}{% endfor %}'", "a: b"},
		bomb,
	} {
		_, err := convertFile(t, sprayed(t, vars...))
		if !strings.Contains(fmt.Sprint(err), "ansible_user: it is a Jinja template") {
			t.Errorf("%s: got %v", vars, err)
		}
	}
}

// However a text is cut into references, filling them in gives it back.
func TestReferencesAreFilledInAtAnyDepth(t *testing.T) {
	for seed := range uint64(40) {
		d := rand.New(rand.NewPCG(seed, 0))
		var vars []string
		var split func(text string) string
		split = func(text string) string {
			if len(text) < 2 || d.IntN(4) == 0 {
				return text
			}
			cut := 1 + d.IntN(len(text)-1)
			inner := split(text[cut:])
			name := fmt.Sprint("v", len(vars))
			vars = append(vars, fmt.Sprintf("%s: %q", name, inner))
			return split(text[:cut]) + "{{" + strings.Repeat(" ", d.IntN(3)) + name + " }}"
		}
		const user = "a-long-login-name"
		template := split(user)
		_, config := load(t, sprayed(t, append(vars, fmt.Sprintf("ansible_user: %q", template))...))
		if config.SSH.User != user {
			t.Errorf("seed %d: got %q from %s", seed, config.SSH.User, vars)
		}
	}
}

func TestABrokenInventoryInAFolderIsNotSkipped(t *testing.T) {
	folder := filepath.Dir(save(t, "[masters]\nm\n"))
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("admin.conf", "apiVersion: v1\nkind: Config\n")
	if c, _ := load(t, folder); !strings.Contains(fmt.Sprint(c.Notes), "admin.conf:1: skipped") {
		t.Errorf("the notes are %q", c.Notes)
	}
	write("workers.yml", "nodes:\n  hosts: [w1, w2]\n")
	if _, err := Read(folder); !strings.Contains(fmt.Sprint(err), "workers.yml:2") {
		t.Errorf("got %v", err)
	}
}

func TestWithoutAControlPlaneTheGroupsAreNamed(t *testing.T) {
	_, err := convertFile(t, save(t, "[captains]\nm\n[crew]\nw\n"))
	if !strings.Contains(fmt.Sprint(err), "its groups are captains, crew") {
		t.Errorf("got %v", err)
	}
}
