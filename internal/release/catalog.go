package release

import "sync"

// The components.
const (
	KubeAPIServer         = "kube-apiserver"
	KubeControllerManager = "kube-controller-manager"
	KubeScheduler         = "kube-scheduler"
	Kubelet               = "kubelet"
	KubeProxy             = "kube-proxy"
	Kubectl               = "kubectl"
	Etcd                  = "etcd"
	Containerd            = "containerd"
	Runc                  = "runc"
	CNI                   = "cni-plugins"
	Flannel               = "flannel"
	KubeRouter            = "kube-router"
	Pause                 = "pause"
	CoreDNS               = "coredns"
	NameServer            = "name-server"
	Traefik               = "traefik"
	Registry              = "registry"
	MetricsServer         = "metrics-server"
	LocalPath             = "local-path-provisioner"
	Busybox               = "busybox"
	Helm                  = "helm"
	Crictl                = "crictl"
	Etcdctl               = "etcdctl"
	MetalLBController     = "metallb-controller"
	MetalLBSpeaker        = "metallb-speaker"
	MetalLBDefinitions    = "metallb-definitions"
	GatewayAPI            = "gateway-api"
	AWSController         = "aws-controller"
	AWSDisks              = "aws-disks"
	GCEController         = "gce-controller"
	GCEDisks              = "gce-disks"
	OpenStackController   = "openstack-controller"
	OpenStackDisks        = "openstack-disks"
	CSIProvisioner        = "csi-provisioner"
	CSIAttacher           = "csi-attacher"
	CSIResizer            = "csi-resizer"
	CSIRegistrar          = "csi-registrar"
)

// An entry says how each source gives a component, at any version.
type entry struct {
	files []string
	image bool
	// definitions is set when the files are CustomResourceDefinitions.
	definitions bool
	// versionKey is its key in a minor's file, if that is not its own name.
	versionKey string
	upstream   func(version string, p Platform) Recipe
	// packages gets the build module that compiles the version, or "".
	packages func(version, module string) Recipe
}

// catalog is the one table of components.
var catalog = sync.OnceValue(func() map[string]entry {
	return map[string]entry{
		KubeAPIServer:         kubernetesProgram(KubeAPIServer, "kubernetes-server"),
		KubeControllerManager: kubernetesProgram(KubeControllerManager, "kubernetes-server"),
		KubeScheduler:         kubernetesProgram(KubeScheduler, "kubernetes-server"),
		Kubelet:               kubernetesProgram(Kubelet, "kubernetes-node"),
		KubeProxy:             kubernetesProgram(KubeProxy, "kubernetes-node"),
		Kubectl:               kubernetesProgram(Kubectl, "kubernetes-client"),
		Etcd:                  etcd(),
		Containerd:            containerd(),
		Runc:                  runc(),
		CNI:                   cniPlugins(),
		Flannel:               flannel(),
		KubeRouter:            kubeRouter(),
		Pause:                 pause(),
		CoreDNS:               coreDNS(),

		NameServer:    nameServer(),
		Traefik:       traefik(),
		Registry:      registry(),
		MetricsServer: metricsServer(),
		LocalPath:     localPath(),
		Busybox:       busybox(),
		Helm:          helm(),
		Crictl:        crictl(),
		Etcdctl:       etcdctl(),

		MetalLBController:  metalLB("controller"),
		MetalLBSpeaker:     metalLB("speaker"),
		MetalLBDefinitions: metalLBDefinitions(),
		GatewayAPI:         gatewayAPI(),

		AWSController:       awsController(),
		AWSDisks:            pulled("public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver"),
		GCEController:       pulled("registry.k8s.io/cloud-provider-gcp/cloud-controller-manager"),
		GCEDisks:            pulled("registry.k8s.io/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver"),
		OpenStackController: pulled("registry.k8s.io/provider-os/openstack-cloud-controller-manager"),
		OpenStackDisks:      pulled("registry.k8s.io/provider-os/cinder-csi-plugin"),
		CSIProvisioner:      pulled("registry.k8s.io/sig-storage/csi-provisioner"),
		CSIAttacher:         pulled("registry.k8s.io/sig-storage/csi-attacher"),
		CSIResizer:          pulled("registry.k8s.io/sig-storage/csi-resizer"),
		CSIRegistrar:        pulled("registry.k8s.io/sig-storage/csi-node-driver-registrar"),
	}
})
