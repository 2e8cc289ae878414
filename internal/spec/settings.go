package spec

// Settings configure the components on a host.
type Settings struct {
	// One verbosity for every component, as Kubernetes counts it.
	LogLevel int `yaml:"logLevel,omitempty" range:"0,10"`
	// The kubelet.
	Kubelet Kubelet `yaml:"kubelet,omitempty"`
	// kube-apiserver.
	APIServer Component `yaml:"apiServer,omitempty"`
	// kube-controller-manager.
	ControllerManager Component `yaml:"controllerManager,omitempty"`
	// kube-scheduler.
	Scheduler Component `yaml:"scheduler,omitempty"`
	// kube-proxy.
	KubeProxy Component `yaml:"kubeProxy,omitempty"`
	// etcd.
	Etcd Component `yaml:"etcd,omitempty"`
	// containerd.
	Containerd Component `yaml:"containerd,omitempty"`
	// flanneld.
	Flannel Component `yaml:"flannel,omitempty"`
}

// Component is what any component accepts.
type Component struct {
	// Extra command-line flags, without the dashes. They win over Slipway's own.
	Flags map[string]string `yaml:"flags,omitempty" keys:"flagName" check:"flagValue"`
}

// Kubelet configures the kubelet.
type Kubelet struct {
	// The most pods that a node runs.
	MaxPods int `yaml:"maxPods,omitempty" range:"1,65535"`

	Component `yaml:",inline"`
}
