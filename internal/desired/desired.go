// Package desired holds the types of desired state: what each host and the cluster should have.
package desired

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/layout"
	"slipway/internal/record"
)

// State is all that should be.
type State struct {
	// Hosts has an entry for each host that answered.
	Hosts map[string]*Host
	// Hooks has each answering host's, those that are leaving included.
	Hooks   map[string][]Hook
	Objects []Object
	// Services are in an order in which each follows those that it needs.
	Services []Service
	Charts   []Chart
	// CloudSecret is that of the credential which a Service may ask for.
	CloudSecret string
	// Interim is set when this is a state on the way to the one that the spec asks for.
	Interim bool
	// Notes tell the operator of what was left out, and why.
	Notes []string
}

// Host is what one host should have.
type Host struct {
	Packages []Package
	// ProxyEnv is the environment in which packages are installed.
	ProxyEnv map[string]string
	Software []record.Software
	Files    []File
	Units    []Unit
	// Node is nil for a host without a kubelet.
	Node *Node
}

// A Package is installed from the host's distribution when Program is missing.
type Package struct {
	Program string
	Name    string
	// Service is a unit that the package may start, and that Slipway does not use.
	Service string
}

// A File is a small file or, with Link, a symbolic link.
type File struct {
	Path    string
	Content []byte
	Link    string
	Mode    fs.FileMode
	// Secret keeps the content out of plans.
	Secret bool
	// Why stands in for the difference of a file that is not text to read, such as a certificate.
	Why string
	// Key is the part of cluster.yaml that can keep a change to it, if any can.
	Key string
}

// A Tier is a set of units that start together. Tiers start, and roll, in this order.
type Tier int

// The tiers.
const (
	System Tier = iota
	Runtime
	Etcd
	APIServer
	Controllers
	NodeAgents
	Edge
)

func (t Tier) String() string {
	return [...]string{"system", "runtime", "etcd", "api-server", "controllers", "node", "edge"}[t]
}

// A Unit is a systemd service.
type Unit struct {
	Name string
	Tier Tier
	// Inputs are the files and programs that it reads when it starts, its own unit file first.
	Inputs []string
	// Reloads is set when it takes new files without a break in service.
	Reloads bool
	// Health is a URL on the host's loopback that gives 200 once it works.
	// Without one, it works once systemd calls it active.
	Health string
	// ReadiesNode is set when it works only once the host's Node is Ready as well.
	ReadiesNode bool
	// Hash covers the inputs. Up to its hyphen it covers the unit file alone, whose change no reload picks up.
	Hash string
}

// UnitPath returns where a unit's file lives. A timer has its suffix in its name.
func UnitPath(name string) string {
	if path.Ext(name) == ".timer" {
		return layout.UnitDir + "/" + name
	}
	return layout.UnitDir + "/" + name + ".service"
}

// SoftwareDir returns the versioned folder of an artifact.
func SoftwareDir(s record.Software) string {
	return path.Join(layout.SoftwareDir, s.Component, s.Version+"-"+s.ID)
}

// Seal sets each unit's hash. A program counts by its path, which holds its digest.
func (h *Host) Seal() {
	files := make(map[string]File, len(h.Files))
	for _, f := range h.Files {
		files[f.Path] = f
	}
	for i, u := range h.Units {
		sum := sha256.New()
		own := sha256.Sum256(files[u.Inputs[0]].Content)
		for _, input := range u.Inputs {
			f := files[input]
			sum.Write(fmt.Appendf(nil, "%s\x00%s\x00%d\x00", input, f.Link, len(f.Content)))
			sum.Write(f.Content)
		}
		h.Units[i].Hash = fmt.Sprintf("%x-%x", own[:8], sum.Sum(nil))
	}
}

// An Object is a Kubernetes object to apply.
type Object struct {
	*unstructured.Unstructured
	// Group names the objects that are applied and awaited together.
	Group string
}

// HashAnnotation holds the hash of an object as it was applied, which shows a field that has since been dropped.
const HashAnnotation = "slipway/hash"

// Ref returns the object's identity.
func (o Object) Ref() record.Object {
	return record.Object{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Leftovers are what a pod network leaves in a host's kernel and folders once its units have stopped.
type Leftovers struct {
	// Links are regular expressions for whole names.
	Links, Folders []string
	// Chains and Sets are the beginnings of names in iptables and ipset. Tables are nftables', with their family.
	Chains, Sets, Tables []string
	// RouteTable is an IPv6 routing table, with a rule of the same priority.
	RouteTable int
}
