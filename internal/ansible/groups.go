package ansible

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/ansible/inventory"
	"slipway/internal/spec"
)

type roles struct {
	controlPlane, etcd, worker, infra, lb, nfs bool
	// node is set for a host in the group of nodes, where openshift-ansible lists its masters too.
	node, kubespray bool
	// invited is set by a node group that takes workloads, on a master too.
	invited     bool
	schedulable *bool
}

// Read reads an inventory with the groups that kubespray adds as it runs, so that their variables count.
func Read(paths ...string) (*inventory.Inventory, error) {
	return inventory.ReadJoined([]inventory.Join{
		{Group: "kube_control_plane", Members: []string{"kube-master", "kube_master", "kube-control-plane"}},
		{Group: "kube_node", Members: []string{"kube-node"}},
		{Group: "calico_rr", Members: []string{"calico-rr"}},
		{Group: "no_floating", Members: []string{"no-floating"}},
		{Group: "k8s_cluster", Members: []string{"kube_control_plane", "kube_node", "calico_rr", "k8s-cluster"}},
	}, paths...)
}

func (c *converter) hasHostsIn(groups ...string) bool {
	return slices.ContainsFunc(c.inv.Hosts, func(h *inventory.Host) bool { return h.In(groups...) })
}

// roleGroups returns the groups, besides kubespray's, of the control plane and of the nodes.
// The names that other playbooks use count only where neither installer's control plane is there.
func (c *converter) roleGroups() (masters, nodes []string) {
	masters, nodes = []string{"masters", "new_masters"}, []string{"nodes", "new_nodes"}
	if c.hasHostsIn(masters...) || c.hasHostsIn("kube_control_plane") {
		return masters, nodes
	}
	return []string{"master", "server", "servers", "control_plane", "control-plane", "controlplane", "controllers"},
		append(nodes, "node", "agent", "agents", "worker", "workers")
}

func (c *converter) errNoControlPlane() error {
	found := "it has no hosts"
	if groups := c.inv.Groups(); len(groups) > 0 {
		found = "its groups are " + someOf(groups)
	}
	return fmt.Errorf("the inventory has no control-plane host: %s; put one in the group masters or kube_control_plane",
		found)
}

// someOf lists names, up to a limit.
func someOf(names []string) string {
	if more := len(names) - maxProblems; more > 0 {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:maxProblems], ", "), more)
	}
	return strings.Join(names, ", ")
}

// members returns the hosts that have a role, by name.
func (c *converter) members() (hosts []*host) {
	etcdGroups := []string{"etcd", "new_etcd"}
	ownEtcd := c.hasHostsIn(etcdGroups...)
	masters, nodes := c.roleGroups()
	left := map[string][]string{}
	for _, h := range slices.SortedFunc(slices.Values(c.inv.Hosts), func(a, b *inventory.Host) int { return cmp.Compare(a.Name, b.Name) }) {
		sprayMaster, sprayNode := h.In("kube_control_plane"), h.In("kube_node")
		r := roles{
			controlPlane: sprayMaster || h.In(masters...), etcd: h.In(etcdGroups...),
			node: sprayNode || h.In(nodes...), lb: h.In("lb"), nfs: h.In("nfs"),
		}
		r.etcd = r.etcd || r.controlPlane && !ownEtcd
		if r.lb && r.controlPlane {
			r.lb, left[noLB] = false, append(left[noLB], h.Name)
		}
		why := "left out: in no group that gives a role"
		switch {
		case r != roles{}:
			r.kubespray, r.worker = sprayMaster || sprayNode, sprayNode
			hosts = append(hosts, &host{converter: c, Host: h, keys: keys{}, roles: r})
			continue
		case isBastion(h):
			why = "used only as a jump host: Slipway installs nothing there"
		case h.In("calico_rr"):
			why = "left out: flannel needs no route reflectors"
		case h.In("glusterfs", "glusterfs_registry", "gfs-cluster"):
			why = "left out: Slipway does not run GlusterFS"
		}
		left[why] = append(left[why], h.Name)
	}
	for _, why := range sortedKeys(left) {
		c.Notes = append(c.Notes, someOf(left[why])+": "+why)
	}
	return hosts
}

const noLB = "not given the role lb, which needs the API server's port; set api.virtualAddress instead"

// addDefaults sets what follows from the host's groups and labels.
func (h *host) addDefaults() {
	if h.jump != "" && h.Host != h.bastion && !h.direct {
		h.set(key{"ssh", "bastion"}, h.jump)
	}
	// kubespray names each Node after its entry.
	name := strings.ToLower(h.Name)
	if _, err := netip.ParseAddr(name); err != nil && h.roles.kubespray && len(validation.IsDNS1123Subdomain(name)) == 0 {
		h.set(key{"nodeName"}, name)
	}
	if h.keys[key{"address"}].value == h.Name {
		delete(h.keys, key{"address"})
	}
	h.addDefaultServices()
	_, infraRole := h.keys[key{"labels", "node-role.kubernetes.io/infra"}]
	h.roles.infra = h.roles.infra || infraRole || !h.roles.kubespray && !h.has("openshift_infra_nodes") && h.keys[key{"labels", "region"}].value == "infra"
}

func (h *host) has(variable string) bool { return h.vars[variable].Value != nil }

// assignWork decides which hosts run workloads. In Slipway a control-plane host does so only if asked,
// so an unschedulable master needs no cordon.
func assignWork(hosts []*host) {
	onlyMasters := !slices.ContainsFunc(hosts, func(h *host) bool { return h.roles.node && !h.roles.controlPlane })
	for _, h := range hosts {
		r := &h.roles
		works := r.node
		if r.controlPlane {
			if works = r.worker || r.invited || r.node && onlyMasters; r.schedulable != nil {
				works = *r.schedulable
			}
		}
		r.infra = r.infra && works
		r.worker = works && (r.worker || !r.infra || onlyMasters)
		if r.controlPlane && works {
			h.set(key{"schedulable"}, true)
		} else if works && r.schedulable != nil && !*r.schedulable {
			h.set(key{"schedulable"}, false)
		}
	}
}

// pool names a pool after its roles alone, so that no other host can change the name.
func (r roles) pool() (name string, list []string) {
	var words []string
	for _, role := range []struct {
		has  bool
		role spec.Role
	}{{r.controlPlane, spec.ControlPlane}, {r.etcd, spec.Etcd}, {r.worker, spec.Worker}, {r.infra, spec.Infra}, {r.lb, spec.LB}, {r.nfs, spec.NFS}} {
		if role.has {
			list, words = append(list, string(role.role)), append(words, strings.Replace(string(role.role), string(spec.ControlPlane), "master", 1))
		}
	}
	return strings.Join(words, "-"), list
}
