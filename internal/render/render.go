// Package render turns a topology into desired state. It opens no connection and reads no file.
package render

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/internal/artifact"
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
	Live facts.Cluster
	// DNSOnOldPort is set while any CoreDNS pod may listen on 5353.
	DNSOnOldPort bool
	Manifests    []Manifest
	// ChartFiles has a digest of each chart's files on the operator's machine.
	ChartFiles map[string][]byte
	// HookFiles are by the hook's name.
	HookFiles map[string]HookFile
	Now       time.Time
}

// A component is one part of a host.
type component struct {
	on       func(*spec.Cluster, *spec.HostConfig) bool
	software []string
	render   func(*host)
}

func components() []component {
	return []component{
		{everywhere, nil, firewall},
		{everywhere, nil, hostsBlock},
		{everywhere, nil, authorizedKeys},
		{everywhere, nil, dataDisk},
		{everywhere, nil, distribution},
		{onNodes, nil, kernel},
		{onNodes, nil, trustRegistry},
		{onNodes, nil, registries},
		{everywhere, nil, volumeFolders},
		{onNodes, []string{release.Containerd, release.Runc, release.CNI, release.Pause, release.CoreDNS, release.Busybox}, containerd},
		{onRole(spec.Etcd), []string{release.Etcd}, etcd},
		{onRole(spec.ControlPlane), []string{release.KubeAPIServer}, apiServer},
		{onRole(spec.ControlPlane), []string{release.KubeControllerManager}, controllerManager},
		{onRole(spec.ControlPlane), []string{release.KubeScheduler}, scheduler},
		{onRole(spec.ControlPlane), []string{release.Kubectl}, adminTools},
		{onRole(spec.ControlPlane), nil, backupTimer},
		{onNodes, nil, apiProxy},
		{onNodes, []string{release.Kubelet}, kubelet},
		{onNodes, []string{release.KubeProxy}, kubeProxy},
		{onPodNetwork, []string{release.Flannel}, flannel},
		{onPodNetwork, []string{release.KubeRouter}, kubeRouter},
		{onMultitenant, []string{release.Kubectl}, tenants},
		{onRole(spec.LB), nil, loadBalancer},
		{everywhere, nil, virtualAddress},
		{onRole(spec.DNS), []string{release.NameServer}, nameServer},
		// The hosted services put only their images on a host.
		{onRouterNodes, []string{release.Traefik}, nil},
		{onRegistryNodes, []string{release.Registry}, nil},
		{onMetricsNodes, []string{release.MetricsServer}, nil},
		{onLocalDiskNodes, []string{release.LocalPath}, nil},
	}
}

func everywhere(*spec.Cluster, *spec.HostConfig) bool { return true }

func onRole(role spec.Role) func(*spec.Cluster, *spec.HostConfig) bool {
	return func(_ *spec.Cluster, h *spec.HostConfig) bool { return slices.Contains(h.Roles, role) }
}

func onNodes(_ *spec.Cluster, h *spec.HostConfig) bool {
	return (&topology.Host{HostConfig: *h}).IsNode()
}

// Components returns the software that a host needs. It takes no facts, so that
// downloads can begin before the machines exist.
func Components(c *spec.Cluster, h *spec.HostConfig) []string {
	var names []string
	for _, part := range components() {
		if part.on(c, h) {
			names = append(names, part.software...)
		}
	}
	for _, image := range c.Images {
		if onNodes(c, h) {
			names = append(names, release.ImageComponent(image))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Needs returns the software of all hosts that answer, sorted.
func Needs(c *topology.Cluster) []artifact.Ref {
	refs := map[artifact.Ref]bool{}
	for _, h := range c.Hosts {
		if h.Facts != nil {
			for _, name := range Components(&c.Spec.Cluster, &h.HostConfig) {
				refs[artifact.Ref{Component: name, Arch: h.Facts.Arch}] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(refs), artifact.Ref.Compare)
}

// cluster is what the hosts' renderers share.
type cluster struct {
	Input
	ca        *pki.Authorities
	templates templates
	nodes     []*topology.Host
	// workloadNodes counts the nodes that ordinary pods may run on.
	workloadNodes  int
	hostedRegistry *hostedRegistry
	// sharedHosts are the lines that are in every host's /etc/hosts.
	sharedHosts string
}

// Render returns what every host that answers should have, and the cluster's objects.
// It keeps the certificates that hosts have where they are still good.
func Render(in Input) (*desired.State, error) {
	ca, err := pki.Load(in.Keys)
	if err != nil {
		return nil, err
	}
	c := &cluster{Input: in, ca: ca, nodes: in.Nodes()}
	if c.templates, err = loadTemplates(); err != nil {
		return nil, err
	}
	for _, h := range c.nodes {
		if c.takesWorkloads(h) {
			c.workloadNodes++
		}
	}
	c.hostedRegistry, c.sharedHosts = c.planRegistry(), c.hostsLines(c.listedEverywhere()...)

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
	h.needs("tar", "tar", "tar")
	for _, name := range Components(cfg, &h.HostConfig) {
		h.out.Software = append(h.out.Software, h.software(name))
	}
	for _, part := range components() {
		if part.render != nil && part.on(cfg, &h.HostConfig) {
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
	notes = append(notes, c.cgroupNotes()...)
	s := c.Spec.ServiceNetworks
	if slices.ContainsFunc(c.Hosts, func(h *topology.Host) bool {
		return h.Facts != nil && h.Facts.Firewall && slices.ContainsFunc([]netip.Addr{h.IPv6, h.Peer, h.On(s.API), h.On(s.Storage)}, netip.Addr.Is6)
	}) {
		notes = append(notes, "Slipway opens only IPv4 in a host's own firewall: admit the cluster's IPv6 networks yourself")
	}
	return notes
}
