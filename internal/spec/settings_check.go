package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	proxyconfig "k8s.io/kube-proxy/config/v1alpha1"
	schedulerconfig "k8s.io/kube-scheduler/config/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	strictjson "sigs.k8s.io/json"
)

// A settingsLevel is the settings of the cluster, an OS family, a pool or a host, and their place in the spec.
type settingsLevel struct {
	Settings
	path keyPath
}

func (l settingsLevel) at(keys ...string) keyPath { return slices.Concat(l.path, keys) }

func (c *Cluster) settingsLevels() []settingsLevel {
	levels := []settingsLevel{{c.Settings, keyPath{"settings"}}}
	for name, family := range c.OSFamilies {
		levels = append(levels, settingsLevel{family.Settings, keyPath{"osFamilies", string(name), "settings"}})
	}
	for name, pool := range c.Pools {
		levels = append(levels, settingsLevel{pool.Settings, keyPath{"pools", name, "settings"}})
	}
	for name, host := range c.Hosts {
		levels = append(levels, settingsLevel{host.Settings, keyPath{"hosts", name, "settings"}})
	}
	return levels
}

func (v validator) checkSettings() {
	for _, level := range v.settingsLevels() {
		v.checkConfig(level.at("kubelet", "config"), level.Kubelet.Config, kubeletFormat)
		v.checkConfig(level.at("kubeProxy", "config"), level.KubeProxy.Config, kubeProxyFormat)
		v.checkConfig(level.at("scheduler", "config"), level.Scheduler.Config, schedulerFormat)
		v.checkConfig(level.at("containerd", "config"), level.Containerd.Config, containerdFormat)
		for name, file := range level.Files {
			if count(file.Text != nil, file.Path != "", file.Secret != nil) != 1 {
				v.fail(level.at("files", name), "a file needs exactly one of text, path and secret")
			}
		}
	}
}

// A configFormat is what may be written in one component's configuration file.
type configFormat struct {
	// header has the fields that name the format. A pasted file may repeat them.
	header map[string]any
	// upstream returns a value of the component's own type. containerd keeps its types to itself.
	upstream func() any
	// owned are the fields on which certificates, health checks or the cluster's network depend.
	owned []keyPath
}

const (
	criImages  = "io.containerd.cri.v1.images"
	criRuntime = "io.containerd.cri.v1.runtime"
)

var (
	kubeletFormat = configFormat{
		header:   map[string]any{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"},
		upstream: func() any { return new(kubeletconfig.KubeletConfiguration) },
		owned: []keyPath{
			{"authentication", "x509"}, {"authentication", "webhook", "enabled"}, {"authorization", "mode"},
			{"tlsCertFile"}, {"tlsPrivateKeyFile"}, {"rotateCertificates"}, {"serverTLSBootstrap"},
			{"containerRuntimeEndpoint"}, {"cgroupDriver"}, {"clusterDomain"}, {"podCIDR"},
			{"port"}, {"healthzPort"}, {"healthzBindAddress"},
		},
	}
	kubeProxyFormat = configFormat{
		header:   map[string]any{"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"},
		upstream: func() any { return new(proxyconfig.KubeProxyConfiguration) },
		owned: []keyPath{
			{"clientConnection", "kubeconfig"}, {"hostnameOverride"}, {"clusterCIDR"}, {"healthzBindAddress"},
		},
	}
	schedulerFormat = configFormat{
		header:   map[string]any{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"},
		upstream: func() any { return new(schedulerconfig.KubeSchedulerConfiguration) },
		owned:    []keyPath{{"clientConnection", "kubeconfig"}, {"leaderElection", "leaderElect"}},
	}
	containerdFormat = configFormat{
		header: map[string]any{"version": 3},
		owned: []keyPath{
			{"root"}, {"state"}, {"grpc", "address"}, {"required_plugins"},
			{"plugins", criImages, "pinned_images", "sandbox"},
			{"plugins", criImages, "registry", "config_path"},
			{"plugins", criRuntime, "containerd", "runtimes", "runc", "options", "SystemdCgroup"},
		},
	}
)

func (v validator) checkConfig(at keyPath, config Vars, format configFormat) {
	if len(config) == 0 {
		return
	}
	for field, want := range format.header {
		if got, isSet := config[field]; isSet && got != want {
			v.fail(slices.Concat(at, keyPath{field}), "Slipway writes this file with %s %v; use that", field, want)
		}
	}
	for _, field := range format.owned {
		if touches(config, field) {
			v.fail(slices.Concat(at, field), "Slipway must own this field; remove it")
		}
	}
	if format.upstream != nil {
		v.checkFields(at, config, format)
		return
	}
	// containerd would start, and ignore these without a word.
	for _, old := range []string{"containerd", "cni", "registry"} {
		field := slices.Concat(at, keyPath{"plugins", "io.containerd.grpc.v1.cri", old})
		if v.tree.get(field...) != nil {
			v.fail(field, "this is where containerd 1 had it; move it under %q or %q", criRuntime, criImages)
		}
	}
}

// checkFields decodes each field alone, so that a message can point at its line.
func (v validator) checkFields(at keyPath, config Vars, format configFormat) {
	for _, field := range slices.Sorted(maps.Keys(config)) {
		text, _ := json.Marshal(Vars{field: config[field]}) // The spec holds only what JSON can.
		unknown, err := strictjson.UnmarshalStrict(text, format.upstream())
		if err == nil && len(unknown) > 0 {
			err = unknown[0]
		}
		if err != nil {
			v.fail(slices.Concat(at, keyPath{field}), "%s; see the reference of %s",
				strings.TrimPrefix(err.Error(), "json: "), format.header["kind"])
		}
	}
}

// touches reports whether merging a configuration would change a field, also by replacing a map above it.
func touches(config map[string]any, field keyPath) bool {
	value, isSet := config[field[0]]
	if inner, isMap := value.(map[string]any); isMap && len(field) > 1 {
		return touches(inner, field[1:])
	}
	return isSet
}
