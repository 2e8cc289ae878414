package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/record"
)

// Cluster is what is known of etcd and the API.
type Cluster struct {
	// Etcd is nil when etcd is known to have no quorum.
	Etcd []EtcdMember
	API
	// These name the hosts whose etcd member or API server does not pass its health check.
	UnhealthyEtcd, UnhealthyAPI map[string]bool
}

// API is what the API holds.
type API struct {
	// Serving is set when an API server is ready; only then is the rest filled in.
	Serving bool
	Nodes   map[string]*corev1.Node
	Objects map[record.Object]*unstructured.Unstructured
	// Releases are those of the spec's Helm releases that are deployed.
	Releases map[record.Release]bool
	// ChartData has, for each release that the spec has dropped, its objects that hold data.
	ChartData map[record.Release][]record.Object
	// OldDNSPolicies are the NetworkPolicies that count on CoreDNS's port 5353. Only a cluster still on it is asked.
	OldDNSPolicies []string
}

// An EtcdMember is one entry of etcd's member list.
type EtcdMember struct {
	ID      uint64
	Name    string
	PeerURL string
	// Started is false for a member that was added and has never run.
	Started bool
	Learner bool
}

// EtcdStatus is what one member says of itself.
type EtcdStatus struct {
	Version string
	Leader  bool
	// Size is that of its database file, of which InUse holds data. Past Quota, etcd takes no more. All are bytes.
	Size, InUse, Quota int64
	// Alarms are those that any member has raised, such as NOSPACE.
	Alarms []string
}

// Percent returns how much of its quota the database takes.
func (s EtcdStatus) Percent() int64 { return 100 * s.Size / s.Quota }

// NoSpace is the alarm of a database that has reached its quota.
const NoSpace = "NOSPACE"

// A DeprecatedAPI is one that a client has asked for, and that a later Kubernetes no longer serves.
type DeprecatedAPI struct{ Name, RemovedIn string }

// NodeReady reports whether a Node, which may be nil, is Ready, and otherwise why not.
func NodeReady(node *corev1.Node) (ready bool, reason string) {
	if node == nil {
		return false, "it has no Node"
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status == corev1.ConditionTrue, c.Message
		}
	}
	return false, "its kubelet has not reported yet"
}

// HoldsData reports whether deleting an object of a kind could delete data.
func HoldsData(kind string) bool {
	kinds := []string{"PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition", "Namespace"}
	return slices.Contains(kinds, kind)
}
