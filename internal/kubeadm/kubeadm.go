// Package kubeadm makes sense of a cluster that kubeadm set up, by itself or for kubespray, so that Slipway can
// take it over. What it does not understand is an obstacle, and is never dropped. It opens no connection.
package kubeadm

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// A Survey is what was seen of a cluster.
type Survey struct {
	// Hosts are those that could be read, and Unseen says why each other could not.
	Hosts  []Host
	Unseen map[string]error
	// Unasked says why etcd or the API did not answer. What follows is then empty.
	Unasked     error
	Nodes       map[string]*corev1.Node
	EtcdMembers []facts.EtcdMember
	// EtcdVersions has the version of each host's etcd.
	EtcdVersions map[string]string
	// SystemPods are those in the namespace kube-system.
	SystemPods []*corev1.Pod
}

// A Host is one machine, with what the other installer put there.
type Host struct {
	Name  string
	Facts *facts.Host
	*facts.Installation
}

// A Cluster is all that must stay as it is through an adoption.
type Cluster struct {
	// Versions has those of Kubernetes's programs, etcd and containerd, by component.
	Versions map[string]string
	// Network has no pod range if the pod network keeps its own.
	Network record.Network
	APIPort int
	// Endpoint is the name in the administrator's kubeconfig, and Names are the others that the API answers to.
	Endpoint string
	Names    []string
	Keys     record.Keys
	Members  []*Member

	// Obstacles each name something that stands in the way, and the remedy. Notes say what is left alone.
	Obstacles, Notes []string
}

// A Member is a host's place in the cluster.
type Member struct {
	Name string
	// Host has its roles, its Node's name, and its addresses.
	record.Host
	EtcdID      uint64
	Labels      map[string]string
	Taints      []string
	Schedulable bool
	// Settings is nil for a Node whose host could not be read.
	Settings Settings

	// ownWords are its addresses and its name. A setting that holds one of them fits no other host.
	ownWords []string
}

// Is reports whether the member has any of the roles.
func (m *Member) Is(roles ...spec.Role) bool {
	return slices.ContainsFunc(roles, func(role spec.Role) bool { return slices.Contains(m.Roles, role) })
}

// A reading is a Cluster in the making.
type reading struct {
	Survey
	*Cluster
	hosts, controlPlane []*host
	obstacles, notes    remarks
}

// Read returns what a survey shows. With obstacles, parts of the result may be missing.
func Read(s Survey) *Cluster {
	r := newReading(s)
	for _, name := range sortedKeys(s.Unseen) {
		r.refuse("%v; its settings are unknown until Slipway can log in there", s.Unseen[name])
	}
	if len(r.controlPlane) == 0 {
		r.refuse("no host that could be read runs the API server as kubeadm does, from %s", manifestOf(apiServer.unit))
	} else {
		r.readKeys()
		r.readNetwork()
		r.readMembers()
		r.readEndpoint()
		r.readVersions()
		r.noteAddOns()
	}
	r.nameSecretFiles()
	for _, h := range r.hosts {
		r.obstacles.addAll(h.Name, h.obstacles)
		r.notes.addAll(h.Name, h.notes)
	}
	r.Obstacles, r.Notes = r.obstacles.lines(), r.notes.lines()
	return r.Cluster
}

func newReading(s Survey) *reading {
	r := &reading{Survey: s, Cluster: &Cluster{Versions: map[string]string{}}}
	for _, surveyed := range s.Hosts {
		h := readHost(surveyed)
		r.hosts = append(r.hosts, h)
		if h.api != nil && h.controllers != nil {
			r.controlPlane = append(r.controlPlane, h)
		}
	}
	return r
}

func (r *reading) refuse(format string, args ...any) {
	r.obstacles.add("", fmt.Sprintf(format, args...))
}
func (r *reading) note(format string, args ...any) { r.notes.add("", fmt.Sprintf(format, args...)) }

// agreed returns a value that every control-plane host must have alike. It shows none, since some are keys.
func (r *reading) agreed(what string, value func(*host) string) string {
	first := r.controlPlane[0]
	for _, h := range r.controlPlane[1:] {
		if value(h) != value(first) {
			r.refuse("%s and %s differ in %s; make them alike", first.Name, h.Name, what)
		}
	}
	return value(first)
}

// remarks are sentences, each said once for all the hosts that it holds for.
type remarks struct {
	texts []string
	hosts map[string][]string
}

func (r *remarks) add(host, text string) {
	if r.hosts == nil {
		r.hosts = map[string][]string{}
	}
	if _, said := r.hosts[text]; !said {
		r.texts = append(r.texts, text)
	}
	r.hosts[text] = slices.Compact(append(r.hosts[text], host))
}

func (r *remarks) addAll(host string, texts []string) {
	for _, text := range texts {
		r.add(host, text)
	}
}

func (r *remarks) lines() (lines []string) {
	const mostNames = 5
	for _, text := range r.texts {
		names := r.hosts[text]
		if more := len(names) - mostNames; more > 0 {
			names = append(names[:mostNames], fmt.Sprintf("and %d more", more))
		}
		lines = append(lines, strings.TrimPrefix(strings.Join(names, ", ")+": "+text, ": "))
	}
	return lines
}
