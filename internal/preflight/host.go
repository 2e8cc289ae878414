package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	mib = 1 << 20
	// A 2 GB and a 1 GB machine report about this much.
	controlPlaneMemory = 1700 * mib
	nodeMemory         = 850 * mib
	nodeDisk           = 3072 * mib
	etcdDisk           = 1024 * mib
	// A new host must be on time. On a member, only a skew that would break new certificates stops a run.
	newSkew    = 30 * time.Second
	memberSkew = 30 * time.Minute
)

// hostCheck is one machine under inspection.
type hostCheck struct {
	*checker
	*facts.Host
	name string
	// as has only its roles: a host that could not be placed is checked too.
	as topology.Host
}

func (h *hostCheck) fail(format string, args ...any) {
	h.checker.fail("%s: %s", h.name, fmt.Sprintf(format, args...))
}

func (c *checker) checkHosts() {
	// Clones share a machine ID, and containers a boot ID; only one machine has both.
	seen := map[string]string{}
	for _, m := range c.Machines {
		if m.Facts == nil {
			continue
		}
		id := m.Facts.MachineID + m.Facts.Clock.BootID + m.Facts.Hostname
		if other, twice := seen[id]; twice {
			c.fail("%s and %s are one machine: list it once, in a pool that has all its roles", other, m.Name)
			continue
		}
		if seen[id] = m.Name; m.Leaving {
			continue
		}
		if err := c.NoTunnel[m.Name]; err != nil {
			c.fail("%v", err)
		}
		h := &hostCheck{checker: c, Host: m.Facts, name: m.Name}
		h.as.Roles = c.Spec.Pools[m.Pool].Roles
		if _, uid := h.Cluster(); uid != "" {
			h.checkClock(memberSkew)
			h.checkNewRoles()
			continue
		}
		h.checkSystem()
		h.checkRoom()
		h.checkClock(newSkew)
		if c.Record.Stage() == record.TakingOver {
			h.checkProxyPort()
			continue
		}
		h.checkEmpty(layout.KubernetesDir)
		h.checkPorts()
		h.checkRanges()
	}
	c.checkVirtualAddress()
}

// checkNewRoles inspects a member for the kubelet or etcd that it is about to get.
func (h *hostCheck) checkNewRoles() {
	entry, known := h.Recorded[h.name]
	if !known {
		return
	}
	h.as.Roles = slices.DeleteFunc(slices.Clone(h.as.Roles), func(r spec.Role) bool { return slices.Contains(entry.Roles, r) })
	h.checkRoom()
	isNodeRole := func(r spec.Role) bool { return slices.Contains(ports.NodeRoles(), r) }
	if slices.ContainsFunc(entry.Roles, isNodeRole) {
		h.as.Roles = slices.DeleteFunc(h.as.Roles, isNodeRole)
	}
	h.checkEmpty()
	h.checkRanges()
}

func (h *hostCheck) checkRoom() {
	var memory, disk int64
	switch {
	case h.as.Is(spec.ControlPlane):
		memory, disk = controlPlaneMemory, nodeDisk
	case h.as.IsNode():
		memory, disk = nodeMemory, nodeDisk
	case h.as.Is(spec.Etcd):
		memory, disk = nodeMemory, etcdDisk
	}
	if h.Memory < memory {
		h.fail("it has %d MiB of memory and its roles need %d: give it more", h.Memory/mib, memory/mib)
	}
	if h.DiskFree < disk {
		h.fail("it has %d MiB free under /var/lib and its roles need %d: free some", h.DiskFree/mib, disk/mib)
	}
}

func (h *hostCheck) checkClock(limit time.Duration) {
	if skew := h.Skew(); skew.Abs() > limit {
		h.fail("its clock is %s off this machine's: turn on time synchronisation on whichever is wrong (`timedatectl set-ntp true`)", skew.Abs().Round(time.Second))
	}
}

// checkEmpty refuses what another installer left: only an adoption takes that over, and `down` would delete it.
func (h *hostCheck) checkEmpty(nodeFolders ...string) {
	var units, folders []string
	if h.as.IsNode() {
		units = []string{"kubelet", "k3s", "k0scontroller", "k0sworker", "atomic-openshift-node", "origin-node", "containerd", "docker"}
		folders = append(nodeFolders, layout.KubeletDir, layout.ContainerdDir)
	}
	if h.as.Is(spec.Etcd) {
		units, folders = append(units, "etcd"), append(folders, layout.EtcdData)
	}
	if units = slices.DeleteFunc(units, func(name string) bool { return !h.Units[name].Exists }); len(units) > 0 {
		remedy := "drain the host and uninstall that first"
		if mayBeKubeadms := slices.Contains(units, "kubelet") || slices.Contains(units, "etcd"); mayBeKubeadms {
			remedy += ", or take its whole cluster over with `slipway adopt HOST` and `slipway up --adopt`"
		}
		h.fail("it already has %s, which Slipway did not install: %s", strings.Join(units, ", "), remedy)
	}
	if folders = slices.DeleteFunc(folders, func(name string) bool { return !h.Occupied[name] }); len(folders) > 0 {
		h.fail("there are files in %s that Slipway did not put there: move them away", strings.Join(folders, ", "))
	}
}

func (h *hostCheck) checkPorts() {
	for _, rule := range ports.For(&h.Spec.Cluster, h.as.Roles) {
		i := slices.IndexFunc(h.Listeners, func(l facts.Listener) bool { return l.Protocol == string(rule.Protocol) && l.Port == rule.First })
		if i >= 0 && rule.First == rule.Last && !rule.Shared {
			h.fail("port %d/%s, for %s, is in use by %s: stop that, or move it", rule.First, rule.Protocol, rule.Name, cmp.Or(h.Listeners[i].Process, "something else"))
		}
	}
}

// checkProxyPort is checkPorts for a host of kubeadm's, on which the components have all the other ports already.
func (h *hostCheck) checkProxyPort() {
	for _, l := range h.Listeners {
		if h.as.IsNode() && l.Protocol == string(ports.TCP) && l.Port == ports.APIProxy {
			h.fail("port %d/tcp, for Slipway's proxy of the API, is in use by %s: move that",
				l.Port, cmp.Or(l.Process, "something else"))
		}
	}
}

func (h *hostCheck) checkRanges() {
	if !h.as.IsNode() {
		return
	}
	networks := slices.Clone(h.Routes)
	for _, a := range h.Addresses {
		networks = append(networks, facts.Route{To: a.Prefix.Masked(), Link: a.Link})
	}
	check := func(key string, ours netip.Prefix) {
		// A VPN's pair of /1 routes is only a default route by another name.
		if i := slices.IndexFunc(networks, func(r facts.Route) bool { return r.To.Bits() > 1 && r.To.Overlaps(ours) }); i >= 0 {
			h.fail("kubernetes.%s %s overlaps its network %s on %s: choose a range that no host uses", key, ours, networks[i].To, networks[i].Link)
		}
	}
	check("podCIDR", h.Spec.Kubernetes.PodCIDR)
	check("serviceCIDR", h.Spec.Kubernetes.ServiceCIDR)
	check("podIPv6CIDR", h.Spec.Kubernetes.PodIPv6CIDR)
	check("serviceIPv6CIDR", h.Spec.Kubernetes.ServiceIPv6CIDR)
}

func (c *checker) checkVirtualAddress() {
	address := c.Spec.API.VirtualAddress
	for _, h := range c.Topology.Hosts {
		if h.Internal == address {
			c.fail("%s: api.virtualAddress %s is its own address: choose a free one", h.Name, address)
		}
	}
	for _, h := range c.Topology.VirtualAddressHolders() {
		if h.Facts != nil && !h.Link.Prefix.Contains(address) {
			c.fail("%s: api.virtualAddress %s is outside its subnet %s, where no one would find it: choose a free address inside", h.Name, address, h.Link.Prefix.Masked())
		}
	}
}
