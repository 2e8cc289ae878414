package spec

// Settings configure the components on a host.
type Settings struct {
	// One verbosity for every component, as Kubernetes counts it.
	LogLevel int `yaml:"logLevel,omitempty" range:"0,10"`
	// The HTTP proxy for pulling images, installing packages and hooks.
	Proxy Proxy `yaml:"proxy,omitempty"`
	// Where containerd may pull images from.
	Registries Registries `yaml:"registries,omitempty"`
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
	// `external` keeps a new node tainted until a cloud controller, which you install, has initialised it.
	CloudProvider CloudProvider `yaml:"cloudProvider,omitempty"`

	Component `yaml:",inline"`
}

// Proxy is how a host reaches the outside.
type Proxy struct {
	// The proxy's URL for http, without credentials.
	HTTP string `yaml:"http,omitempty" check:"httpURL"`
	// The proxy's URL for https, without credentials.
	HTTPS string `yaml:"https,omitempty" check:"httpURL"`
	// The user that the proxy asks for.
	User string `yaml:"user,omitempty"`
	// That user's password.
	Password *Secret `yaml:"password,omitempty"`
	// Names, domains and ranges to reach directly. The cluster's own are added.
	NoProxy []string `yaml:"noProxy,omitempty" check:"word"`
}

// Registries say where images come from. A registry is written `HOST[:PORT]`.
type Registries struct {
	// For each registry, the URLs to try before it.
	Mirrors map[string][]string `yaml:"mirrors,omitempty" keys:"registry" check:"httpURL"`
	// Registries to try before Docker Hub. containerd has no search list, so these become mirrors of `docker.io`.
	Additional []string `yaml:"additional,omitempty" check:"registry"`
	// Registries whose certificate is not checked, and which may speak plain http.
	Insecure []string `yaml:"insecure,omitempty" check:"registry" merge:"replace"`
	// Registries that nothing is pulled from; `all` blocks every one that is not named above.
	Blocked []string `yaml:"blocked,omitempty" check:"registry"`
}

// CloudProvider says who tells Kubernetes about the cloud around a node.
type CloudProvider string

// External is a cloud controller of the user's.
const External CloudProvider = "external"

func (CloudProvider) values() []string { return texts(External) }
