package spec

import "cmp"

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
	Scheduler Configurable `yaml:"scheduler,omitempty"`
	// kube-proxy.
	KubeProxy Configurable `yaml:"kubeProxy,omitempty"`
	// etcd.
	Etcd Component `yaml:"etcd,omitempty"`
	// containerd.
	Containerd Configurable `yaml:"containerd,omitempty"`
	// flanneld.
	Flannel Component `yaml:"flannel,omitempty"`
	// Files to keep on the host, by their path there. A higher layer replaces an entry whole.
	Files map[string]File `yaml:"files,omitempty" keys:"filePath"`
}

// Component is what any component accepts.
type Component struct {
	// Extra command-line flags, without the dashes. They win over Slipway's own.
	// A list gives the flag once for each item, and replaces a lower layer's.
	Flags map[string]Flag `yaml:"flags,omitempty" keys:"flagName" check:"flagValue"`
}

// A Flag is the values that a flag is given. In cluster.yaml, a single value needs no list around it.
type Flag []string

// MarshalYAML writes a single value without a list.
func (f Flag) MarshalYAML() (any, error) {
	if len(f) == 1 {
		return f[0], nil
	}
	return []string(f), nil
}

// Configurable is a component that has a configuration file.
type Configurable struct {
	// Fields of its configuration file, which are merged over Slipway's. A null removes one of those.
	Config Vars `yaml:"config,omitempty"`

	Component `yaml:",inline"`
}

// DefaultMaxPods is the kubelet's own default.
const DefaultMaxPods = 110

// Kubelet configures the kubelet.
type Kubelet struct {
	// The most pods that a node runs.
	MaxPods int `yaml:"maxPods,omitempty" range:"1,65535"`
	// `external` keeps a new node tainted until a cloud controller, which you install, has initialised it.
	CloudProvider CloudProvider `yaml:"cloudProvider,omitempty"`

	Configurable `yaml:",inline"`
}

// PodLimit returns the most pods that the kubelet admits. Its Config wins, as in the file that it reads.
func (k Kubelet) PodLimit() int {
	configured, _ := k.Config["maxPods"].(int)
	return cmp.Or(configured, k.MaxPods, DefaultMaxPods)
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
	// What a registry or a mirror demands, by its name.
	Access map[string]RegistryAccess `yaml:"access,omitempty" keys:"registry"`
}

// RegistryAccess is how containerd trusts one registry, and proves itself to it.
type RegistryAccess struct {
	// The file with the CA of the registry's certificate, in PEM.
	CA Path `yaml:"ca,omitempty"`
	// A client certificate in PEM.
	ClientCertificate *Secret `yaml:"clientCertificate,omitempty"`
	// That certificate's key in PEM.
	ClientKey *Secret `yaml:"clientKey,omitempty"`
	// The user that every pull logs in as.
	User string `yaml:"user,omitempty"`
	// That user's password or token.
	Password *Secret `yaml:"password,omitempty"`
	// Headers to send with every request.
	Headers map[string]Secret `yaml:"headers,omitempty" keys:"headerName"`
}

// CloudProvider says who tells Kubernetes about the cloud around a node.
type CloudProvider string

// External is a cloud controller of the user's.
const External CloudProvider = "external"

func (CloudProvider) values() []string { return texts(External) }
