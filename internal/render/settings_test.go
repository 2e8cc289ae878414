package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	proxyconfig "k8s.io/kube-proxy/config/v1alpha1"
	schedulerconfig "k8s.io/kube-scheduler/config/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
)

func fileOn(h *desired.Host, path string) []byte {
	if i := slices.IndexFunc(h.Files, func(f desired.File) bool { return f.Path == path }); i >= 0 {
		return h.Files[i].Content
	}
	return nil
}

func TestAConfigIsMergedOverOursAndFitsUpstreamsType(t *testing.T) {
	state, _ := rendered(t, []string{"master-1"}, `settings:
  kubelet: {config: {memorySwap: {swapBehavior: LimitedSwap}, failSwapOn: null, kubeAPIQPS: 20000000}}
  kubeProxy: {config: {mode: nftables, bindAddress: "${net_ip_map.ctlplane}"}}
  scheduler: {config: {leaderElection: {leaseDuration: 20s}}}
  containerd: {config: {oom_score: 5, plugins: {io.containerd.cri.v1.runtime: {enable_cdi: false}}}}`)
	h := state.Hosts["master-1"]
	var kubelet kubeletconfig.KubeletConfiguration
	var proxy proxyconfig.KubeProxyConfiguration
	var scheduler schedulerconfig.KubeSchedulerConfiguration
	for path, config := range map[string]any{
		"/var/lib/kubelet/config.yaml":        &kubelet,
		"/etc/kubernetes/kube-proxy.yaml":     &proxy,
		"/etc/kubernetes/kube-scheduler.yaml": &scheduler,
	} {
		if err := yaml.UnmarshalStrict(fileOn(h, path), config); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	if kubelet.MemorySwap.SwapBehavior != "LimitedSwap" || kubelet.FailSwapOn != nil || kubelet.MaxPods != 110 {
		t.Errorf("the kubelet gets %+v", kubelet)
	}
	if proxy.Mode != "nftables" || proxy.BindAddress != "198.18.0.1" || proxy.ClusterCIDR != "10.244.0.0/16" {
		t.Errorf("kube-proxy gets %+v", proxy)
	}
	if !*scheduler.LeaderElection.LeaderElect || scheduler.LeaderElection.LeaseDuration.Seconds() != 20 {
		t.Errorf("the scheduler gets %+v", scheduler)
	}
	var containerd struct {
		Version  int
		OOMScore int `toml:"oom_score"`
		Plugins  map[string]map[string]any
	}
	err := toml.Unmarshal(fileOn(h, "/etc/containerd/config.toml"), &containerd)
	runtime := containerd.Plugins["io.containerd.cri.v1.runtime"]
	if err != nil || containerd.Version != 3 || containerd.OOMScore != 5 || runtime["enable_cdi"] != false ||
		runtime["cni"] == nil {
		t.Errorf("containerd gets %+v, %v", containerd, err)
	}
}

func TestAFileGoesOnlyToTheHostsOfItsUnits(t *testing.T) {
	state, _ := rendered(t, []string{"master-1", "compute-1"},
		"settings: {files: {/etc/audit.yaml: {text: a, restarts: [kube-apiserver]}, /etc/motd: {text: b}}}")
	master, worker := state.Hosts["master-1"], state.Hosts["compute-1"]
	if fileOn(master, "/etc/audit.yaml") == nil || fileOn(worker, "/etc/audit.yaml") != nil ||
		fileOn(worker, "/etc/motd") == nil {
		t.Error("a file is on the wrong hosts")
	}
	for _, u := range master.Units {
		if slices.Contains(u.Inputs, "/etc/audit.yaml") != (u.Name == "kube-apiserver") {
			t.Errorf("%s reads %q", u.Name, u.Inputs)
		}
	}
}

func TestSettingsThatOnlyAHostShowsToBeWrong(t *testing.T) {
	for layer, want := range map[string]string{
		"settings: {files: {/etc/containerd/config.toml: {text: a}}}":                  "Slipway writes itself",
		"settings: {kubeProxy: {config: {mode: ipvs}, flags: {masquerade-all: true}}}": "would ignore its flag",
		"settings: {registries: {access: {r.test: {user: a}}}}":                        "user and password go together",
		"settings: {registries: {access: {r.test: {ca: /empty}}}}":                     "holds no certificate",
		"services: {loadBalancer: {addresses: [198.18.0.0/28]}}":                       "has the address 198.18.0.1",
	} {
		if _, err := renderedOn(t, layer, func(*facts.Host) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", layer, err, want)
		}
	}
}

func TestAnIssuerSignsOnlyOnceEveryServerAcceptsIt(t *testing.T) {
	const inCluster, first, second = "https://kubernetes.default.svc.cluster.local", "https://a.test", "https://b.test"
	hosts, unit := []string{"master-1", "master-2", "master-3"}, desired.UnitPath("kube-apiserver")
	var onHosts []byte
	for _, round := range []struct {
		wanted  string
		flags   []string
		interim bool
	}{
		{"", []string{inCluster}, false},
		{first, []string{inCluster, first}, true},
		{first, []string{first, inCluster}, false},
		{second, []string{first, second, inCluster}, true},
		{second, []string{second, first, inCluster}, false},
		{"", []string{inCluster, first, second}, false},
	} {
		in := fixture.Input(fixture.Spec(t, hosts, "api: {serviceAccountIssuer: '"+round.wanted+"'}"))
		for _, m := range in.Machines {
			m.Facts.Files[unit] = facts.File{Content: onHosts}
		}
		state, _, err := renderInput(t, in)
		if err != nil {
			t.Fatal(err)
		}
		onHosts = fileOn(state.Hosts["master-1"], unit)
		var flags []string
		for word := range strings.FieldsSeq(string(onHosts)) {
			if issuer, isIssuer := strings.CutPrefix(word, "--service-account-issuer="); isIssuer {
				flags = append(flags, issuer)
			}
		}
		if !slices.Equal(flags, round.flags) || state.Interim != round.interim {
			t.Errorf("want %+v, got %q and %t", round, flags, state.Interim)
		}
	}
}
