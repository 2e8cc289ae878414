package spec

import (
	"maps"
	"slices"
	"strings"
)

// Services are what the cluster hosts. Each but DNS is installed only when its key is there, and removed when it goes.
type Services struct {
	// The cluster's DNS.
	DNS ClusterDNS `yaml:"dns,omitempty"`
	// Persistent volumes, and a default StorageClass on the nodes' own disks.
	Volumes *Volumes `yaml:"volumes,omitempty"`
	// MetalLB, which gives Services of type LoadBalancer an address on the hosts' network.
	LoadBalancer *LoadBalancer `yaml:"loadBalancer,omitempty"`
	// The cloud's own controllers, which give Services load balancers and claims disks.
	Cloud *CloudControllers `yaml:"cloud,omitempty"`
	// Traefik as the default ingress, on ports 80 and 443.
	Router *Router `yaml:"router,omitempty"`
	// An image registry that every node trusts.
	Registry *Registry `yaml:"registry,omitempty"`
	// metrics-server, for `kubectl top` and autoscaling.
	Metrics *Metrics `yaml:"metrics,omitempty"`
	// Files of Kubernetes objects to apply, or folders of them.
	Manifests []Path `yaml:"manifests,omitempty"`
	// Helm charts to install, by the release's name.
	Charts map[string]Chart `yaml:"charts,omitempty" keys:"dnsLabel"`
}

// Volumes is the cluster's storage.
type Volumes struct {
	// `false` leaves out the default StorageClass `local`.
	LocalDisks *bool `yaml:"localDisks,omitempty"`
	// Where that class keeps its volumes on each node. Unset, it is `/var/lib/slipway-volumes`.
	LocalPath string `yaml:"localPath,omitempty" check:"hostPath"`
	// Volumes that exist already, by name. One that is dropped from here stays in the cluster.
	Persistent map[string]Volume `yaml:"persistent,omitempty" keys:"dnsLabel"`
}

// Volume is a PersistentVolume, with exactly one of `nfs`, `hostPath` and `csi`.
type Volume struct {
	// Its size, such as `10Gi`.
	Size string `yaml:"size" required:"true" check:"quantity"`
	// Unset, it is `ReadWriteMany` for NFS and `ReadWriteOnce` otherwise.
	AccessModes []AccessMode `yaml:"accessModes,omitempty" merge:"replace"`
	// A claim to make and bind to it: `NAMESPACE/NAME`. The namespace is made if need be.
	Claim string `yaml:"claim,omitempty" check:"claim"`
	// An NFS export.
	NFS *NFSVolume `yaml:"nfs,omitempty"`
	// A folder on one node.
	HostPath *HostPathVolume `yaml:"hostPath,omitempty"`
	// A volume of a CSI driver that you install.
	CSI *CSIVolume `yaml:"csi,omitempty"`
}

// AccessMode is how many may mount a volume.
type AccessMode string

func (AccessMode) values() []string {
	return []string{"ReadWriteOnce", "ReadWriteOncePod", "ReadOnlyMany", "ReadWriteMany"}
}

// NFSVolume is an NFS export.
type NFSVolume struct {
	// The server. Unset, it is the host with role `nfs`, which Slipway then exports the path from.
	Server string `yaml:"server,omitempty" check:"nameOrIP"`
	// The exported folder. Unset, it is `/exports/NAME`.
	Path string `yaml:"path,omitempty" check:"hostPath"`
}

// HostPathVolume is a folder on one node. Pods that use it run there.
type HostPathVolume struct {
	// The host, by its name in the spec.
	Host string `yaml:"host" required:"true" check:"address"`
	// The folder, which is made if need be.
	Path string `yaml:"path" required:"true" check:"hostPath"`
}

// CSIVolume is a volume by its driver's handle.
type CSIVolume struct {
	// The driver's name, such as `cinder.csi.openstack.org`.
	Driver string `yaml:"driver" required:"true" check:"dnsName"`
	// The volume's ID in that driver.
	Handle string `yaml:"handle" required:"true"`
	// The filesystem on it.
	FSType string `yaml:"fsType,omitempty" check:"word"`
	// Whatever else the driver asks for.
	Attributes map[string]string `yaml:"attributes,omitempty"`
}

// Placement says where a service runs.
type Placement struct {
	// The labels of the nodes to run on, in place of the role `infra`.
	Selector map[string]string `yaml:"selector,omitempty" keys:"labelKey" check:"labelValue"`
	// How many pods to run. Unset, there is one a node, and one in all on storage that only one can mount.
	Replicas int `yaml:"replicas,omitempty" range:"1,1000"`
}

// Router is the default ingress. It runs on the infra nodes, or on the workers if there are none.
type Router struct {
	// The domain of the apps, which the default certificate covers. Unset, it is `apps.DOMAIN`, or `apps.NAME.internal`.
	Subdomain string `yaml:"subdomain,omitempty" check:"dnsName"`
	// The default certificate in PEM. Unset, the cluster's CA issues one.
	Certificate *Secret `yaml:"certificate,omitempty"`
	// That certificate's key in PEM.
	Key *Secret `yaml:"key,omitempty"`
	// Whether it serves the Gateway API as well as Ingress.
	// Unset, a new router does, and one that exists stays as it is.
	GatewayAPI *bool `yaml:"gatewayAPI,omitempty"`

	Component `yaml:",inline"`
	Placement `yaml:",inline"`
}

// Registry is CNCF Distribution on the infra nodes. Without `volume` or `s3`, its claim is on the default StorageClass.
type Registry struct {
	// A name of yours that leads to an infra node. Unset, the nodes' own addresses serve.
	Name string `yaml:"name,omitempty" check:"dnsName"`
	// The NodePort that it answers on. Unset, it is 30500.
	Port int `yaml:"port,omitempty" range:"30000,32767"`
	// The password of user `admin`. Unset, Slipway makes one.
	Password *Secret `yaml:"password,omitempty"`
	// The entry of `volumes.persistent` to keep images on.
	Volume string `yaml:"volume,omitempty"`
	// A bucket to keep images in.
	S3 *S3 `yaml:"s3,omitempty"`

	Placement `yaml:",inline"`
}

// S3 is a bucket.
type S3 struct {
	// The bucket's name.
	Bucket string `yaml:"bucket" required:"true" check:"word"`
	// Its region.
	Region string `yaml:"region" required:"true" check:"word"`
	// The service's URL, if it is not AWS.
	Endpoint string `yaml:"endpoint,omitempty" check:"httpURL"`
	// The access key's ID.
	AccessKey Secret `yaml:"accessKey" required:"true"`
	// The access key's secret.
	SecretKey Secret `yaml:"secretKey" required:"true"`
}

// Metrics has no settings.
type Metrics struct{}

// Chart is a Helm release.
type Chart struct {
	// The chart's name in `repo`, or an `oci://` reference.
	Chart string `yaml:"chart,omitempty" check:"word"`
	// The repository's URL.
	Repo string `yaml:"repo,omitempty" check:"httpURL"`
	// The chart's version. `chart` needs one, so that the same spec always gives the same cluster.
	Version string `yaml:"version,omitempty" check:"word"`
	// A chart's folder or archive on this machine, in place of `chart`.
	Path Path `yaml:"path,omitempty"`
	// The namespace, which is made if need be. Unset, it is `default`.
	Namespace string `yaml:"namespace,omitempty" check:"dnsLabel"`
	// Files of values. Secrets belong here, not under `values`.
	ValuesFiles []Path `yaml:"valuesFiles,omitempty"`
	// Values, which win over those files.
	Values Vars `yaml:"values,omitempty"`
}

// LocalDisks reports whether the cluster gets the default StorageClass: when asked, or when the registry needs it.
func (s Services) LocalDisks() bool {
	if s.Volumes != nil {
		return s.Volumes.LocalDisks == nil || *s.Volumes.LocalDisks
	}
	return s.Registry != nil && s.Registry.S3 == nil
}

// Persistent returns the spec's volumes.
func (s Services) Persistent() map[string]Volume {
	if s.Volumes == nil {
		return nil
	}
	return s.Volumes.Persistent
}

func (v validator) checkServices() {
	s, at := v.Services, func(keys ...string) keyPath { return append(keyPath{"services"}, keys...) }
	hasNFS := slices.ContainsFunc(slices.Collect(maps.Values(v.Pools)), func(p Pool) bool { return slices.Contains(p.Roles, NFS) })
	for _, name := range slices.Sorted(maps.Keys(s.Persistent())) {
		volume, key := s.Persistent()[name], at("volumes", "persistent", name)
		if count(volume.NFS != nil, volume.HostPath != nil, volume.CSI != nil) != 1 {
			v.fail(key, "a volume needs exactly one of nfs, hostPath and csi")
		}
		if volume.NFS != nil && volume.NFS.Server == "" && !hasNFS {
			v.fail(append(key, "nfs"), "name a server, or give a host the role nfs")
		}
	}
	if r := s.Router; r != nil && (r.Certificate == nil) != (r.Key == nil) {
		v.fail(at("router"), "certificate and key go together; set both, or neither")
	}
	if r := s.Registry; r != nil && r.Volume != "" {
		switch volume, ok := s.Persistent()[r.Volume]; {
		case r.S3 != nil:
			v.fail(at("registry"), "volume and s3 are both set; keep one")
		case !ok:
			v.fail(at("registry", "volume"), "%s is not under services.volumes.persistent", quote(r.Volume))
		case volume.Claim != "":
			v.fail(at("registry", "volume"), "%s has a claim of its own; remove that, since the registry claims it", quote(r.Volume))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Charts)) {
		switch chart := s.Charts[name]; {
		case count(chart.Chart != "", chart.Path != "") != 1:
			v.fail(at("charts", name), "set either chart, with its repo and version, or path")
		case chart.Chart != "" && chart.Version == "":
			v.fail(at("charts", name), "set version, so that the same spec always gives the same cluster")
		case chart.Chart != "" && chart.Repo == "" && !strings.HasPrefix(chart.Chart, "oci://"):
			v.fail(at("charts", name), "set repo, or write chart as oci://..., or use path for a chart on this machine")
		}
	}
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
