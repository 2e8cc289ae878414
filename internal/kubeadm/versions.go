package kubeadm

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/release"
)

// oldestEtcd is the first release with the health check that Slipway uses.
const oldestEtcd = "3.5.11"

var containerdVersion = regexp.MustCompile(`^containerd://v?(\d+\.\d+\.\d+)`)

// readVersions finds those that the units will run, so that taking over is never an upgrade too.
func (r *reading) readVersions() {
	var kubernetes, runtimes []string
	for _, h := range r.controlPlane {
		for _, c := range []*component{apiServer, controllerManager, scheduler} {
			kubernetes = append(kubernetes, h.versions[c.unit])
		}
	}
	for _, name := range sortedKeys(r.Nodes) {
		info := r.Nodes[name].Status.NodeInfo
		kubernetes = append(kubernetes, strings.TrimPrefix(info.KubeletVersion, "v"))
		if match := containerdVersion.FindStringSubmatch(info.ContainerRuntimeVersion); match != nil {
			runtimes = append(runtimes, match[1])
		} else {
			r.obstacles.add(name, "it runs "+info.ContainerRuntimeVersion+"; move the node to containerd")
		}
	}
	if kubernetes = distinct(kubernetes); len(kubernetes) > 1 {
		r.refuse("the control plane and the kubelets run Kubernetes %s; finish that upgrade first",
			strings.Join(kubernetes, " and "))
	}
	if len(kubernetes) > 0 {
		r.Versions[release.KubeAPIServer], r.Versions[release.Kubelet] = kubernetes[0], kubernetes[0]
	}
	r.readNewestPatch(release.Containerd, runtimes)
	r.readNewestPatch(release.Etcd, slices.Collect(maps.Values(r.EtcdVersions)))
	if version := r.Versions[release.Etcd]; version != "" && release.Compare(version, oldestEtcd) < 0 {
		r.refuse("etcd is at %s; move it to %s or a later patch first", version, oldestEtcd)
	}
}

// readNewestPatch gives all hosts the newest of some versions, which must be patches of one minor version.
func (r *reading) readNewestPatch(component string, versions []string) {
	if versions = distinct(versions); len(versions) == 0 {
		return
	}
	oldest, newest := versions[0], versions[len(versions)-1]
	if r.Versions[component] = newest; release.MinorOf(oldest) != release.MinorOf(newest) {
		r.refuse("the hosts run %s %s and %s; bring them to one minor version first", component, oldest, newest)
	}
}

// distinct returns each version once, the oldest first.
func distinct(versions []string) []string {
	versions = slices.DeleteFunc(versions, func(version string) bool { return version == "" })
	slices.SortFunc(versions, release.Compare)
	return slices.Compact(versions)
}
