package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	roleLabel       = "node-role.kubernetes.io/"
	kubeletConfig   = layout.KubeletDir + "/config.yaml"
	volumePluginDir = layout.KubeletDir + "/volumeplugins"
)

func kubelet(h *host) {
	h.needs("mount")
	u := h.unit("kubelet", desired.NodeAgents, "Kubernetes node agent")
	u.After = []string{"containerd", "kube-api-proxy"}
	u.Health = ports.KubeletHealthURL()
	u.ReadiesNode = h.c.Spec.Kubernetes.PodNetwork != spec.NoNetwork

	user, node := "system:node:"+h.Node, h.c.node(h.Host)
	var listen netip.Addr
	if h.Joins(h.c.Spec.ServiceNetworks.Kubelet) {
		listen = node.Addresses[0]
	}
	cert, key := u.certificate(layout.KubeletDir+"/pki/kubelet", h.c.ca.Cluster, pki.Request{User: user, Names: append(texts(node.Addresses), h.Node)})
	// The certificate that it has got for itself must not outlive the CA that signed it.
	u.Service = append(u.Service, fmt.Sprintf("ExecStartPre=sh -c 'cd %s/pki; test -e issuer-%s || { rm -f issuer-* kubelet-client-*.pem; touch issuer-%[2]s; }'",
		layout.KubeletDir, h.c.ca.Cluster.ID()))
	staticPods := ""
	if h.hasStaticPods() {
		staticPods = layout.StaticPodDir
	}
	config := h.template("kubelet.yaml", struct {
		*facts.Host
		CA, Cert, Key, Driver, Domain, VolumePlugins string
		DNS, Listen                                  netip.Addr
		MaxPods                                      int
		PodResolvConf, StaticPods                    string
	}{h.Facts, u.trusts("ca", h.c.ca.Cluster), cert, key, h.Facts.CgroupDriver(), h.c.Spec.Kubernetes.DNSDomain,
		volumePluginDir, h.c.DNSServiceIP(), listen, cmp.Or(h.Settings.Kubelet.MaxPods, spec.DefaultMaxPods),
		h.podResolvConf(), staticPods})
	config = h.configured(yamlFormat, config, h.Settings.Kubelet.Config)

	ours := flags{
		"config": u.reads(private(kubeletConfig, config)),
		// The kubelet trades these credentials for ones that it rotates itself, and comes
		// back to them if those ever expire.
		"kubeconfig":        u.reads(h.kubeconfig("kubelet", ports.APIProxy, pki.Request{User: user, Groups: []string{"system:nodes"}})),
		"hostname-override": h.Node,
		"node-ip":           strings.Join(texts(node.Addresses), ","),
		"v":                 u.verbosity(),
	}
	if h.c.Spec.Hardening == spec.Strict {
		maps.Copy(ours, flags{"seccomp-default": "true", "pod-max-pids": "4096", "tls-cipher-suites": strongCiphers})
	}
	if h.Settings.Kubelet.CloudProvider == spec.External || h.c.Spec.Services.Cloud != nil {
		// A kubelet adds this taint only to a Node that it registers itself.
		taint := corev1.Taint{Key: desired.UninitialisedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}
		ours["cloud-provider"], node.FirstTaints = "external", []corev1.Taint{taint}
	}
	if h.c.Spec.Services.Cloud != nil {
		ours["provider-id"] = node.ProviderID
	}
	u.run(u.program(release.Kubelet, "kubelet"), ours, h.Settings.Kubelet.Flags)
	h.out.Node = node
}

// cgroupNotes warns of the nodes on cgroup v1, on which a kubelet from 1.35 runs only because its file says so.
func (c *cluster) cgroupNotes() []string {
	var names []string
	for _, h := range c.nodes {
		if h.Facts == nil || h.Facts.CgroupV2 {
			continue
		}
		kubelet := c.Software[artifact.Ref{Component: release.Kubelet, Arch: h.Facts.Arch}]
		if release.Compare(kubelet.Version, "1.35") >= 0 {
			names = append(names, h.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"Kubernetes has deprecated cgroup v1 and may drop it from 1.38: " +
		"boot these hosts with systemd.unified_cgroup_hierarchy=1 before then: " + strings.Join(names, ", ")}
}

func (c *cluster) node(h *topology.Host) *desired.Node {
	n := &desired.Node{Name: h.Node, PodCIDRs: c.PodRanges(h), Addresses: []netip.Addr{h.On(c.Spec.ServiceNetworks.Kubelet)}, Annotations: h.Annotations,
		Labels: map[string]string{"slipway/pool": h.Pool}, Cordoned: cordoned(h)}
	if h.IPv6.IsValid() {
		n.Addresses = append(n.Addresses, h.IPv6)
	}
	for _, role := range h.Roles {
		n.Labels[roleLabel+string(role)] = ""
	}
	if h.Preemptible {
		n.Labels["slipway/preemptible"] = "true"
	}
	c.describeInstance(h, n)
	maps.Copy(n.Labels, h.Labels)
	taints := h.Taints
	if c.reserved(h) {
		taints = append([]spec.Taint{{Key: roleLabel + string(spec.ControlPlane), Effect: string(corev1.TaintEffectNoSchedule)}}, taints...)
	}
	// Lists merge as a union, so a host's taint follows its pool's and wins over it.
	for _, t := range taints {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
		n.Taints = append(slices.DeleteFunc(n.Taints, func(earlier corev1.Taint) bool { return earlier.MatchTaint(&taint) }), taint)
	}
	return n
}

func cordoned(h *topology.Host) bool { return h.Schedulable != nil && !*h.Schedulable }

// reserved reports whether a host is kept for the control plane: it is, unless asked or alone.
func (c *cluster) reserved(h *topology.Host) bool {
	asked := h.Is(spec.Worker, spec.Infra) || h.Schedulable != nil && *h.Schedulable
	alone := len(c.With(spec.Worker))+len(c.With(spec.Infra)) == 0
	return h.Is(spec.ControlPlane) && !asked && !alone
}

// takesWorkloads reports whether a pod without tolerations may run on a node.
func (c *cluster) takesWorkloads(h *topology.Host) bool {
	return !c.reserved(h) && !cordoned(h) && !slices.ContainsFunc(h.Taints, func(t spec.Taint) bool {
		return t.Effect != string(corev1.TaintEffectPreferNoSchedule)
	})
}
