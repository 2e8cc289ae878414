package render

import (
	"maps"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
)

func controllerManager(h *host) {
	ca := h.c.ca.Cluster
	u, ours := h.controller("controller-manager", "Kubernetes controller manager", ports.ControllerManager)
	maps.Copy(ours, flags{
		"cluster-name":                     h.c.Spec.Name,
		"root-ca-file":                     u.trusts("ca", ca),
		"cluster-signing-cert-file":        u.reads(authority(layout.PKIDir+"/signer.crt", ca.Cert)),
		"cluster-signing-key-file":         u.reads(secret(layout.PKIDir+"/ca.key", ca.Key)),
		"service-account-private-key-file": u.reads(h.serviceAccountKey()),
		"use-service-account-credentials":  "true",
		"terminated-pod-gc-threshold":      "1000",
		"flex-volume-plugin-dir":           volumePluginDir,
		// At the default of 20, making each controller's account delays the first pod by seconds.
		"kube-api-qps":   "100",
		"kube-api-burst": "200",
		// Slipway gives out the pod ranges.
		"allocate-node-cidrs": "false",
	})
	u.run(u.program(release.KubeControllerManager, u.Name), ours, h.Settings.ControllerManager.Flags)
}

const schedulerConfig = layout.KubernetesDir + "/kube-scheduler.yaml"

func scheduler(h *host) {
	u, ours := h.controller("scheduler", "Kubernetes scheduler", ports.Scheduler)
	if users := h.Settings.Scheduler.Config; len(users) > 0 {
		// A scheduler that has a file ignores its flags kubeconfig and profiling, so the file repeats them.
		config := h.configured(yamlFormat, h.template("kube-scheduler.yaml", ours), users)
		ours["config"] = u.reads(private(schedulerConfig, config))
	}
	u.run(u.program(release.KubeScheduler, u.Name), ours, h.Settings.Scheduler.Flags)
}

// controller is what the two share. Each talks to its own host's API server, so it is never the newer of the two.
func (h *host) controller(name, description string, port int) (*unit, flags) {
	u := h.unit("kube-"+name, desired.Controllers, description)
	u.After = []string{"kube-apiserver"}
	u.Health = ports.ControllerHealthURL(port)
	kubeconfig := u.reads(h.kubeconfig(name, h.c.Spec.API.Port, pki.Request{User: "system:" + u.Name}))
	listen, names := "127.0.0.1", []string{"localhost", "127.0.0.1"}
	if h.c.Spec.Kubernetes.ExposeMetrics {
		// It binds only one address, and its health check needs loopback. Its metrics demand a token.
		listen, names = "0.0.0.0", h.ownNames(h.c.Spec.ServiceNetworks.Kubelet)
	}
	cert, key := u.certificate(layout.PKIDir+"/"+name, h.c.ca.Cluster, pki.Request{User: u.Name, Names: names})
	return u, flags{
		"kubeconfig":                kubeconfig,
		"authentication-kubeconfig": kubeconfig,
		"authorization-kubeconfig":  kubeconfig,
		"bind-address":              listen,
		"tls-cert-file":             cert,
		"tls-private-key-file":      key,
		"leader-elect":              "true",
		"profiling":                 "false",
		"v":                         u.verbosity(),
	}
}
