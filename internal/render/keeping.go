package render

import (
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
)

// keysByPath has, for the files that operators edit, the part of cluster.yaml that makes the same change for good.
var keysByPath = map[string]string{
	kubeletConfig:    "settings.kubelet.config",
	containerdConfig: "settings.containerd.config",
	kubeProxyConfig:  "settings.kubeProxy.config",
	schedulerConfig:  "settings.scheduler.config",

	desired.UnitPath("kubelet"):                 "settings.kubelet.flags",
	desired.UnitPath("containerd"):              "settings.containerd.flags",
	desired.UnitPath("kube-proxy"):              "settings.kubeProxy.flags",
	desired.UnitPath("kube-scheduler"):          "settings.scheduler.flags",
	desired.UnitPath("kube-apiserver"):          "settings.apiServer.flags",
	desired.UnitPath("kube-controller-manager"): "settings.controllerManager.flags",
	desired.UnitPath("etcd"):                    "settings.etcd.flags",
	desired.UnitPath("flanneld"):                "settings.flannel.flags",
}

// keyOf returns the part of cluster.yaml that can keep a change to a file, or "".
func (h *host) keyOf(path string) string {
	if _, isUsers := h.Settings.Files[path]; isUsers {
		return "settings.files"
	}
	if strings.HasPrefix(path, layout.RegistryDir+"/") {
		return "settings.registries"
	}
	return keysByPath[path]
}
