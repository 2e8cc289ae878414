// Package render turns a topology into desired state. It opens no connection and reads no file.
package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/internal/artifact"
	"slipway/internal/cloudcontrol"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// Input is all that desired state follows from.
type Input struct {
	*topology.Cluster
	Keys     record.Keys
	Software map[artifact.Ref]record.Software
	Secrets  spec.Secrets
	// Live has the Secrets whose certificates and hashes are kept while they are good.
	Live facts.API
	// DNSOnOldPort is set while any CoreDNS pod may listen on 5353.
	DNSOnOldPort bool
	// AsFirstRelease leaves out what later releases have corrected, so that a plan which the first one saved
	// still does exactly what was reviewed.
	AsFirstRelease bool
	// SizedFor is the number of nodes for which etcd and the API servers get their limits.
	SizedFor int
	// Adoption is the stage of a cluster that kubeadm made, and empty for any other.
	Adoption record.AdoptionStage
	// GatewayAPI is set when the router is to serve it.
	GatewayAPI bool
	// Definitions are those that the cluster lacks, or has in an older version of Slipway's.
	Definitions []Definitions
	Files
	Now time.Time
}

// Files are what the spec points to on the operator's machine.
type Files struct {
	Manifests []Manifest
	// ChartFiles has a digest of each chart's files.
	ChartFiles map[string][]byte
	// HookFiles are by the hook's name.
	HookFiles map[string]HookFile
	// HostFiles has the content of each file that the settings send to hosts.
	HostFiles map[spec.Path]string
}

// A component is one part of a host.
type component struct {
	on       func(*spec.Cluster, *spec.HostConfig) bool
	software []string
	render   func(*host)
}

var components = sync.OnceValue(func() []component {
	return slices.Concat([]component{
		{everywhere, nil, firewall},
		{everywhere, nil, hostsBlock},
		{everywhere, nil, authorizedKeys},
		{everywhere, nil, dataDisk},
		{everywhere, nil, securityModule},
		{onNodes, nil, networkManagers},
		{onNodes, nil, kernel},
		{onNodes, nil, metadataGuard},
		{onNodes, nil, trustRegistry},
		{onNodes, nil, registries},
		{everywhere, nil, volumeFolders},
		{onNodes, []string{release.Containerd, release.Runc, release.CNI, release.Pause, release.Busybox}, containerd},
		{onRole(spec.Etcd), []string{release.Etcd}, etcd},
		{onRole(spec.ControlPlane), []string{release.KubeAPIServer}, apiServer},
		{onRole(spec.ControlPlane), []string{release.KubeControllerManager}, controllerManager},
		{onRole(spec.ControlPlane), []string{release.KubeScheduler}, scheduler},
		{onRole(spec.ControlPlane), []string{release.Kubectl}, adminTools},
		{onRole(spec.ControlPlane), nil, backupTimer},
		{onNodes, nil, apiProxy},
		{onNodes, []string{release.Kubelet}, kubelet},
		{withKubeProxy, []string{release.KubeProxy}, kubeProxy},
	}, podNetwork(), []component{
		{onRole(spec.LB), nil, loadBalancer},
		{everywhere, nil, virtualAddress},
		{onRole(spec.DNS), []string{release.NameServer}, nameServer},
		{withCrictl, []string{release.Crictl}, crictl},
		{withEtcdctl, []string{release.Etcdctl}, etcdctl},
		{everywhere, nil, userFiles},
	})
})

func everywhere(*spec.Cluster, *spec.HostConfig) bool { return true }

func onRole(role spec.Role) func(*spec.Cluster, *spec.HostConfig) bool {
	return func(_ *spec.Cluster, h *spec.HostConfig) bool { return slices.Contains(h.Roles, role) }
}

func onNodes(_ *spec.Cluster, h *spec.HostConfig) bool {
	return (&topology.Host{HostConfig: *h}).IsNode()
}

// Components returns the software that a host with these roles may need. It takes no facts, so that
// downloads can begin before the machines exist. Any node may come to run a hosted service.
func Components(c *spec.Cluster, h *spec.HostConfig) []string {
	return software(c, h, func(hostedService) bool { return true })
}

// software returns a host's components, with the images of the services for which mayRun holds.
func software(c *spec.Cluster, h *spec.HostConfig, mayRun func(hostedService) bool) []string {
	var names []string
	for _, part := range components() {
		if part.on(c, h) {
			names = append(names, part.software...)
		}
	}
	if onNodes(c, h) {
		for _, image := range c.Images {
			names = append(names, release.ImageComponent(image))
		}
		for _, service := range hostedServices() {
			if service.wanted(c) && mayRun(service) {
				names = append(names, service.imagesFor(c)...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// softwareOf returns what one host needs, now that the services have their places.
func (c *cluster) softwareOf(h *topology.Host) []string {
	return software(&c.Spec.Cluster, &h.HostConfig, func(s hostedService) bool { return c.places[s.name].admits(h) })
}

// Needs returns the software of all hosts, sorted. A host that does not answer counts as one of
// the first architecture that does, so that the services on it keep their images.
func Needs(t *topology.Cluster) []artifact.Ref {
	answering := slices.IndexFunc(t.Hosts, func(h *topology.Host) bool { return h.Facts != nil })
	if answering < 0 {
		return nil
	}
	c, refs := newCluster(Input{Cluster: t}), map[artifact.Ref]bool{}
	for _, h := range t.Hosts {
		arch := cmp.Or(h.Facts, t.Hosts[answering].Facts).Arch
		for _, name := range c.softwareOf(h) {
			refs[artifact.Ref{Component: name, Arch: arch}] = true
		}
	}
	return slices.SortedFunc(maps.Keys(refs), artifact.Ref.Compare)
}

// cluster is what the hosts' renderers share.
type cluster struct {
	Input
	ca *pki.Authorities
	// cloud is nil for a provider without controllers of its own.
	cloud     *cloudcontrol.Cloud
	templates templates
	nodes     []*topology.Host
	// workloadNodes counts the nodes that ordinary pods may run on.
	workloadNodes int
	// places has where each wanted service runs.
	places         map[string]placement
	hostedRegistry *hostedRegistry
	// sharedHosts are the lines that are in every host's /etc/hosts.
	sharedHosts string
	issuers     tokenIssuers
}

func newCluster(in Input) *cluster {
	c := &cluster{Input: in, nodes: in.Nodes(), places: map[string]placement{}}
	c.cloud = cloudcontrol.Of(&c.Spec.Cluster)
	for _, h := range c.nodes {
		if c.takesWorkloads(h) {
			c.workloadNodes++
		}
	}
	for _, service := range hostedServices() {
		if service.wanted(&c.Spec.Cluster) && service.place != nil {
			c.places[service.name] = service.place(c)
		}
	}
	c.hostedRegistry = c.planRegistry()
	return c
}

// Render returns what every host that answers should have, and the cluster's objects.
// It keeps the certificates that hosts have where they are still good.
func Render(in Input) (*desired.State, error) {
	c := newCluster(in)
	var err error
	if c.ca, err = pki.Load(in.Keys); err != nil {
		return nil, err
	}
	if c.templates, err = loadTemplates(); err != nil {
		return nil, err
	}
	c.sharedHosts, c.issuers = c.hostsLines(c.listedEverywhere()...), c.tokenIssuers()

	hosts := make([]*host, len(in.Hosts))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, h := range in.Hosts {
		if h.Facts != nil {
			hosts[i] = &host{Host: h, c: c, seen: map[string]bool{}}
			group.Go(hosts[i].render)
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	state := &desired.State{Hosts: map[string]*desired.Host{}, Hooks: map[string][]desired.Hook{}, Notes: c.notes()}
	state.Interim = c.issuers.interim
	for _, h := range slices.Concat(in.Hosts, in.Leaving) {
		if h.Facts == nil {
			continue
		}
		if state.Hooks[h.Name], err = in.Hooks(h); err != nil {
			return nil, err
		}
	}
	for _, h := range hosts {
		if h != nil {
			state.Hosts[h.Name] = &h.out
			state.Notes = slices.Compact(append(state.Notes, h.notes...))
		}
	}
	return state, c.objects(state)
}

func (h *host) render() error {
	cfg := &h.c.Spec.Cluster
	h.out.ProxyEnv = h.c.proxyEnv(h.Host)
	h.needs("tar")
	for _, name := range h.c.softwareOf(h.Host) {
		if name != release.CoreDNS || h.keepsCoreDNSImage() {
			h.out.Software = append(h.out.Software, h.software(name))
		}
	}
	for _, part := range components() {
		if part.on(cfg, &h.HostConfig) {
			part.render(h)
		}
	}
	h.out.Seal()
	if err := errors.Join(h.errs...); err != nil {
		return fmt.Errorf("%s: %w", h.Name, err)
	}
	return nil
}

// notes say where a setting is only approximated.
func (c *cluster) notes() []string {
	notes := slices.Clone(c.Notes)
	if slices.ContainsFunc(c.nodes, func(h *topology.Host) bool { return len(h.Settings.Registries.Additional) > 0 }) {
		notes = append(notes, "containerd has no search list, so registries.additional are tried as mirrors of docker.io, under the image's docker.io name")
	}
	notes = slices.Concat(notes, c.cgroupNotes(), c.outgrownNotes())
	s := c.Spec.ServiceNetworks
	if slices.ContainsFunc(c.Hosts, func(h *topology.Host) bool {
		return h.Facts != nil && h.Facts.Firewall && slices.ContainsFunc([]netip.Addr{h.IPv6, h.Peer, h.On(s.API), h.On(s.Storage)}, netip.Addr.Is6)
	}) {
		notes = append(notes, "Slipway opens only IPv4 in a host's own firewall: admit the cluster's IPv6 networks yourself")
	}
	return notes
}
