package kubeadm

import (
	"cmp"
	"strconv"

	"slipway/internal/ports"
	"slipway/internal/release"
)

var controllerManager = &component{
	unit: release.KubeControllerManager, section: "controllerManager",
	same: map[string]string{
		"bind-address": "127.0.0.1", "leader-elect": "true", "profiling": "false", "v": "0",
		"use-service-account-credentials": "true", "terminated-pod-gc-threshold": "1000",
	},
	replaced: []string{
		"kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig", "tls-cert-file", "tls-private-key-file",
		"client-ca-file", "requestheader-client-ca-file", "cluster-signing-key-file",
		"service-account-private-key-file", "cluster-name",
		// Slipway gives out the pod ranges.
		"allocate-node-cidrs", "service-cluster-ip-range", "node-cidr-mask-size-ipv6",
	},
	fixed: map[string]string{"secure-port": strconv.Itoa(ports.ControllerManager)},
}

var scheduler = &component{
	unit: release.KubeScheduler, section: "scheduler",
	same: map[string]string{"bind-address": "127.0.0.1", "leader-elect": "true", "profiling": "false", "v": "0"},
	replaced: []string{
		"kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig", "tls-cert-file", "tls-private-key-file",
	},
	fixed: map[string]string{"secure-port": strconv.Itoa(ports.Scheduler)},
}

// controllersInfo is what the controller manager says of the pods' addresses. Either may be empty.
type controllersInfo struct{ podRanges, nodePrefix string }

func (h *host) readControllerManager() {
	p := h.staticPod(controllerManager)
	if p == nil || h.api == nil {
		return
	}
	h.controllers = &controllersInfo{
		podRanges:  p.flags.take("cluster-cidr"),
		nodePrefix: cmp.Or(p.flags.take("node-cidr-mask-size-ipv4"), p.flags.take("node-cidr-mask-size")),
	}
	for _, flag := range []string{"root-ca-file", "cluster-signing-cert-file"} {
		if h.authority(p.takePath(flag), "the controller manager's "+flag) != h.api.ca {
			h.refuse("the controller manager's --%s is not the cluster's CA, and Slipway has only one; "+
				"finish or undo the change of CA", flag)
		}
	}
	// Slipway's lower number would delete finished pods that the cluster keeps now.
	const threshold, kubernetesDefault = "terminated-pod-gc-threshold", "12500"
	p.flags[threshold] = []string{cmp.Or(p.flags.last(threshold), kubernetesDefault)}
	h.checkBindAddress(p)
	h.carryFlags(p)
}

func (h *host) readScheduler() {
	p := h.staticPod(scheduler)
	if p == nil {
		return
	}
	if file := p.takePath("config"); file != "" {
		config := h.fieldsOf(file, "the scheduler's configuration")
		for _, replaced := range []key{
			keyOf("apiVersion"), keyOf("kind"),
			keyOf("clientConnection", "kubeconfig"), keyOf("leaderElection", "leaderElect"),
		} {
			delete(config, replaced)
		}
		h.carryConfig(scheduler, config)
	}
	h.checkBindAddress(p)
	h.carryFlags(p)
}
