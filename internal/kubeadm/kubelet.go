package kubeadm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/release"
	"slipway/internal/spec"
)

const containerdSocket = "unix:///run/containerd/containerd.sock"

var kubelet = &component{
	unit: release.Kubelet, section: "kubelet",
	same: map[string]string{"v": "0"},
	replaced: []string{
		"kubeconfig", "bootstrap-kubeconfig", "hostname-override", "node-ip", "pod-infra-container-image",
		"rotate-certificates", "rotate-server-certificates", "tls-cert-file", "tls-private-key-file", "cgroup-driver",
		// The Node itself has these.
		"node-labels", "register-with-taints",
	},
	fixed: map[string]string{
		"root-dir": layout.KubeletDir, "cert-dir": layout.KubeletDir + "/pki",
		"pod-manifest-path": layout.StaticPodDir, "container-runtime-endpoint": containerdSocket,
	},
	refused: map[string]string{"config-dir": "Slipway reads one file, so merge those files into the one of --config"},
}

// kubeletFields says of the fields in its file what a component says of flags.
var kubeletFields = component{
	same: map[string]string{
		"authentication.anonymous.enabled": "false", "readOnlyPort": "0", "failSwapOn": "false",
		"memorySwap.swapBehavior": "NoSwap", "address": "0.0.0.0",
	},
	replaced: []string{
		"apiVersion", "kind", "tlsCertFile", "tlsPrivateKeyFile", "rotateCertificates", "serverTLSBootstrap",
		"cgroupDriver", "podCIDR",
	},
	fixed: map[string]string{
		"authentication.webhook.enabled": "true", "authorization.mode": "Webhook", "staticPodPath": layout.StaticPodDir,
		"containerRuntimeEndpoint": containerdSocket, "port": strconv.Itoa(ports.Kubelet),
		"healthzPort": strconv.Itoa(ports.KubeletHealth), "healthzBindAddress": "127.0.0.1",
	},
}

// kubeletInfo is what must be alike on every node.
type kubeletInfo struct{ ca, dnsDomain string }

func (h *host) readKubelet() {
	p := h.service(kubelet)
	config := h.fieldsOf(p.takePath("config"), "the kubelet's configuration")
	dropUnsetFields(config)
	h.kubelet = &kubeletInfo{
		ca: h.authority(config.takeText("authentication", "x509", "clientCAFile"),
			"the CA that the kubelet trusts"),
		dnsDomain: cmp.Or(p.flags.take("cluster-domain"), config.takeText("clusterDomain")),
	}
	// /var/run is a link to /run.
	const endpointFlag, endpointField = "container-runtime-endpoint", "containerRuntimeEndpoint"
	endpoint := cmp.Or(p.flags.take(endpointFlag), config.takeText(endpointField), containerdSocket)
	delete(config, keyOf(endpointField))
	if "unix://"+strings.Replace(strings.TrimPrefix(endpoint, "unix://"), "/var/run/", "/run/", 1) != containerdSocket {
		h.refuse("its kubelet uses the runtime at %s; move the node to containerd, the one that Slipway runs", endpoint)
	}
	if p.flags.take("cloud-provider") == string(spec.External) {
		h.settings[keyOf(kubelet.section, "cloudProvider")] = string(spec.External)
	}
	if pods := config.take("maxPods"); pods != nil && pods != spec.DefaultMaxPods {
		h.settings[keyOf(kubelet.section, "maxPods")] = pods
	}
	switch resolver := config.takeText("resolvConf"); resolver {
	case "", h.Facts.ResolvConf:
	case "/etc/resolv.conf":
		config[keyOf("resolvConf")] = resolver
	default:
		config[keyOf("resolvConf")] = h.carryValue(p, resolver)
	}
	h.judgeFields(kubelet.unit, kubeletFields, config)
	h.carryConfig(kubelet, config)
	h.carryFlags(p)
}

// dropUnsetFields drops those that kubeadm writes only because their Go type has no way to leave them out.
func dropUnsetFields(config Settings) {
	text, _ := json.Marshal(kubeletconfig.KubeletConfiguration{}) // The type is made for JSON.
	unset, _ := parseFields(text)
	for field, value := range config {
		if zero, isWritten := unset[field]; value == "0s" || isWritten && fmt.Sprint(value) == fmt.Sprint(zero) {
			delete(config, field)
		}
	}
}
