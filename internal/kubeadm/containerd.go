package kubeadm

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"slipway/internal/layout"
	"slipway/internal/release"
)

var containerd = &component{
	unit: release.Containerd, section: "containerd",
	same:     map[string]string{"log-level": "info"},
	replaced: []string{"config", "c"},
	fixed: map[string]string{
		"root": layout.ContainerdDir, "state": "/run/containerd", "address": "/run/containerd/containerd.sock",
	},
}

const (
	criImages  = "io.containerd.cri.v1.images"
	criRuntime = "io.containerd.cri.v1.runtime"
	runcOption = "plugins." + criRuntime + ".containerd.runtimes.runc.options."
)

var containerdFields = component{
	replaced: []string{
		"version", "imports", "required_plugins", "plugins." + criImages + ".pinned_images.sandbox",
		runcOption + "SystemdCgroup",
	},
	fixed: map[string]string{
		"root": layout.ContainerdDir, "state": "/run/containerd", "grpc.address": "/run/containerd/containerd.sock",
		"plugins." + criImages + ".registry.config_path": layout.RegistryDir,
	},
}

// readContainerd carries what differs from containerd's own defaults. Both are in the words of the program that runs,
// whatever version of the format its files have.
func (h *host) readContainerd() {
	if h.Services[containerd.unit] == nil {
		h.refuse("its unit containerd does not run; start it, or move the node to containerd")
		return
	}
	config, defaults := tomlFields(h.ContainerdConfig), tomlFields(h.ContainerdDefaults)
	const firstOfContainerd2 = 3
	if format, _ := config[keyOf("version")].(int64); format < firstOfContainerd2 {
		h.refuse("`containerd config dump` fails, or containerd is older than 2.0; " +
			"upgrade containerd to 2.x first, which restarts no pod")
		return
	}
	runc := []string{"plugins", criRuntime, "containerd", "runtimes", "runc", "options"}
	usesSystemd := config[keyOf(append(runc, "SystemdCgroup")...)] == true
	if wanted := h.Facts.CgroupDriver(); usesSystemd != (wanted == "systemd") {
		h.refuse("its pods use another cgroup driver than %s, and would all restart; "+
			"drain the node, and change the driver of containerd and of the kubelet", wanted)
	}
	if program := keyOf(append(runc, "BinaryName")...); isPlainRunc(config[program]) {
		delete(config, program)
	}
	selinux := keyOf("plugins", criRuntime, "enable_selinux")
	defaults[selinux] = h.Facts.SELinux // Slipway's default follows the host.
	readPluginFolders(config, defaults)
	dropDefaults(config, defaults)

	p := h.service(containerd)
	h.judgeFields(containerd.unit, containerdFields, config)
	for _, field := range sortedKeys(config) {
		switch parts := field.parts(); {
		case len(parts) > 3 && parts[1] == criImages && parts[2] == "registry":
			h.refuse("containerd has registry.%s, which it cannot combine with %s; move that there",
				parts[3], layout.RegistryDir)
			delete(config, field)
		case parts[len(parts)-1] == "base_runtime_spec":
			file, _ := config[field].(string)
			h.carryValue(p, file)
		}
	}
	h.carryConfig(containerd, config)
	h.carryFlags(p)
	for _, file := range h.filesUnder(layout.RegistryDir) {
		h.carryFile(file, file, nil)
	}
}

func tomlFields(text []byte) Settings {
	var tree map[string]any
	_ = toml.Unmarshal(text, &tree) // What is not TOML has no version, which the caller refuses.
	return flatten(tree)
}

func isPlainRunc(program any) bool {
	return slices.Contains(
		[]any{"runc", "/usr/local/bin/runc", "/usr/local/sbin/runc", "/usr/sbin/runc", "/usr/bin/runc"},
		program)
}

// readPluginFolders gives the folders of CNI plugins in the one form that Slipway's file can be merged with.
func readPluginFolders(config, defaults Settings) {
	const usual = "/opt/cni/bin"
	several := keyOf("plugins", criRuntime, "cni", "bin_dirs")
	if one := config.takeText("plugins", criRuntime, "cni", "bin_dir"); one != "" || config[several] == nil {
		config[several] = []any{cmp.Or(one, usual)}
	}
	defaults[several] = []any{usual}
}

// dropDefaults leaves what someone has chosen. containerd fills a table that it has no default for with empty values.
func dropDefaults(config, defaults Settings) {
	for field, value := range config {
		usual, hasDefault := defaults[field]
		if reflect.DeepEqual(value, usual) || (!hasDefault || isEmpty(usual)) && isEmpty(value) {
			delete(config, field)
		}
	}
}

func isEmpty(value any) bool {
	v := reflect.ValueOf(value)
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}
